"""Label selectors and node selectors. The scheduler asks `Requirement.accepts` for all nodes at once."""

import re
from collections.abc import Iterable, Mapping

from pumice.api.meta import Object, Struct

LABEL_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
"""A node selector also takes Gt and Lt."""
_INTEGER = re.compile(r"[+-]?\d{1,19}", re.ASCII)


class Requirement(Struct, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value, or an absent one, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                if _INTEGER.fullmatch(value) and _INTEGER.fullmatch(self.values[0]):
                    difference = int(value) - int(self.values[0])
                    return difference > 0 if self.operator == "Gt" else difference < 0
        return False


def meets(labels: Mapping[str, str], requirements: Iterable[Requirement]) -> bool:
    for requirement in requirements:  # noqa: SIM110, since `all` is slower, and this runs for each pod
        if not requirement.accepts(labels.get(requirement.key)):
            return False
    return True


def equal_to(labels: Mapping[str, str]) -> tuple[Requirement, ...]:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


class LabelSelector(Struct, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        return equal_to(self.match_labels) + self.match_expressions

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and meets(labels, self.match_expressions)


class NodeSelectorTerm(Struct, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def matches(self, node: Object) -> bool:
        """An empty term matches no node. The only field that a term may name is the node's name."""
        return (
            bool(self.match_expressions or self.match_fields)
            and meets(node.labels, self.match_expressions)
            and all(requirement.accepts(node.name) for requirement in self.match_fields)
        )


class NodeSelector(Struct, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    def matches(self, node: Object) -> bool:
        return any(term.matches(node) for term in self.node_selector_terms)
