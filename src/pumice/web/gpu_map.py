"""Who holds the GPUs of each node, by rack."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.topology import HyperNode, resolve
from pumice.web.gpus import gpus_of
from pumice.web.mirror import Contents


class Tile(NamedTuple):
    """A node. It is sent as an array, since there are thousands."""

    name: str
    gpus: int
    trouble: str
    held: list[tuple[str, int]]
    """GPUs by queue."""


def gpu_map(contents: Contents) -> Json:
    nodes, held = contents[Node], _held(contents)
    rack_of: dict[str, str] = {}
    for domain in resolve(contents[HyperNode], nodes).domains.values():  # The lowest tier comes first.
        for name in domain.nodes:
            rack_of.setdefault(name, domain.name)
    racks: dict[str, list[Tile]] = defaultdict(list)
    for name in sorted(nodes, key=natural):
        if gpus := gpus_of(nodes[name]):
            tile = Tile(name, gpus, trouble_of(nodes[name]), sorted(held[name].items()))
            racks[rack_of.get(name, "")].append(tile)
    return {
        "racks": [{"name": name, "nodes": racks[name]} for name in sorted(racks, key=_unnamed_last)],
        "podsKnown": not contents.lacks(Pod),
        "problems": contents.problems_with(Node, HyperNode, Pod),
    }


def _held(contents: Contents) -> dict[str, Counter[str]]:
    """A shared card counts once, for the first of its pods."""
    held: dict[str, Counter[str]] = defaultdict(Counter)
    shared: dict[str, set[str]] = defaultdict(set)
    for key, pod in contents[Pod].items():
        gpus, cards = contents.claims[key]
        if gpus and (node := pod.spec.node_name) and not pod.finished:
            if cards:
                gpus = len(set(cards) - shared[node])
                shared[node].update(cards)
            if gpus:
                held[node][contents.queue_of(pod)] += gpus
    return held


def trouble_of(node: Node) -> str:
    return "not ready" if not node.ready else "cordoned" if node.spec.unschedulable else ""


def natural(name: str) -> str:
    """Sorts gpu-9 before gpu-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _unnamed_last(rack: str) -> tuple[bool, str]:
    return not rack, natural(rack)
