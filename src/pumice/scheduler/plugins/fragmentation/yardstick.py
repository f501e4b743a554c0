"""Measures how many of a node's free GPUs a mix of pods could use."""

from collections.abc import Mapping

import numpy as np

from pumice.scheduler.plugins.fragmentation.gaps import CARDS, CORES, CPU, FREE, MEMORY, OPEN, SIZE, WHOLE
from pumice.scheduler.plugins.fragmentation.mix import Demand, Gpus
from pumice.scheduler.state.nodes import Amounts, Mask, Scores

_BEYOND_ANY_CARD = 2**62
_FULLER_FIRST = 0.01
"""For each free GPU of a node. Where the mix sees little difference, large gaps are kept for new sizes."""


class Yardstick:
    """A pod of the mix that fits a gap can use all its free whole GPUs, or all the cards that it fits on.

    Half of that counts only as far as the gap's CPU and memory would feed it, at the mix's ratio to GPUs.
    """

    def __init__(self, shares: Mapping[Demand, float], card_size: float) -> None:
        demands = [demand for demand in shares if demand.gpus.wanted]
        column = {gpus: index for index, gpus in enumerate(dict.fromkeys(demand.gpus for demand in demands))}
        asks = np.array(list(column), np.int64).reshape(-1, len(Gpus._fields)).T
        whole, cards, memory, self._percent, self._cores = asks
        self._is_whole = whole > 0
        self._memory = np.where(self._is_whole, _BEYOND_ANY_CARD, memory)
        self._by_percent, self._by_cores = bool(self._percent.any()), bool(self._cores.any())
        self._count = np.where(self._is_whole, whole, cards)
        self._cpu = np.array([demand.cpu for demand in demands], np.int64)
        self._host_memory = np.array([demand.memory for demand in demands], np.int64)
        self._weights = np.zeros((len(demands), len(column)))
        total = sum(shares[demand] for demand in demands)
        for index, demand in enumerate(demands):
            self._weights[index, column[demand.gpus]] = shares[demand] / total
        gpus = sum(share * _size(demand.gpus, card_size) for demand, share in shares.items())
        self._gpus_per_cpu = gpus / max(sum(share * demand.cpu for demand, share in shares.items()), 1e-9)
        self._gpus_per_byte = gpus / max(sum(share * demand.memory for demand, share in shares.items()), 1e-9)

    def gains(self, gaps: Amounts, demand: Demand) -> Scores:
        """For each gap, the change in usable GPUs if the pod took the best of it. Higher strands less."""
        cards = _cards(gaps)
        fitting, room = self._by_card(cards)
        before = self._usable(gaps, fitting.sum(1, keepdims=True), room.sum(1, keepdims=True))[:, 0]
        left = _less_host(gaps, demand)
        if demand.gpus.cards == 1 and cards.size:
            after = self._by_choice(left, demand.gpus, fitting, room).max(1)
        else:
            if demand.gpus.cards and cards.size:
                order = np.argsort(-self._by_choice(left, demand.gpus, fitting, room), axis=1, kind="stable")
                chosen = (order.argsort(1) < demand.gpus.cards)[..., None]
                fitting, room = self._by_card(np.where(chosen, _less_card(cards, demand.gpus), cards))
            after = self._usable(left, fitting.sum(1, keepdims=True), room.sum(1, keepdims=True))[:, 0]
        gains: Scores = after - before - _FULLER_FIRST * (gaps[:, WHOLE] + _free(cards).sum(1))
        return gains

    def card_gains(self, gap: Amounts, demand: Demand) -> Scores:
        """For each card of one gap, the GPUs that stay usable if the pod takes its part of that card."""
        cards, gpus = _cards(gap), demand.gpus
        choices = {
            tuple(card)
            for card in cards[0].tolist()
            if card[FREE] >= gpus.memory + card[SIZE] * gpus.percent // 100
        }
        if len(choices) < 2:
            return np.zeros(cards.shape[1])
        gains: Scores = self._by_choice(_less_host(gap, demand), gpus, *self._by_card(cards))[0]
        return gains

    def _by_choice(self, left: Amounts, gpus: Gpus, fitting: Mask, room: Scores) -> Scores:
        cards = _cards(left)
        taken = _less_card(cards, gpus)
        fitting_after, room_after = self._by_card(taken)
        usable = self._usable(
            left,
            fitting.sum(1, keepdims=True) - fitting + fitting_after,
            room.sum(1, keepdims=True) - room + room_after,
        )
        fits = (taken[..., FREE] >= 0) & (taken[..., CORES] >= 0) & (cards[..., OPEN] > 0)
        # Not minus infinity: whether a pod may go on a node is for the filters to say.
        return np.where(fits, usable - _FULLER_FIRST / 10 * _free(cards), -1.0)

    def _by_card(self, cards: Amounts) -> tuple[Mask, Scores]:
        """By gap, card and ask: whether the ask fits, and the part of the card that is then usable."""
        memory = self._memory
        if self._by_percent:
            memory = np.maximum(memory + cards[..., SIZE, None] * self._percent // 100, 1)
        fitting = (cards[..., FREE] * cards[..., OPEN])[..., None] >= memory
        if self._by_cores:
            fitting &= cards[..., CORES, None] >= self._cores
        return fitting, fitting * _free(cards)[..., None]

    def _usable(self, gaps: Amounts, fitting: Amounts, room: Scores) -> Scores:
        """By gap and choice of card. `fitting` and `room` are sums over the cards, for each ask."""
        cpu, memory = gaps[:, CPU, None], gaps[:, MEMORY, None]
        weights = ((cpu >= self._cpu) & (memory >= self._host_memory)) @ self._weights
        whole = gaps[:, WHOLE, None, None] * self._is_whole
        room = (room + whole) * (fitting + whole >= self._count)
        fed = np.minimum(cpu * self._gpus_per_cpu, memory * self._gpus_per_byte)[..., None]
        usable: Scores = ((room + np.minimum(room, fed)) @ weights[..., None])[..., 0] / 2
        return usable


def _size(gpus: Gpus, card_size: float) -> float:
    return gpus.whole + gpus.cards * min(
        max(gpus.memory / card_size + gpus.percent / 100, gpus.cores / 100), 1
    )


def _cards(gaps: Amounts) -> Amounts:
    columns = gaps[:, CARDS]
    return columns.reshape(len(gaps), columns.shape[1] // 4, 4)


def _free(cards: Amounts) -> Scores:
    free: Scores = cards[..., FREE] / np.maximum(cards[..., SIZE], 1)
    return free


def _less_host(gaps: Amounts, demand: Demand) -> Amounts:
    left = gaps.copy()
    left[:, : CARDS.start] -= demand.cpu, demand.memory, demand.gpus.whole
    return np.maximum(left, 0, out=left)


def _less_card(cards: Amounts, gpus: Gpus) -> Amounts:
    left = cards.copy()
    left[..., FREE] -= gpus.memory + cards[..., SIZE] * gpus.percent // 100
    left[..., CORES] -= gpus.cores
    return left
