"""What a pod's spec says about other pods, parsed once for each shape."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from pumice.api.kubernetes.affinity import PodAffinity, PodAffinityTerm, SpreadConstraint
from pumice.api.kubernetes.pod import PodSpec
from pumice.api.kubernetes.selectors import LabelSelector, Requirement

T = TypeVar("T", PodAffinityTerm, SpreadConstraint)

ANY_ADDRESS = "0.0.0.0"
_REQUIRED_AFFINITY_WEIGHT = 1
"""kube-scheduler's `hardPodAffinityWeight`."""


class Match(NamedTuple):
    """The pods that one term speaks of. A selector that is None matches nothing."""

    labels: tuple[Requirement, ...] | None
    namespaces: tuple[str, ...]
    namespace_labels: tuple[Requirement, ...] | None = None


class Selector(msgspec.Struct, frozen=True, cache_hash=True):
    """The pods that meet every one of these."""

    matches: tuple[Match, ...]


class Term(NamedTuple):
    selector: Selector
    topology_key: str
    weight: int = 1


class Spread(NamedTuple):
    selector: Selector
    constraint: SpreadConstraint

    @property
    def counts_pods(self) -> bool:
        """kube-scheduler counts no pod for an empty selector, although the pod itself matches it."""
        return bool(self.selector.matches[0].labels)


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str


@dataclass(frozen=True, slots=True)
class Terms:
    affinity: tuple[Term, ...]
    """All have one selector, since only a pod that matches every term counts for any."""
    anti_affinity: tuple[Term, ...]
    preferences: tuple[Term, ...]
    """Anti-affinity has a negative weight."""
    attractions: tuple[Term, ...]
    """How the pod, once on a node, sways the scores of others."""
    spread: tuple[Spread, ...]
    soft_spread: tuple[Spread, ...]
    selectors: tuple[Selector, ...]


def terms_of(namespace: str, spec: PodSpec) -> Terms | None:
    near, far = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    if not _has_terms(spec):
        return None

    def parse(term: PodAffinityTerm, weight: int) -> Term:
        return Term(Selector((_match(namespace, term),)), term.topology_key, weight)

    def spread(action: str) -> tuple[Spread, ...]:
        return tuple(
            Spread(Selector((Match(_requirements(c.label_selector), (namespace,)),)), c)
            for c in spec.topology_spread_constraints
            if c.when_unsatisfiable == action
        )

    every = Selector(tuple(dict.fromkeys(_match(namespace, term) for term in near.required)))
    affinity = tuple(Term(every, term.topology_key) for term in near.required)
    anti_affinity = tuple(parse(term, 1) for term in far.required)
    preferences = tuple(
        parse(preferred.pod_affinity_term, sign * preferred.weight)
        for side, sign in ((near, 1), (far, -1))
        for preferred in side.preferred
    )
    attractions = preferences + tuple(parse(term, _REQUIRED_AFFINITY_WEIGHT) for term in near.required)
    hard, soft = spread("DoNotSchedule"), spread("ScheduleAnyway")
    selectors = [term.selector for term in affinity + anti_affinity + attractions]
    selectors += [constraint.selector for constraint in hard + soft]
    return Terms(
        affinity, anti_affinity, preferences, attractions, hard, soft, tuple(dict.fromkeys(selectors))
    )


def host_ports(spec: PodSpec) -> Iterator[HostPort]:
    """Of init containers, only sidecars keep their ports."""
    sidecars = tuple(c for c in spec.init_containers if c.restart_policy == "Always")
    for container in sidecars + spec.containers:
        for port in container.ports:
            if number := port.host_port or (port.container_port if spec.host_network else 0):
                yield HostPort(port.protocol or "TCP", number, port.host_ip or ANY_ADDRESS)


def with_label_keys(spec: PodSpec, labels: Mapping[str, str]) -> PodSpec:
    """Merge `matchLabelKeys` and `mismatchLabelKeys` into the selectors, where the API server has not."""
    if not _has_terms(spec):
        return spec

    def merged(term: T) -> T:
        return replace(term, label_selector=term.selector_for(labels))

    def side(terms: PodAffinity) -> PodAffinity:
        preferred = (replace(p, pod_affinity_term=merged(p.pod_affinity_term)) for p in terms.preferred)
        return PodAffinity(tuple(map(merged, terms.required)), tuple(preferred))

    affinity = spec.affinity
    return replace(
        spec,
        affinity=replace(
            affinity,
            pod_affinity=side(affinity.pod_affinity),
            pod_anti_affinity=side(affinity.pod_anti_affinity),
        ),
        topology_spread_constraints=tuple(map(merged, spec.topology_spread_constraints)),
    )


def _has_terms(spec: PodSpec) -> bool:
    near, far = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    return bool(
        near.required or near.preferred or far.required or far.preferred or spec.topology_spread_constraints
    )


def _match(namespace: str, term: PodAffinityTerm) -> Match:
    namespaces = term.namespaces or (() if term.namespace_selector else (namespace,))
    return Match(_requirements(term.label_selector), namespaces, _requirements(term.namespace_selector))


def _requirements(selector: LabelSelector | None) -> tuple[Requirement, ...] | None:
    return selector.requirements if selector else None
