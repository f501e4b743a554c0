"""How many GPUs a node has, and how many a pod asks for."""

from typing import NamedTuple

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.quantity import Resources, readable_resources
from pumice.api.volcano.cards import ask_of, cards_of, shares_of


class Claim(NamedTuple):
    gpus: int = 0
    cards: tuple[str, ...] = ()
    """Which they are, if other pods may share them."""


def gpus_in(amounts: Resources) -> int:
    """Of any vendor: nvidia.com/gpu, amd.com/gpu."""
    return sum(amount for name, amount in amounts.items() if name.endswith("/gpu"))


def gpus_of(node: Node) -> int:
    return gpus_in(readable_resources(node.status.allocatable)) or len(cards_of(node))


def claim_of(pod: Pod) -> Claim:
    try:
        request = pod_requests(pod.spec)
        ask = ask_of(pod.spec, request)
    except ValueError:
        return Claim()
    if not ask:
        return Claim(gpus_in(request))
    return Claim(sum(want.number for want in ask.wants), tuple(share.card for share in shares_of(pod, ask)))
