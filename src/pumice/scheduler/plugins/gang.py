from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TypeVar

from pumice.scheduler.eviction.terms import GANG_MINIMUM, Claim, Rule, Veto
from pumice.scheduler.protocols import Plugin, Vote
from pumice.scheduler.reasons import Blocker, Never, Reason, plural
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.sub_groups import SubGroup
from pumice.scheduler.state.tasks import Status, Task

K = TypeVar("K")


class GangPlugin(Plugin):
    """Start a PodGroup's minimum together, or not at all, and likewise each of its sub-groups."""

    by_sub_group = True

    def gang_key(self, gang: Gang) -> bool:
        return self.ready(gang)

    def ready(self, gang: Gang) -> bool:
        if gang.counted.total() < gang.min_member:
            return False
        return not (gang.has_parts and (_lacking_roles(gang) or self._lacking_sub_groups(gang)))

    def can_spare(self, task: Task) -> bool:
        gang = task.gang
        assert gang
        sub_group = (
            gang.sub_groups.by_key.get(task.sub_group) if task.sub_group and self.by_sub_group else None
        )
        return (
            gang.counted.total() > gang.min_member
            and gang.counted[task.role] > gang.role_minimums.get(task.role, 0)
            and not (sub_group and sub_group.counted == sub_group.size)
        )

    def starving(self, gang: Gang) -> bool:
        return not self.ready(gang)

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        """Shuffle takes no vote, and a gang must leave whole or stay whole."""
        guarded = claim.rule is Rule.SHUFFLE and not claim.may_break_gangs
        return GANG_MINIMUM if guarded and not self.can_spare(victim) else None

    def judge_victim(self, victim: Task, claim: Claim) -> Vote | Veto:
        # A gang's own pods are for priorities to judge.
        if victim.gang is claim.gang:
            return Vote.ABSTAIN
        return Vote.PERMIT if self.can_spare(victim) else GANG_MINIMUM

    def short_sub_group(self, task: Task) -> SubGroup | None:
        if not (task.sub_group and task.gang and self.by_sub_group):
            return None
        found = task.gang.sub_groups.by_key.get(task.sub_group)
        return found if found and found.lacking else None

    def too_few_beside(self, task: Task) -> Blocker | None:
        if not (short := self.short_sub_group(task)) or short.usable:
            return None
        has = plural(short.counted + len(short.pending), "usable pod")
        message = f'Sub-group "{short.name}" has {has}, and needs {short.size} (subGroupSize).'
        return Blocker(Reason.TOO_FEW, message, Never())

    def too_few(self, gang: Gang) -> Blocker | None:
        members = gang.counted.total() + gang.count(Status.PENDING)
        if (members >= gang.min_member and not gang.has_parts) or self.ready(gang):
            return None
        sub_groups = gang.sub_groups.by_key.values() if self.by_sub_group else ()
        stranded = [task for sub_group in sub_groups if not sub_group.usable for task in sub_group.pending]
        members -= len(stranded)
        if members < gang.min_member:
            return _too_few(gang, f"has {plural(members, 'usable pod')}", gang.min_member, "minMember")
        if lacking := _lacking_roles(gang):
            for task in gang.having(Status.PENDING):
                lacking[task.role] -= 1
            for task in stranded:
                lacking[task.role] += 1
            for role in sorted(role for role, short in lacking.items() if short > 0):
                needs = gang.role_minimums[role]
                has = f'has {plural(needs - lacking[role], "usable pod")} of task "{role}"'
                return _too_few(gang, has, needs, "minTaskMember")
        for position in self._lacking_sub_groups(gang):
            policy = gang.sub_groups.policies[position]
            usable = sum(found.usable for found in sub_groups if found.key.policy == position)
            if usable < policy.min_sub_groups:
                has = f'has {plural(usable, "complete sub-group")} of "{policy.name}"'
                return _too_few(gang, has, policy.min_sub_groups, "minSubGroups")
        return None

    def batch(self, gang: Gang, candidates: Sequence[Task]) -> list[Task]:
        if not self.ready(gang):
            return self._minimum(gang, candidates)
        first = next((task for task in candidates if not self.too_few_beside(task)), None)
        if not first or not (short := self.short_sub_group(first)):
            return [first] if first else []
        if len(short.pending) == short.lacking:
            return list(short.pending)
        return list(islice((task for task in candidates if task in short.pending), short.lacking))

    def _minimum(self, gang: Gang, candidates: Sequence[Task]) -> list[Task]:
        """Meet the narrowest minimum first, since what it takes counts towards the wider ones."""
        members = gang.min_member - gang.counted.total()
        if not gang.has_parts:
            return list(islice(candidates, members)) if len(candidates) >= members else []
        policies, roles = self._lacking_sub_groups(gang), _lacking_roles(gang)
        cores = self._cores(candidates)
        chosen: dict[Task, None] = {}

        def choose(tasks: list[Task]) -> None:
            for task in tasks:
                if task not in chosen:
                    chosen[task] = None
                    roles[task.role] -= 1

        def unchosen() -> Iterator[Task]:
            for task in candidates:
                if task not in chosen and ((short := self.short_sub_group(task)) is None or short in cores):
                    yield task

        def choose_with_core(task: Task) -> None:
            if (short := self.short_sub_group(task)) and cores[short][0] not in chosen:
                choose(cores[short])
            if roles[task.role] > 0 or len(chosen) < members:
                choose([task])

        for sub_group, core in cores.items():
            if policies[sub_group.key.policy] > 0:
                policies[sub_group.key.policy] -= 1
                choose(core)
        for task in unchosen() if _any_short(roles) else ():
            if roles[task.role] > 0:
                choose_with_core(task)
        for task in unchosen():
            if len(chosen) >= members:
                break
            choose_with_core(task)
        if _any_short(policies) or _any_short(roles) or len(chosen) < members:
            return []
        return list(chosen) if cores else [task for task in candidates if task in chosen]

    def _cores(self, candidates: Sequence[Task]) -> dict[SubGroup, list[Task]]:
        """For each short sub-group that the candidates can make whole, the earliest ones that do."""
        cores: dict[SubGroup, list[Task]] = {}
        for task in candidates:
            if (short := self.short_sub_group(task)) and len(cores.setdefault(short, [])) < short.lacking:
                cores[short].append(task)
        return {short: core for short, core in cores.items() if len(core) == short.lacking}

    def _lacking_sub_groups(self, gang: Gang) -> defaultdict[int, int]:
        policies = gang.sub_groups.policies if self.by_sub_group else ()
        minimums = {position: policy.min_sub_groups for position, policy in enumerate(policies)}
        return _lacking(minimums, gang.sub_groups.whole)


def _lacking_roles(gang: Gang) -> defaultdict[str, int]:
    return _lacking(gang.role_minimums, gang.counted)


def _lacking(minimums: Mapping[K, int], counted: Counter[K]) -> defaultdict[K, int]:
    """Every try of a gang asks this several times, and arithmetic on Counters is slow."""
    lacking: defaultdict[K, int] = defaultdict(int)
    for key, least in minimums.items():
        if (short := least - counted.get(key, 0)) > 0:
            lacking[key] = short
    return lacking


def _any_short(lacking: Mapping[K, int]) -> bool:
    return bool(lacking) and max(lacking.values()) > 0


def _too_few(gang: Gang, has: str, needs: int, field: str) -> Blocker:
    return Blocker(Reason.TOO_FEW, f'PodGroup "{gang.name}" {has}, and needs {needs} ({field}).', Never())
