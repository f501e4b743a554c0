"""The HyperNodes that node labels call for."""

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.meta import ObjectMeta
from pumice.api.volcano.topology import (
    HYPERNODE,
    NODE,
    ExactMatch,
    HyperNode,
    HyperNodeSpec,
    Member,
    MemberSelector,
)

SOURCE = "label"


def is_discovered(hypernode: HyperNode) -> bool:
    return hypernode.labels.get(keys.TOPOLOGY_SOURCE) == SOURCE


class Survey:
    def __init__(self, nodes: Mapping[str, Node], existing: Mapping[str, HyperNode]) -> None:
        self.wanted: dict[str, HyperNode] = {}
        self.conflicts: list[str] = []
        self._nodes = nodes
        self._existing = existing
        self._names = {
            (name.rpartition("-")[0], key, value): name
            for name, found in sorted(existing.items(), reverse=True)
            if is_discovered(found)
            for key, value in found.labels.items()
        }

    def add_tree(self, stem: str, label_keys: Sequence[str]) -> None:
        # Each member of the tier being built, with the nodes under it.
        below = {name: [node] for name, node in self._nodes.items()}
        for tier, key in enumerate(label_keys, 1):
            groups: dict[str, list[str]] = defaultdict(list)
            for member in sorted(below):
                if (value := self._value(member, below[member], key)) is not None:
                    groups[value].append(member)
            above = {}
            for value, members in sorted(groups.items()):
                name = self._name(f"{stem}{tier}", key, value)
                self.wanted[name] = _hypernode(name, tier, key, value, members)
                above[name] = [node for member in members for node in below[member] if key in node.labels]
            below = above

    def _value(self, member: str, nodes: list[Node], key: str) -> str | None:
        """Most nodes decide, since one mislabelled node would otherwise give its rack two parents."""
        if len(nodes) == 1:
            return nodes[0].labels.get(key)
        votes = Counter(node.labels[key] for node in nodes if key in node.labels)
        winner = max(sorted(votes), key=votes.__getitem__, default=None)
        if len(votes) > 1:
            odd = min(node.name for node in nodes if node.labels.get(key, winner) != winner)
            self.conflicts.append(f"{member} is put under {key}={winner}, though its node {odd} differs")
        return winner

    def _name(self, prefix: str, key: str, value: str) -> str:
        if known := self._names.get((prefix, key, value)):
            return known
        digests = (hashlib.sha256(f"{key}={value}={n}".encode()).hexdigest() for n in itertools.count())
        names = (f"{prefix}-{digest[:5]}" for digest in digests)
        return next(name for name in names if name not in self._existing and name not in self.wanted)


def _hypernode(name: str, tier: int, key: str, value: str, members: list[str]) -> HyperNode:
    kind = NODE if tier == 1 else HYPERNODE
    listed = tuple(Member(kind, MemberSelector(ExactMatch(member))) for member in members)
    metadata = ObjectMeta(name, labels={key: value, keys.TOPOLOGY_SOURCE: SOURCE})
    return HyperNode(metadata, HyperNodeSpec(tier, key, listed))
