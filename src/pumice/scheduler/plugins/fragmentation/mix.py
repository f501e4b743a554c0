"""The mix of recent pods, learned as they are placed."""

from typing import NamedTuple

_KINDS_KEPT = 512
_KINDS_WEIGHED = 256
_LONGEST_PAUSE = 64
_DRIFT = 0.05


class Gpus(NamedTuple):
    """What a pod asks of GPUs: `whole` ones, or a part of each of so many shared `cards`."""

    whole: int = 0
    cards: int = 0
    memory: int = 0
    percent: int = 0
    """Of a card's memory, in place of an amount."""
    cores: int = 0

    @property
    def wanted(self) -> bool:
        return bool(self.whole or self.cards)


class Demand(NamedTuple):
    cpu: int
    memory: int
    gpus: Gpus


class Mix:
    def __init__(self) -> None:
        self.shares: dict[Demand, float] = {}
        """Each demand's part of the pods, as of the last revision."""
        self._counts: dict[Demand, float] = {}
        self._pods = 0
        self._unreviewed = 0

    def add(self, demand: Demand) -> None:
        self._counts[demand] = self._counts.get(demand, 0) + 1
        self._pods += 1
        self._unreviewed += 1

    def revise(self, half_life: int) -> bool:
        """Whether `shares` changed. That ends all remembered scores, so it waits until the mix has moved."""
        if self._unreviewed < max(1, min(self._pods // 4, half_life // 4, _LONGEST_PAUSE)):
            return False
        commonest = sorted(self._counts.items(), key=lambda item: -item[1])[:_KINDS_KEPT]
        total = sum(count for _, count in commonest[:_KINDS_WEIGHED])
        shares = {demand: count / total for demand, count in commonest[:_KINDS_WEIGHED]}
        fading = 0.5 ** (self._unreviewed / half_life)
        self._counts = {demand: count * fading for demand, count in commonest}
        self._unreviewed = 0
        drift = sum(max(share - self.shares.get(demand, 0), 0) for demand, share in shares.items())
        if drift < _DRIFT:
            return False
        self.shares = shares
        return True
