from pumice.scheduler.protocols import Plugin
from pumice.scheduler.state.tasks import Task

_CRITICAL = ("system-cluster-critical", "system-node-critical")


class Conformance(Plugin):
    """Never evict what the cluster itself needs."""

    def protection(self, victim: Task) -> str | None:
        critical = victim.pod.namespace == "kube-system" or victim.pod.spec.priority_class_name in _CRITICAL
        return "being critical to the cluster" if critical else None
