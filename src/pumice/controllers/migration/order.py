"""Which pod is the cheapest to move."""

import re

from pumice.api import keys
from pumice.api.koordinator.priority import CLASSES, class_of
from pumice.api.kubernetes.pod import Pod

_CLASS_RANKS = {name: rank for rank, name in enumerate(CLASSES)}
_KUBERNETES_QOS = {"BestEffort": 0, "Burstable": 1, "Guaranteed": 2}
_KOORDINATOR_QOS = {"BE": 0, "LS": 1, "LSR": 2, "LSE": 3, "SYSTEM": 3}


def eviction_order(pod: Pod) -> tuple[float, ...]:
    """Lowest first. A pod with no Koordinator class comes after those that have one."""
    return (
        _CLASS_RANKS.get(class_of(pod), len(CLASSES)),
        pod.spec.priority or 0,
        _KUBERNETES_QOS.get(pod.status.qos_class, 0),
        _KOORDINATOR_QOS.get(pod.labels.get("koordinator.sh/qosClass", ""), 4),
        _cost(pod, keys.POD_DELETION_COST),
        _cost(pod, keys.EVICTION_COST),
        -pod.created,
    )


def _cost(pod: Pod, key: str) -> int:
    text = pod.annotations.get(key, "")
    return int(text) if re.fullmatch(r"-?[0-9]{1,10}", text) else 0
