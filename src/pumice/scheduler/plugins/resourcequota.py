from typing import Any

from pumice.api.kubernetes.quotas import ResourceQuota, quota_usage
from pumice.api.quantity import Resources, add, parse_resources
from pumice.runtime.store import Change
from pumice.scheduler.protocols import Plugin, Vote
from pumice.scheduler.reasons import Blocker, Reason, amount_of
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status


class ResourceQuotas(Plugin):
    """Admit a gang only if its namespace's quotas would let all of its minimum be created."""

    def __init__(self, arguments: Any, state: State) -> None:
        super().__init__(arguments, state)
        self._epoch = -1
        self._promised: dict[str, Resources] = {}

    def vote_admission(self, gang: Gang) -> Vote | Blocker:
        assert gang.group
        namespace = gang.group.namespace
        quotas = [
            quota for _, quota in sorted(self.state.resource_quotas[namespace].items()) if not quota.scoped
        ]
        need = _to_create(gang) if quotas else {}
        for quota in quotas:
            hard, used = parse_resources(quota.spec.hard), parse_resources(quota.status.used)
            for name in sorted(hard.keys() & need.keys()):
                promised = self._promises().get(namespace, {})
                if used.get(name, 0) + promised.get(name, 0) + need[name] > hard[name]:
                    return Blocker(
                        Reason.QUOTA,
                        f'Not admitted: ResourceQuota "{quota.name}" allows {amount_of(name, hard)}; '
                        f"{amount_of(name, used)} is in use, {amount_of(name, promised)} is admitted, "
                        f"and this needs {amount_of(name, need)}.",
                    )
        return Vote.PERMIT

    def admitted(self, gang: Gang) -> None:
        if self._epoch == self.state.shares_epoch:
            self._promise(gang)

    def _promises(self) -> dict[str, Resources]:
        """By namespace, what admitted gangs have yet to create. Summed once for an action."""
        if self._epoch != self.state.shares_epoch:
            self._epoch, self._promised = self.state.shares_epoch, {}
            for gang in self.state.gangs.values():
                if gang.admitted and not gang.ran:
                    self._promise(gang)
        return self._promised

    def _promise(self, gang: Gang) -> None:
        if gang.group and not gang.problem and self.state.resource_quotas[gang.group.namespace]:
            add(self._promised.setdefault(gang.group.namespace, {}), _to_create(gang))


def _to_create(gang: Gang) -> Resources:
    """`minResources` under a quota's names, less the pods that exist: the quota has counted those."""
    assert gang.group
    need = parse_resources(gang.group.spec.min_resources)
    # A PodGroup that is written by hand gives each resource under one name.
    for name, amount in list(need.items()):
        if name == "pods":
            need.setdefault("count/pods", amount)
        elif not name.startswith(("limits.", "count/")):
            need.setdefault(bare := name.removeprefix("requests."), amount)
            need.setdefault(f"requests.{bare}", amount)
    for task in gang.having(*gang.tasks.keys() - {Status.FAILED, Status.VACANT}):
        add(need, quota_usage(task.pod.spec), -1)
    return {name: amount for name, amount in need.items() if amount > 0}


def loosens_a_quota(change: Change[Any]) -> bool:
    """Use rises with every pod that is created, and that helps nobody."""
    old, new = change.old, change.new
    if not isinstance(old, ResourceQuota):
        return False
    if not new or old.spec != new.spec:
        return True
    used = parse_resources(new.status.used)
    return any(used.get(name, 0) < amount for name, amount in parse_resources(old.status.used).items())
