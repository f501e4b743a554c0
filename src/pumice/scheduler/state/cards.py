"""Shared GPU cards as columns, shaped [node row, card], and which of them each task has."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pumice.api.kubernetes.node import Node
from pumice.api.volcano.cards import WHOLE, Ask, Card, Filters, Share, Sharing, Want, cards_of, shares_of
from pumice.scheduler.state.nodes import Amounts, Mask, Nodes, Rows, Scores
from pumice.scheduler.state.rooms import StandIn
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import OCCUPYING, PROMISED, UNBOUND, Seat, Status, Task

MEMORY, CORES, SLOTS = range(3)
_FILTERS_KEPT = 256


class Pick(NamedTuple):
    """The cards that one container would get, on each of some nodes."""

    want: Want
    cards: Mask
    memory: Amounts
    """What it would take of each card."""
    used: Amounts
    """Memory, cores and slots, as they were before it."""


class Cards:
    def __init__(self, nodes: Nodes) -> None:
        self.on: dict[int, tuple[Card, ...]] = {}
        """By row, in the order of the columns."""
        self.policy = ""
        """`binpack`, `spread`, or nothing for the first card that fits."""
        self.rankers: Sequence[Callable[[Task, int], Scores]] = ()
        """These overrule the policy."""
        self.node_lock = False
        self._nodes = nodes
        self._seats: dict[Task, Seat] = {}
        self._size: Amounts = np.zeros((3, 0, 1), np.int64)
        self._used: Amounts = self._size.copy()
        self._coming: Amounts = self._size.copy()
        """What terminating pods will free, less what is promised to waiting ones."""
        self._admitted: dict[tuple[Sharing, Filters], Mask] = {}

    @property
    def memory(self) -> Amounts:
        """0 where there is no healthy card."""
        return self._plane(MEMORY, used=False)

    @property
    def slots(self) -> Amounts:
        return self._plane(SLOTS, used=False)

    @property
    def used_memory(self) -> Amounts:
        return self._plane(MEMORY, used=True)

    @property
    def used_cores(self) -> Amounts:
        """Of 100."""
        return self._plane(CORES, used=True)

    @property
    def used_slots(self) -> Amounts:
        return self._plane(SLOTS, used=True)

    def ask(self, shape: Shape) -> Ask | None:
        """`wants` has the number, memory or percentage, and cores of each container that asks for cards."""
        return shape.ask

    def put(self, row: int, node: Node | None) -> None:
        cards = cards_of(node) if node else ()
        if cards == self.on.get(row, ()):
            return
        self._grow(len(cards))
        self.on[row] = cards
        self._size[:, row] = self._used[:, row] = self._coming[:, row] = 0
        for column, card in enumerate(cards):
            if card.usable:
                self._size[:, row, column] = card.memory, WHOLE, card.slots
        for task in self._nodes.tasks[row]:
            if seat := self._seats.get(task):
                self._book(seat, 1)
        self._admitted.clear()
        self._nodes.touch(row)

    def count(self, task: Task, ask: Ask, sign: int) -> None:
        """The task has come to its node, or is about to leave it."""
        if sign > 0:
            task.seat = self._seats[task] = Seat(task.node, task.status, self._shares(task, ask))
        self._book(self._seats[task] if sign > 0 else self._seats.pop(task), sign)

    def misbooked(self, task: Task) -> bool:
        """Whether a bound pod's annotations name other cards than the books do."""
        seat, ask = self._seats.get(task), task.shape.ask
        return bool(seat and ask and task.pod.spec.node_name and seat.shares != shares_of(task.pod, ask))

    def intact(self, task: Task) -> bool:
        """Whether the cards that were chosen for a task are still there, healthy and not overbooked."""
        seat = self._seats[task]
        columns = [column for column, _ in self._columns(seat)]
        within = (self._used[:, seat.row, columns] <= self._size[:, seat.row, columns]).all()
        return 0 < len(columns) == len(seat.shares) and bool(within)

    def overbooked(self, task: Task) -> bool:
        """Whether a healthy card of the task's is asked for more than it has."""
        if not (seat := self._seats.get(task)):
            return False
        columns = [column for column, _ in self._columns(seat)]
        size = self._size[:, seat.row, columns]
        return bool(((self._used[:, seat.row, columns] > size) & (size > 0)).any())

    def admitted(self, ask: Ask) -> Mask:
        """The usable cards that the pod's annotations allow."""
        self._grow()
        key = ask.sharing, ask.filters._replace(apart_in="")
        if (mask := self._admitted.get(key)) is None:
            if len(self._admitted) >= _FILTERS_KEPT:
                self._admitted.clear()
            mask = self._admitted[key] = self.memory > 0
            for row, cards in self.on.items():
                mask[row, : len(cards)] &= np.array([ask.filters.admit(c, ask.sharing) for c in cards], bool)
        return mask

    def large_enough(self, ask: Ask) -> Mask:
        """The nodes that have the cards for each container, were those idle."""
        admitted, memory = self.admitted(ask), self.memory
        each = [(admitted & (memory >= want.memory)).sum(axis=1) >= want.number for want in ask.wants]
        enough: Mask = np.logical_and.reduce(each)
        return enough

    def picks(self, task: Task, ask: Ask, rows: Rows, soon: bool, rank: Scores | None = None) -> list[Pick]:
        """Containers choose in turn. `soon` counts the cards of terminating pods as free."""
        allowed = self._allowed(task, ask, soon)[rows]
        size, coming, picks = self._size[:, rows], self._coming[:, rows], []
        used = self._used[:, rows] - (coming if soon else np.minimum(coming, 0))
        for want in ask.wants:
            memory = size[MEMORY] * want.percentage // WHOLE + want.memory
            fits = allowed & (used[MEMORY] + memory <= size[MEMORY]) & (used[SLOTS] < size[SLOTS])
            # Whoever has all the cores has the card alone.
            fits &= used[SLOTS] == 0 if want.cores == WHOLE else used[CORES] + max(want.cores, 1) <= WHOLE
            order = np.lexsort((self._by_policy(used), *([] if rank is None else [-rank[None]]), ~fits))
            cards = fits & (order.argsort(axis=1) < want.number)
            picks.append(Pick(want, cards, memory, used))
            if want is not ask.wants[-1]:
                used = used + np.stack([cards * memory, cards * want.cores, cards])
        return picks

    def _by_policy(self, used: Amounts) -> Amounts:
        key: Amounts = -used[MEMORY] if self.policy == "binpack" else used[SLOTS] * (self.policy == "spread")
        return key

    def _allowed(self, task: Task, ask: Ask, soon: bool) -> Mask:
        allowed = self.admitted(ask)
        if ask.filters.apart_in and task.gang:
            allowed = allowed.copy()
            for member in task.gang.having(*OCCUPYING, Status.PIPELINED):
                if (seat := self._seats.get(member)) and not (soon and member.status is Status.RELEASING):
                    for column, _ in self._columns(seat):
                        allowed[seat.row, column] = False
        return allowed

    def _shares(self, task: Task, ask: Ask) -> tuple[Share, ...]:
        if isinstance(task.pod, StandIn):
            return ()
        if task.pod.spec.node_name == self._nodes.names[task.node]:
            return shares_of(task.pod, ask)
        seat = task.seat
        if seat and seat.row == task.node and (task.status is seat.status or task.status not in UNBOUND):
            return seat.shares
        return self._choose(task, ask)

    def _choose(self, task: Task, ask: Ask) -> tuple[Share, ...]:
        row, soon = task.node, task.status in PROMISED
        rows, cards = slice(row, row + 1), self.on.get(row, ())
        # The node was found by the policy's order, which may be the only one that suits every container.
        for rank in [*(ranker(task, row) for ranker in self.rankers[:1]), None]:
            if fit(picks := self.picks(task, ask, rows, soon, rank)).all():
                return tuple(
                    Share(pick.want.container, cards[n].id, int(pick.memory[0, n]), pick.want.cores)
                    for pick in picks
                    for n in np.flatnonzero(pick.cards)
                )
        return self._hold(ask, row) if soon else ()

    def _hold(self, ask: Ask, row: int) -> tuple[Share, ...]:
        """A hold may be on a node that is still full. It keeps the cards that have most free."""
        size = self._size[MEMORY, row]
        free, shares = size - self._used[MEMORY, row] + self._coming[MEMORY, row], []
        for want in ask.wants:
            suitable = np.flatnonzero(self.admitted(ask)[row] & (size >= want.memory))
            for n in suitable[np.argsort(-free[suitable], kind="stable")[: want.number]]:
                memory = int(size[n]) * want.percentage // WHOLE + want.memory
                shares.append(Share(want.container, self.on[row][n].id, memory, want.cores))
                free[n] -= memory
        return tuple(shares)

    def _book(self, seat: Seat, sign: int) -> None:
        coming = (seat.status is Status.RELEASING) - (seat.status in PROMISED)
        for column, share in self._columns(seat):
            # A card that gpu-share gave out whole has no amount in the annotation.
            whole = share.cores == WHOLE and not share.memory
            memory = self.on[seat.row][column].memory if whole else share.memory
            amounts = np.array((memory, share.cores, 1)) * sign
            if seat.status in OCCUPYING:
                self._used[:, seat.row, column] += amounts
            if coming:
                self._coming[:, seat.row, column] += amounts * coming

    def _columns(self, seat: Seat) -> Iterator[tuple[int, Share]]:
        for column, card in enumerate(self.on.get(seat.row, ())):
            yield from ((column, share) for share in seat.shares if share.card == card.id)

    def _plane(self, index: int, used: bool) -> Amounts:
        self._grow()
        return (self._used if used else self._size)[index, :, :]

    def _grow(self, cards: int = 0) -> None:
        _, rows, width = self._size.shape
        if rows < len(self._nodes) or width < cards:
            extra = (0, 0), (0, len(self._nodes) - rows), (0, max(cards - width, 0))
            self._size, self._used, self._coming = (
                np.pad(planes, extra) for planes in (self._size, self._used, self._coming)
            )
            self._admitted.clear()


def fit(picks: Sequence[Pick]) -> Mask:
    """The nodes on which every container has got its cards."""
    fits: Mask = np.logical_and.reduce([pick.cards.sum(axis=1) == pick.want.number for pick in picks])
    return fits
