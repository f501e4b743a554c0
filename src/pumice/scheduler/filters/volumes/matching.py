"""VolumeBinding for claims that wait for their first consumer: which volume each would get, on each node."""

from dataclasses import dataclass, field

import numpy as np

from pumice.api.kubernetes.storage import PersistentVolume, PersistentVolumeClaim
from pumice.api.meta import Key
from pumice.scheduler.filters.volumes.supply import NONE, Positions, Supplies
from pumice.scheduler.reasons import Refusal, Stage
from pumice.scheduler.state.gangs import total_request
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_NO_ROOM = "node(s) did not have enough free storage"
_DECISIVE = 1e13
"""Above any sum of weighted scores."""


@dataclass(slots=True)
class Choice:
    """How a claim is to be bound. It stands while a task that was placed with it awaits its Binding."""

    node: str
    volume: str = ""
    """Empty if one is to be provisioned for `node`."""
    booking: tuple[Key, int] | None = None
    users: int = 0


@dataclass(slots=True)
class _Match:
    no_volume: Mask
    no_room: Mask
    volumes: dict[Key, Positions] = field(default_factory=dict)
    pools: dict[Key, Positions] = field(default_factory=dict)


class Matching:
    def __init__(self, state: State) -> None:
        self.choices: dict[Key, Choice] = {}
        self.claims_of: dict[Task, list[Key]] = {}
        """The claims that were unbound when the task was placed."""
        self.supplies = Supplies(state)
        self._state = state

    def filter(self, shape: Shape) -> list[Refusal]:
        if not (claims := self._waiting(shape)):
            return []
        match = self._match(claims)
        return [
            Refusal(_NO_VOLUME, match.no_volume, Stage.VOLUME_BINDING),
            Refusal(_NO_ROOM, match.no_room, Stage.VOLUME_BINDING),
        ]

    def room_for_sharers(self, task: Task) -> Scores | None:
        """A claim's first user may tie its siblings to its node, so it prefers one that holds them all."""
        nodes, users = self._state.nodes, self._state.storage.users
        tying = [c.key for c in self._waiting(task.shape) if not c.spans_nodes and c.key not in self.choices]
        sharers = {t: None for key in tying for t in users.get(key, ()) if t.gang is task.gang}
        if len(pending := [t for t in sharers if t.status is Status.PENDING]) < 2:
            return None
        request = total_request(pending).items()
        fits = [nodes.idle(name) >= amount for name, amount in request]
        return np.where(np.logical_and.reduce(fits), _DECISIVE, 0.0)

    def track(self, task: Task, sign: int) -> None:
        if sign < 0:
            for key in self.claims_of.pop(task, ()):
                self._use(key, -1)
        elif task.status in (Status.PLACED, Status.PIPELINED) and (claims := self._waiting(task.shape)):
            match = self._match(claims)
            self.claims_of[task] = [claim.key for claim in claims]
            for claim in claims:
                if claim.key not in self.choices:
                    self.choices[claim.key] = self._choose(claim, match, task.node)
                self._use(claim.key, 1)

    def reserved_for(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        """The volume whose claimRef names the claim. The volume controller will bind no other to it."""
        naming = self._state.storage.volumes_of_claim[claim.key].values()
        usable = (v for v in naming if v.names(claim) and v.same_form_as(claim) and v.size >= claim.size)
        return min(usable, key=lambda volume: volume.name, default=None)

    def _waiting(self, shape: Shape) -> list[PersistentVolumeClaim]:
        storage = self._state.storage
        claims = {use.key: claim for use in shape.claims if (claim := storage.claims.get(use.key))}
        return sorted(filter(storage.awaits_consumer, claims.values()), key=lambda claim: claim.size)

    def _match(self, claims: list[PersistentVolumeClaim]) -> _Match:
        nodes = self._state.nodes
        match = _Match(np.zeros(len(nodes), np.bool_), np.zeros(len(nodes), np.bool_))
        to_provision: list[tuple[PersistentVolumeClaim, Mask]] = []
        taken: dict[str, list[Positions]] = {}
        for claim in claims:
            supply, choice = self.supplies[claim.class_name], self.choices.get(claim.key)
            chosen = self._state.storage.volumes.get(choice.volume) if choice else None
            if volume := chosen or self.reserved_for(claim):
                match.no_volume |= ~self.supplies.reach(volume)
            elif choice:
                # Only the new volume will tell how far it reaches, so its users are checked again then.
                match.no_volume |= ~(supply.provisions if claim.spans_nodes else self._only(choice.node))
            elif claim.selected_node:
                match.no_volume |= ~self._only(claim.selected_node)
                to_provision.append((claim, nodes.present))
            else:
                earlier = taken.setdefault(claim.class_name, [])
                smallest = match.volumes[claim.key] = supply.smallest_volume(claim, earlier)
                earlier.append(smallest)
                to_provision.append((claim, smallest == NONE))
        for claim, where in to_provision:
            # A node is counted for the first claim that fails on it.
            supply, asked = self.supplies[claim.class_name], where & ~match.no_volume & ~match.no_room
            match.no_volume |= asked & ~supply.provisions
            if supply.tracks_capacity:
                pools = match.pools[claim.key] = supply.pool_with_room(claim)
                match.no_room |= asked & supply.provisions & (pools == NONE)
        return match

    def _choose(self, claim: PersistentVolumeClaim, match: _Match, row: int) -> Choice:
        supply, node = self.supplies[claim.class_name], self._state.nodes.names[row]
        if reserved := self.reserved_for(claim):
            return Choice(node, reserved.name)
        if claim.key in match.volumes and (position := match.volumes[claim.key][row]) != NONE:
            name = supply.volumes.keys[position]
            return Choice(node, name, (name, 1))
        if claim.key in match.pools and (position := match.pools[claim.key][row]) != NONE:
            return Choice(node, booking=(supply.pools.keys[position], claim.size))
        return Choice(node)

    def _use(self, key: Key, sign: int) -> None:
        choice = self.choices[key]
        was_used = choice.users > 0
        choice.users += sign
        if choice.booking and was_used != (choice.users > 0):
            self.supplies.book(choice.booking[0], sign * choice.booking[1])
        if not choice.users:
            del self.choices[key]

    def _only(self, name: str) -> Mask:
        return self._state.nodes.grouped("name", lambda node: node.name).among((name,))
