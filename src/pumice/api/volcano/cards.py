"""Shared GPU cards, in the resources and annotations of Volcano's two device plugins."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Container, Pod, PodSpec
from pumice.api.quantity import Resources, add, parse_quantity, parse_resources
from pumice.api.volcano.oversubscription import allocatable_of

VGPU_NUMBER = "volcano.sh/vgpu-number"
VGPU_MEMORY = "volcano.sh/vgpu-memory"
VGPU_PERCENTAGE = "volcano.sh/vgpu-memory-percentage"
VGPU_CORES = "volcano.sh/vgpu-cores"
GPU_MEMORY = "volcano.sh/gpu-memory"
GPU_NUMBER = "volcano.sh/gpu-number"
PER_CARD = (VGPU_MEMORY, VGPU_PERCENTAGE, VGPU_CORES)
"""A pod asks for these on each of its cards, and a node need not list them."""

REGISTER = "volcano.sh/node-vgpu-register"
UNHEALTHY = "volcano.sh/gpu-unhealthy-ids"
ASSIGNED = "volcano.sh/vgpu-ids-new"
GPU_INDEX = "volcano.sh/gpu-index"

WHOLE = 100
"""All of a card's cores, and all of its memory as a percentage."""
MOST_CARDS = 256
_LARGEST = 2**40
_VENDOR = "NVIDIA"
_BY_INDEX = "gpu-share"
"""The mode of cards that have an index and no UUID."""


class Sharing(StrEnum):
    """A way to share cards, as the argument that turns it on."""

    VGPU = "deviceshare.VGPUEnable"
    MEMORY = "deviceshare.GPUSharingEnable"
    NUMBER = "deviceshare.GPUNumberEnable"


class Card(NamedTuple):
    id: str
    slots: int
    memory: int
    type: str
    healthy: bool
    mode: str

    @property
    def usable(self) -> bool:
        return self.healthy and self.mode != "mig" and self.memory > 0


class Want(NamedTuple):
    """What one container wants on each of `number` different cards."""

    container: int
    number: int
    memory: int
    percentage: int
    """Of the card's memory. Either this or `memory` is 0."""
    cores: int


class Share(NamedTuple):
    """What one container has of one card."""

    container: int
    card: str
    memory: int
    cores: int


class Filters(NamedTuple):
    types: tuple[str, ...] = ()
    not_types: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    not_ids: tuple[str, ...] = ()
    mode: str = ""
    apart_in: str = ""
    """The PodGroup with whose other pods it shares no card."""

    def admit(self, card: Card, sharing: Sharing) -> bool:
        if sharing is not Sharing.VGPU:
            return card.mode == _BY_INDEX
        name = card.type.upper()
        return (
            _VENDOR in name
            and self.mode in ("", card.mode)
            and (not self.types or any(part in name for part in self.types))
            and not any(part in name for part in self.not_types)
            and (not self.ids or card.id in self.ids)
            and card.id not in self.not_ids
        )


ANY_CARD = Filters()


@dataclass(frozen=True, slots=True)
class Ask:
    """What a pod wants of shared cards."""

    sharing: Sharing
    wants: tuple[Want, ...]
    filters: Filters = ANY_CARD
    served: bool = False
    """Whether the configuration has its way of sharing turned on."""


UNREADABLE = Ask(Sharing.VGPU, (Want(0, 1, 0, WHOLE, 0),))
"""For an invalid request: another scheduler may have bound the pod, and its cards must be booked."""


def ask_of(spec: PodSpec, request: Resources) -> Ask | None:
    """Makes `request` count the shares of all the pod's cards. Raises ValueError if no card could serve."""
    if not request.keys().isdisjoint((VGPU_NUMBER, *PER_CARD)):
        return _vgpu_ask(spec, request)
    if memory := request.get(GPU_MEMORY):
        return Ask(Sharing.MEMORY, (Want(0, 1, min(memory, _LARGEST + 1), 0, 0),))
    if number := request.get(GPU_NUMBER):
        return Ask(Sharing.NUMBER, (Want(0, min(number, MOST_CARDS + 1), 0, WHOLE, WHOLE),))
    return None


def _vgpu_ask(spec: PodSpec, request: Resources) -> Ask | None:
    if GPU_MEMORY in request or GPU_NUMBER in request:
        raise ValueError("it mixes vGPU and gpu-share resources")
    if any(_want(0, container) for container in spec.init_containers):
        raise ValueError("the vGPU device plugin cannot serve an init container")
    wants = tuple(filter(None, (_want(*each) for each in enumerate(spec.containers))))
    shares: Resources = {}
    for want in wants:
        add(shares, dict(zip(PER_CARD, (want.memory, want.percentage, want.cores), strict=True)), want.number)
    # The kubelet counts what is written, even memory that a percentage overrides.
    request |= {name: max(amount, request.get(name, 0)) for name, amount in shares.items()}
    return Ask(Sharing.VGPU, wants) if wants else None


def _want(index: int, container: Container) -> Want | None:
    asked = parse_resources({**container.resources.requests, **container.resources.limits})
    memory, percentage, cores = (asked.get(name, 0) for name in PER_CARD)
    if not (number := asked.get(VGPU_NUMBER, int(memory > 0))):
        if VGPU_NUMBER not in asked and (percentage or cores):
            raise ValueError(f'container "{container.name}" asks for a share of a card without {VGPU_NUMBER}')
        return None
    limits = {VGPU_NUMBER: MOST_CARDS, VGPU_MEMORY: _LARGEST, VGPU_PERCENTAGE: WHOLE, VGPU_CORES: WHOLE}
    for name, most in limits.items():
        if asked.get(name, 0) > most:
            raise ValueError(f"{name} is at most {most}")
    if percentage or not memory:
        return Want(index, number, 0, percentage or WHOLE, cores)
    return Want(index, number, memory, 0, cores)


def filters_of(pod: Pod) -> Filters:
    notes = pod.annotations
    types = _listed(notes.get("nvidia.com/use-gputype", "").upper())
    apart = notes.get("volcano.sh/vgpu-podgroup-policy", "").strip() == "spread"
    return Filters(
        types,
        () if types else _listed(notes.get("nvidia.com/nouse-gputype", "").upper()),
        _listed(notes.get("volcano.sh/vgpu-use-gpuuuid", "")),
        _listed(notes.get("volcano.sh/vgpu-nouse-gpuuuid", "")),
        notes.get("volcano.sh/vgpu-mode", "").strip(),
        notes.get(keys.GROUP_NAME, "") if apart else "",
    )


def cards_of(node: Node) -> tuple[Card, ...]:
    """An entry that cannot be read is no card."""
    if register := node.annotations.get(REGISTER):
        return _registered(register)
    capacity = node.status.capacity
    if not capacity.gpu_number:
        return ()
    try:
        number, memory = parse_quantity(capacity.gpu_number), parse_quantity(capacity.gpu_memory)
    except ValueError:
        return ()
    if not 0 < number <= MOST_CARDS:
        return ()
    each, bad = min(max(memory // number, 1), _LARGEST), _listed(node.annotations.get(UNHEALTHY, ""))
    return tuple(Card(str(n), _LARGEST, each, "", str(n) not in bad, _BY_INDEX) for n in range(number))


@lru_cache(maxsize=16)
def _registered(register: str) -> tuple[Card, ...]:
    cards: dict[str, Card] = {}
    for entry in register.split(":")[:MOST_CARDS]:
        match [field.strip() for field in entry.split(",")]:
            case [uuid, slots, memory, name, health, *rest] if uuid and ";" not in uuid:
                healthy, mode = health.lower() in ("true", "t", "1"), "".join(rest[:1]) or "hami-core"
                cards[uuid] = Card(uuid, _count(slots), _count(memory), name, healthy, mode)
    return tuple(cards.values())


def offer_of(node: Node) -> Resources:
    """What is allocatable or oversubscribed, and what vGPU cards add up to wherever those are silent."""
    offer = allocatable_of(node)
    if REGISTER not in node.annotations:
        return offer
    cards = cards_of(node)
    whole = WHOLE * len(cards)
    return {
        VGPU_MEMORY: sum(card.memory for card in cards),
        VGPU_PERCENTAGE: whole,
        VGPU_CORES: whole,
    } | offer


def shares_of(pod: Pod, ask: Ask) -> tuple[Share, ...]:
    """What a bound pod's annotations say that it has."""
    if ask.sharing is not Sharing.VGPU:
        want = ask.wants[0]
        return tuple(
            Share(0, n, want.memory, want.cores) for n in _listed(pod.annotations.get(GPU_INDEX, ""))
        )
    return tuple(
        Share(container, fields[0], _count(fields[2]), _count(fields[3]))
        for container, entries in enumerate(pod.annotations.get(ASSIGNED, "").split(";"))
        for entry in entries.split(":")
        if len(fields := entry.split(",")) >= 4
    )


def assignment(sharing: Sharing, shares: tuple[Share, ...], node: str, now: float) -> Mapping[str, str]:
    """The annotations by which the device plugin finds the pod and its cards."""
    if sharing is not Sharing.VGPU:
        indexes = ",".join(share.card for share in shares)
        return {GPU_INDEX: indexes, "volcano.sh/predicate-time": str(int(now * 1e9))}
    # The plugin finds a container by its position, so one without cards keeps an empty place.
    containers = [""] * (shares[-1].container + 1)
    for share in shares:
        containers[share.container] += f"{share.card},{_VENDOR},{share.memory},{share.cores}:"
    return {
        ASSIGNED: ";".join(containers),
        "volcano.sh/devices-to-allocate": ";".join(containers),
        "volcano.sh/vgpu-node": node,
        "volcano.sh/vgpu-time": str(int(now)),
        "volcano.sh/bind-time": str(int(now)),
        "volcano.sh/bind-phase": "allocating",
    }


def _listed(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _count(text: str) -> int:
    return min(int(text), _LARGEST) if text.isdecimal() and len(text) < 20 else 0
