"""Where a pod asks to run, relative to nodes and to other pods."""

from collections.abc import Mapping

from msgspec import field
from msgspec.structs import replace

from pumice.api.kubernetes.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from pumice.api.meta import Struct

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class PreferredNodeTerm(Struct, frozen=True):
    weight: int = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Struct, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[PreferredNodeTerm, ...] = field(default=(), name=_PREFERRED)


class PodAffinityTerm(Struct, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()

    def selector_for(self, labels: Mapping[str, str]) -> LabelSelector | None:
        """With `matchLabelKeys` and `mismatchLabelKeys` filled in from the labels of its own pod."""
        alike = _narrowed(self.label_selector, labels, self.match_label_keys, "In")
        return _narrowed(alike, labels, self.mismatch_label_keys, "NotIn")


class PreferredPodTerm(Struct, frozen=True):
    weight: int = 0
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()


class PodAffinity(Struct, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[PreferredPodTerm, ...] = field(default=(), name=_PREFERRED)


class Affinity(Struct, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Struct, frozen=True):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"

    def selector_for(self, labels: Mapping[str, str]) -> LabelSelector | None:
        """With `matchLabelKeys` filled in from the labels of its own pod."""
        return _narrowed(self.label_selector, labels, self.match_label_keys, "In")


def _narrowed(
    selector: LabelSelector | None, labels: Mapping[str, str], keys: tuple[str, ...], operator: str
) -> LabelSelector | None:
    if not keys or not selector:
        return selector
    # What the API server merged at creation stands, even if the pod has been relabelled since.
    known = {found.key for found in selector.match_expressions if found.operator == operator}
    added = (Requirement(key, operator, (labels[key],)) for key in keys if key in labels and key not in known)
    return replace(selector, match_expressions=(*selector.match_expressions, *added))
