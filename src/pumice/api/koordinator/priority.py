"""Koordinator's four classes of priority."""

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod

CLASSES = {
    "koord-free": range(3000, 4000),
    "koord-batch": range(5000, 6000),
    "koord-mid": range(7000, 8000),
    "koord-prod": range(9000, 10000),
}
"""Lowest first."""


def class_of(pod: Pod) -> str:
    """By its label, or else by its priority. Empty if it has none."""
    by_priority = (name for name, values in CLASSES.items() if (pod.spec.priority or 0) in values)
    return pod.labels.get(keys.KOORDINATOR_PRIORITY_CLASS) or next(by_priority, "")
