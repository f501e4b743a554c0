"""The arguments that say which nodes and pods a plugin is about."""

import logging
from typing import Annotated

from msgspec import Meta

from pumice.api.node import Node
from pumice.api.pod import Pod
from pumice.api.selectors import LabelSelector
from pumice.controllers.descheduler.plugin import Round
from pumice.controllers.migration.settings import Namespaces, Section

log = logging.getLogger(__name__)

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Thresholds = dict[str, Annotated[float, Meta(ge=0, le=100)]]
"""Percentages of a node's allocatable resources."""


class Selector(LabelSelector, frozen=True, forbid_unknown_fields=True):
    """Strict, because a misspelt key would select everything."""

    def __post_init__(self) -> None:
        for requirement in self.match_expressions:
            if requirement.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
                raise ValueError(
                    f"operator {requirement.operator!r} is not In, NotIn, Exists or DoesNotExist"
                )
            if not requirement.key or bool(requirement.values) != (requirement.operator in ("In", "NotIn")):
                raise ValueError("an expression needs a key, and has values only with In and NotIn")


class NamespaceFilter(Namespaces, frozen=True):
    def __post_init__(self) -> None:
        if self.include and self.exclude:
            raise ValueError("give either include or exclude, not both")

    def admits(self, pod: Pod) -> bool:
        return pod.namespace in self.include if self.include else pod.namespace not in self.exclude


class PodScope(Section, frozen=True):
    """What the plugins of Kubernetes' descheduler take."""

    namespaces: NamespaceFilter = NamespaceFilter()
    label_selector: Selector = Selector()

    def selects(self, pod: Pod) -> bool:
        return self.namespaces.admits(pod) and self.label_selector.matches(pod.labels)


class PodSelector(Section, frozen=True):
    name: str = ""
    selector: Selector | None = None


class NativeScope(Section, frozen=True):
    """What Koordinator's own plugins take."""

    paused: bool = False
    node_selector: Selector = Selector()
    pod_selectors: tuple[PodSelector, ...] = ()
    evictable_namespaces: NamespaceFilter = NamespaceFilter()

    def nodes(self, round: Round) -> list[Node]:
        return (
            [] if self.paused else [node for node in round.nodes if self.node_selector.matches(node.labels)]
        )

    def selects(self, pod: Pod) -> bool:
        selectors = [entry.selector for entry in self.pod_selectors if entry.selector is not None]
        chosen = not selectors or any(selector.matches(pod.labels) for selector in selectors)
        return chosen and self.evictable_namespaces.admits(pod)


class MovingScope(NativeScope, frozen=True):
    dry_run: bool = False
    node_fit: bool = True

    def evict(self, round: Round, pod: Pod, reason: str) -> bool:
        if self.dry_run:
            log.info("Dry run: would migrate %s: %s", pod.key, reason)
            return True
        return round.evict(pod, reason)
