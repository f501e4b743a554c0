"""Which pod is the cheapest to move."""

import re

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod

_CLASSES = {
    "koord-free": range(3000, 4000),
    "koord-batch": range(5000, 6000),
    "koord-mid": range(7000, 8000),
    "koord-prod": range(9000, 10000),
}
_KUBERNETES_QOS = {"BestEffort": 0, "Burstable": 1, "Guaranteed": 2}
_KOORDINATOR_QOS = {"BE": 0, "LS": 1, "LSR": 2, "LSE": 3, "SYSTEM": 3}


def eviction_order(pod: Pod) -> tuple[float, ...]:
    """Lowest first. A pod with no Koordinator class comes after those that have one."""
    priority, named = pod.spec.priority or 0, pod.labels.get("koordinator.sh/priority-class")
    classes = [name == named if named else priority in values for name, values in _CLASSES.items()]
    return (
        [*classes, True].index(True),
        priority,
        _KUBERNETES_QOS.get(pod.status.qos_class, 0),
        _KOORDINATOR_QOS.get(pod.labels.get("koordinator.sh/qosClass", ""), 4),
        _cost(pod, "controller.kubernetes.io/pod-deletion-cost"),
        _cost(pod, keys.EVICTION_COST),
        -pod.created,
    )


def _cost(pod: Pod, key: str) -> int:
    text = pod.annotations.get(key, "")
    return int(text) if re.fullmatch(r"-?[0-9]{1,10}", text) else 0
