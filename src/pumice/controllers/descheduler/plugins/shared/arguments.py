"""The arguments that say which nodes and pods a plugin is about."""

import logging
from typing import Annotated

from msgspec import Meta

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.controllers.descheduler.plugin import Round
from pumice.controllers.migration.settings import Namespaces, Section

log = logging.getLogger(__name__)

Positive = Annotated[int, Meta(ge=1)]
Thresholds = dict[str, Annotated[float, Meta(ge=0, le=100)]]
"""Percentages of a node's allocatable resources."""


class PodScope(Section, frozen=True):
    """What the plugins of Kubernetes' descheduler take."""

    namespaces: Namespaces = Namespaces()
    label_selector: LabelSelector = LabelSelector()

    def selects(self, pod: Pod) -> bool:
        return self.namespaces.allows(pod.namespace) and self.label_selector.matches(pod.labels)


class PodSelector(Section, frozen=True):
    name: str = ""
    selector: LabelSelector | None = None


class NativeScope(Section, frozen=True):
    """What Koordinator's own plugins take."""

    paused: bool = False
    node_selector: LabelSelector = LabelSelector()
    pod_selectors: tuple[PodSelector, ...] = ()
    evictable_namespaces: Namespaces = Namespaces()

    def nodes(self, round: Round) -> list[Node]:
        return (
            [] if self.paused else [node for node in round.nodes if self.node_selector.matches(node.labels)]
        )

    def selects(self, pod: Pod) -> bool:
        selectors = [entry.selector for entry in self.pod_selectors if entry.selector is not None]
        chosen = not selectors or any(selector.matches(pod.labels) for selector in selectors)
        return chosen and self.evictable_namespaces.allows(pod.namespace)


class MovingScope(NativeScope, frozen=True):
    dry_run: bool = False
    node_fit: bool = True

    def evict(self, round: Round, pod: Pod, reason: str) -> bool:
        if self.dry_run:
            log.info("Dry run: would migrate %s: %s", pod.key, reason)
            return True
        return round.evict(pod, reason)
