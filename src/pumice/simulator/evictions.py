"""What must hold when a pod is evicted for another, judged from the stored objects alone."""

from collections.abc import Collection, Iterator

from pumice.api import keys
from pumice.api.effects import Cause, Ground
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Object, key_of
from pumice.api.volcano.scheduling import PodGroup
from pumice.simulator.server import ApiServer


def wrongs_of_eviction(
    server: ApiServer, pod: Object, cause: Cause | None, enabled: Collection[str]
) -> Iterator[str]:
    if not isinstance(pod, Pod):
        return  # It does not decode.
    mark = pod.condition("DisruptionTarget")
    if not mark or mark.reason != "PreemptionByScheduler" or pod.terminating or pod.finished:
        return
    group = server[PodGroup].get(key_of(pod.namespace, pod.annotations.get(keys.GROUP_NAME, "")))
    sources = (pod, group.object) if group else (pod,)
    words = (notes.get(keys.PREEMPTABLE) for each in sources for notes in (each.annotations, each.labels))
    if next(filter(None, words), None) == "false":
        yield f"{pod.key} is evicted, though it is not preemptable"
    if "critical" in enabled and (
        pod.namespace == "kube-system" or pod.spec.priority_class_name.startswith("system-")
    ):
        yield f"{pod.key} is evicted, though it is critical"
    if cause and cause.rule is Ground.SHUFFLE:
        return
    if not any(stored.document.get("status", {}).get("nominatedNodeName") for stored in server[Pod].values()):
        yield f"{pod.key} is evicted in vain: no pod is nominated for a node"
