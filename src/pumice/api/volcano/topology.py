"""HyperNodes, and the network domains that they describe."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from pumice.api import name_patterns
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.selectors import LABEL_OPERATORS, LabelSelector
from pumice.api.meta import Api, Object, Struct

NODE = "Node"
HYPERNODE = "HyperNode"
DISCOVERY_FILE = "volcano-controller.conf"


class ExactMatch(Struct, frozen=True):
    name: str = ""


class RegexMatch(Struct, frozen=True):
    pattern: str = ""


class MemberSelector(Struct, frozen=True):
    exact_match: ExactMatch | None = None
    regex_match: RegexMatch | None = None
    label_match: LabelSelector | None = None


class Member(Struct, frozen=True):
    type: str = ""
    selector: MemberSelector = MemberSelector()

    @property
    def problem(self) -> str | None:
        exact, regex, labels = self.selector.exact_match, self.selector.regex_match, self.selector.label_match
        if self.type not in (NODE, HYPERNODE):
            return f"type must be Node or HyperNode, not {self.type!r}"
        if sum(given is not None for given in (exact, regex, labels)) != 1:
            return "selector must have exactly one of exactMatch, regexMatch and labelMatch"
        if exact:
            return None if exact.name else "selector.exactMatch.name is empty"
        if self.type == HYPERNODE:
            return "selector must be exactMatch for a member of type HyperNode"
        if regex and (problem := name_patterns.pattern_problem(regex.pattern)):
            return f"selector.regexMatch.pattern {problem}"
        for rule in labels.match_expressions if labels else ():
            if rule.operator not in LABEL_OPERATORS or (rule.operator in ("In", "NotIn")) != bool(
                rule.values
            ):
                return (
                    f"selector.labelMatch on {rule.key!r} must be In or NotIn with values, "
                    "or Exists or DoesNotExist without"
                )
        return None


class HyperNodeSpec(Struct, frozen=True):
    tier: int = 0
    tier_name: str = ""
    members: tuple[Member, ...] = ()


class HyperNodeStatus(Struct, frozen=True):
    node_count: int | None = None


class HyperNode(Object, frozen=True):
    api: ClassVar[Api] = Api(
        "topology.volcano.sh/v1alpha1", "HyperNode", "hypernodes", namespaced=False, optional=True
    )
    spec: HyperNodeSpec = HyperNodeSpec()
    status: HyperNodeStatus = HyperNodeStatus()

    @property
    def children(self) -> list[str]:
        """The HyperNodes that it names, whether or not they exist."""
        return [
            member.selector.exact_match.name
            for member in self.spec.members
            if member.type == HYPERNODE and member.selector.exact_match
        ]


@dataclass(frozen=True, slots=True)
class Domain:
    name: str
    tier: int
    tier_name: str
    parent: str | None
    nodes: frozenset[str]
    """The nodes that exist, with those of all descendants. Unrelated domains may share nodes."""
    members: int = 0
    """How many nodes and sound HyperNodes it holds directly."""


@dataclass(frozen=True, slots=True)
class Topology:
    domains: dict[str, Domain] = field(default_factory=dict)
    """The sound HyperNodes, by tier and then by name, so children come before their parents."""
    problems: dict[str, str] = field(default_factory=dict)
    """What is wrong with each of the others. They count as absent."""


def resolve(hypernodes: Mapping[str, HyperNode], nodes: Mapping[str, Node]) -> Topology:
    """A wrong link is blamed on the HyperNode that lists it, and of two parents the older keeps the child."""
    problems: dict[str, str] = {}
    parents: dict[str, str] = {}
    for hypernode in sorted(hypernodes.values(), key=lambda found: (found.created, found.name)):
        if problem := _member_problem(hypernode) or _link_problem(hypernode, hypernodes, parents):
            problems[hypernode.name] = problem
        else:
            parents.update((child, hypernode.name) for child in hypernode.children if child in hypernodes)

    sound = [found for found in hypernodes.values() if found.name not in problems]
    sound.sort(key=lambda found: (found.spec.tier, found.name))
    selection = _Selection(sound, nodes)
    domains: dict[str, Domain] = {}
    for hypernode in sound:
        name, spec = hypernode.name, hypernode.spec
        own = frozenset[str]().union(
            *(selection.of(member.selector) for member in spec.members if member.type == NODE)
        )
        children = domains.keys() & hypernode.children
        inside = own.union(*(domains[child].nodes for child in children))
        domains[name] = Domain(
            name, spec.tier, spec.tier_name, parents.get(name), inside, len(own) + len(children)
        )
    return Topology(domains, problems)


def _member_problem(hypernode: HyperNode) -> str | None:
    if hypernode.spec.tier < 0:
        return "spec.tier must not be negative"
    if not hypernode.spec.members:
        return "spec.members is empty"
    for index, member in enumerate(hypernode.spec.members):
        if problem := member.problem:
            return f"spec.members[{index}].{problem}"
    return None


def _link_problem(
    hypernode: HyperNode, hypernodes: Mapping[str, HyperNode], parents: Mapping[str, str]
) -> str | None:
    name, tier = hypernode.name, hypernode.spec.tier
    for child in (hypernodes[child] for child in hypernode.children if child in hypernodes):
        # Every cycle has a link that does not descend, so this check breaks them all.
        if child.spec.tier >= tier:
            if _contains(child.name, name, hypernodes):
                return f"its member {child.name} forms a cycle: it leads back to {name}"
            return f"its member {child.name} has tier {child.spec.tier}, which is not below its own {tier}"
        if child.name in parents:
            return f"its member {child.name} would have two parents: it belongs to {parents[child.name]}"
    return None


def _contains(top: str, wanted: str, hypernodes: Mapping[str, HyperNode]) -> bool:
    seen, frontier = {top}, [top]
    while frontier and wanted not in seen:
        fresh = {child for child in hypernodes[frontier.pop()].children if child in hypernodes} - seen
        seen |= fresh
        frontier += fresh
    return wanted in seen


class _Selection:
    """Answers selectors without a pass over all nodes for each."""

    def __init__(self, hypernodes: list[HyperNode], nodes: Mapping[str, Node]) -> None:
        self._nodes = nodes
        regexes = (member.selector.regex_match for found in hypernodes for member in found.spec.members)
        self._by_pattern = name_patterns.search((regex.pattern for regex in regexes if regex), nodes)

    @cached_property
    def _by_label(self) -> dict[str, dict[str, set[str]]]:
        index: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for name, node in self._nodes.items():
            for key, value in node.labels.items():
                index[key][value].add(name)
        return index

    def of(self, selector: MemberSelector) -> Collection[str]:
        if exact := selector.exact_match:
            return (exact.name,) if exact.name in self._nodes else ()
        if regex := selector.regex_match:
            return self._by_pattern[regex.pattern]
        labels = selector.label_match or LabelSelector()
        return [name for name in self._candidates(labels) if labels.matches(self._nodes[name].labels)]

    def _candidates(self, labels: LabelSelector) -> Collection[str]:
        """The nodes that meet the narrowest of the requirements that call for a label."""
        options = [
            [self._by_label[rule.key][value] for value in rule.values or self._by_label[rule.key]]
            for rule in labels.requirements
            if rule.operator in ("In", "Exists")
        ]
        if not options:
            return self._nodes
        return set[str]().union(*min(options, key=lambda sets: sum(map(len, sets))))
