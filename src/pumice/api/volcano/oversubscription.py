"""What a node's agent offers beyond its allocatable resources."""

from contextlib import suppress

from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.quantity import Resources, add, readable_resources

_ANNOTATIONS = {"cpu": keys.OVERSUBSCRIPTION_CPU, "memory": keys.OVERSUBSCRIPTION_MEMORY}
_LARGEST = 2**50


def extra_amount(text: str) -> int | None:
    """Millicores or bytes, as a plain number. None for anything else."""
    with suppress(ValueError):
        if 0 <= (amount := float(text)) <= _LARGEST:
            return int(amount)
    return None


def oversubscription(node: Node) -> Resources:
    notes = node.annotations
    return {name: n for name, key in _ANNOTATIONS.items() if key in notes and (n := extra_amount(notes[key]))}


def allocatable_of(node: Node) -> Resources:
    """What the kubelet reports, and what is oversubscribed on top."""
    allocatable = readable_resources(node.status.allocatable)
    add(allocatable, oversubscription(node))
    return allocatable
