from pumice.scheduler.eviction.terms import Claim, Veto
from pumice.scheduler.protocols import Plugin
from pumice.scheduler.state.tasks import Task

_CRITICAL = ("system-cluster-critical", "system-node-critical")
_VETO = Veto("being critical to the cluster (conformance)")


class Conformance(Plugin):
    """Never evict a pod in `kube-system`, or one of the two `system-*-critical` priority classes."""

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        return _VETO if claim.fallout.hits(victim, critical) else None


def critical(task: Task) -> bool:
    return task.pod.namespace == "kube-system" or task.pod.spec.priority_class_name in _CRITICAL
