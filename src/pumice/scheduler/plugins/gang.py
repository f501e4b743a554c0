from collections import Counter
from collections.abc import Sequence

from pumice.scheduler.protocols import Plugin
from pumice.scheduler.reasons import Blocker, Never, Reason, plural
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status, Task


class GangPlugin(Plugin):
    """Start a PodGroup's minimum together, or not at all."""

    def gang_key(self, gang: Gang) -> bool:
        return self.ready(gang)

    def ready(self, gang: Gang) -> bool:
        return gang.counted.total() >= gang.min_member and not _lacking_roles(gang)

    def too_few(self, gang: Gang) -> Blocker | None:
        members = gang.counted.total() + gang.count(Status.PENDING)
        if members < gang.min_member:
            return _too_few(gang, f"has {plural(members, 'usable pod')}", gang.min_member, "minMember")
        if lacking := _lacking_roles(gang):
            pending = Counter(task.role for task in gang.having(Status.PENDING))
            for role in sorted(lacking - pending):
                has = f'has {plural(gang.counted[role] + pending[role], "usable pod")} of task "{role}"'
                return _too_few(gang, has, gang.counted[role] + lacking[role], "minTaskMember")
        return None

    def batch(self, gang: Gang, candidates: Sequence[Task]) -> list[Task]:
        lacking = _lacking_roles(gang)
        any_role = gang.min_member - gang.counted.total() - lacking.total()
        if not lacking and any_role <= 0:
            return [candidates[0]] if candidates else []
        batch = []
        for task in candidates:
            if lacking[task.role] > 0:
                lacking[task.role] -= 1
            elif any_role > 0:
                any_role -= 1
            else:
                continue
            batch.append(task)
        return [] if lacking.total() or any_role > 0 else batch


def _lacking_roles(gang: Gang) -> Counter[str]:
    minimums = gang.role_minimums
    return Counter(minimums) - gang.counted if minimums else Counter()


def _too_few(gang: Gang, has: str, needs: int, field: str) -> Blocker:
    return Blocker(Reason.TOO_FEW, f'PodGroup "{gang.name}" {has}, and needs {needs} ({field}).', Never())
