"""Pods that are alike for scheduling share a shape, and so share every answer that depends on it alone."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from pumice.api import keys
from pumice.api.kubernetes.affinity import Affinity
from pumice.api.kubernetes.pod import Pod, PodSpec
from pumice.api.kubernetes.requests import pod_requests, resized_spec
from pumice.api.meta import Key, key_of
from pumice.api.quantity import Resources
from pumice.api.volcano.cards import (
    UNREADABLE,
    VGPU_MEMORY,
    VGPU_NUMBER,
    Ask,
    Filters,
    Sharing,
    ask_of,
    filters_of,
)
from pumice.scheduler.state.terms import HostPort, Terms, host_ports, terms_of, with_label_keys

LARGEST_REQUEST = 2**50
"""A pod may name its node and skip every check. 8,000 such pods on one node still fit in an int64."""
MOST_RESOURCES = 64
"""In one pod. Each name costs a column for all nodes."""

# Kubernetes scores a container that requests nothing as if it asked for this much.
_ASSUMED = {"cpu": 100, "memory": 200 * 2**20}
ASSUMED = {name: f"assumed {name}" for name in _ASSUMED}
"""The columns that hold those stand-in amounts."""
_KEPT = ("cpu", "memory", "ephemeral-storage", keys.GPU)


class Owner(NamedTuple):
    key: Key
    uid: str


class ClaimUse(NamedTuple):
    """A persistent volume claim, as a pod names it."""

    key: Key
    owner: Owner | None
    """The pod, if the volume is ephemeral. That gives the pod a shape of its own."""

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class Shape:
    namespace: str
    spec: PodSpec
    request: Resources
    """Includes `pods: 1`."""
    load: Resources
    """What the pod adds to its node's columns: the request and any assumed amounts."""
    best_effort: bool
    """It requests nothing but its pod slot."""
    problem: str | None
    claims: tuple[ClaimUse, ...]
    ports: tuple[HostPort, ...]
    terms: Terms | None
    """Labels are no part of a shape. `Neighbours.matching` says what they mean for a pod."""
    without_terms: "Shape | None" = None
    ask: Ask | None = None
    """What it wants of shared GPU cards."""
    annotations: dict[str, str] = dataclasses.field(default_factory=dict)
    """Those that plugins name in their `pod_keys`."""

    @property
    def plain(self) -> "Shape":
        """The shape less what it says of other pods, shared by gangs that differ only in selectors."""
        return self.without_terms or self


class Shapes:
    def __init__(self) -> None:
        self._known: WeakValueDictionary[bytes, Shape] = WeakValueDictionary()
        self.site_keys: list[str] = []
        """Pods that differ in one of these labels or annotations are unlike to a site's filter."""
        self.sharing: Sharing | None = None
        """The way of sharing cards that the configuration turns on."""
        self._filtered: WeakValueDictionary[tuple[Shape, Ask], Shape] = WeakValueDictionary()

    def of(self, pod: Pod) -> Shape:
        claims = _claims(pod)
        spec = replace(resized_spec(pod), node_name="", volumes=())
        if spec.active_deadline_seconds:
            spec = replace(spec, active_deadline_seconds=None)
        spec = with_label_keys(spec, pod.labels)
        shape = self._intern(pod, spec, claims)
        return self._with_filters(shape, filters_of(pod)) if shape.ask else shape

    def _with_filters(self, shape: Shape, filters: Filters) -> Shape:
        """Pods whose annotations allow different cards are unlike."""
        assert shape.ask
        ask = dataclasses.replace(shape.ask, filters=filters, served=shape.ask.sharing is self.sharing)
        if (filtered := self._filtered.get((shape, ask))) is None:
            plain = shape.without_terms and self._with_filters(shape.without_terms, filters)
            filtered = self._filtered[shape, ask] = dataclasses.replace(shape, ask=ask, without_terms=plain)
        return filtered

    def _intern(self, pod: Pod, spec: PodSpec, claims: tuple[ClaimUse, ...]) -> Shape:
        signature = msgspec.json.encode((pod.namespace, spec, claims))
        for key in self.site_keys:
            signature += msgspec.json.encode((key, pod.labels.get(key), pod.annotations.get(key)))
        if (shape := self._known.get(signature)) is None:
            if terms := terms_of(pod.namespace, spec):
                affinity = Affinity(spec.affinity.node_affinity)
                plain = self._intern(
                    pod, replace(spec, affinity=affinity, topology_spread_constraints=()), claims
                )
                shape = dataclasses.replace(plain, spec=spec, terms=terms, without_terms=plain)
            else:
                shape = _measure(pod.namespace, spec, claims)
                shape.annotations.update((k, v) for k, v in pod.annotations.items() if k in self.site_keys)
            self._known[signature] = shape
        return shape


def _claims(pod: Pod) -> tuple[ClaimUse, ...]:
    claims = []
    for volume in pod.spec.volumes:
        if volume.persistent_volume_claim:
            claims.append(ClaimUse(key_of(pod.namespace, volume.persistent_volume_claim.claim_name), None))
        elif volume.ephemeral:
            claims.append(ClaimUse(f"{pod.key}-{volume.name}", Owner(pod.key, pod.uid)))
    return tuple(claims)


def _measure(namespace: str, spec: PodSpec, claims: tuple[ClaimUse, ...]) -> Shape:
    problem, ask = None, None
    request, scored = Resources(), Resources()
    try:
        request, scored = pod_requests(spec), pod_requests(spec, _ASSUMED)
        ask = ask_of(spec, request)
    except ValueError as error:
        problem = f"The pod has an invalid request: {error}."
        ask = UNREADABLE if request.keys() & {VGPU_NUMBER, VGPU_MEMORY} else None
    for name, amount in request.items():
        if amount > LARGEST_REQUEST:
            request[name] = LARGEST_REQUEST
            problem = f"The pod's request for {name} is out of range."
    if len(request) > MOST_RESOURCES:
        problem = f"The pod requests {len(request):,} different resources, and the limit is {MOST_RESOURCES}."
        request = {name: n for name, n in request.items() if name in _KEPT}
    request["pods"] = 1
    assumed = {ASSUMED[name]: scored.get(name, 0) - request.get(name, 0) for name in ASSUMED}
    load = request | {name: amount for name, amount in assumed.items() if amount > 0 and not problem}
    best_effort, ports = len(request) == 1, tuple(host_ports(spec))
    return Shape(namespace, spec, request, load, best_effort, problem, claims, ports, None, ask=ask)
