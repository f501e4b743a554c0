"""Foresees what a kubelet's topology manager will do with a pod."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from pumice.api.volcano.numa import BEST_EFFORT, SINGLE_NUMA_NODE

Counts = tuple[int, ...]
"""CPUs, for each NUMA node."""


class Layout(NamedTuple):
    """Equal for nodes that would treat every pod alike."""

    policy: str = ""
    """Empty if the kubelet aligns nothing, or has not been reported on."""
    sizes: Counts = ()
    usable: Counts = ()
    """Less what the system keeps."""
    free: Counts = ()

    def span(self, pinned: Sequence[int]) -> int | None:
        """How many NUMA nodes the pod's containers would have CPUs on. None if it would be turned away."""
        free = self.free
        for cpus in pinned:
            if (width := _width(free, cpus)) is None:
                return None
            allowed = 1 if self.policy == SINGLE_NUMA_NODE else _width(self.sizes, cpus)
            if self.policy != BEST_EFFORT and width != allowed:
                return None
            free = take(self.sizes, free, cpus)
        return sum(after != before for after, before in zip(free, self.free, strict=True))


@lru_cache(4096)
def take(sizes: Counts, free: Counts, cpus: int) -> Counts:
    """What is left once a container has its CPUs: whole NUMA nodes first, then from the fullest."""
    left = list(free)
    for numa in sorted(
        _lowest_set(free, cpus), key=lambda numa: (free[numa] != sizes[numa], free[numa], numa)
    ):
        taken = min(cpus, left[numa])
        left[numa] -= taken
        cpus -= taken
    return tuple(left)


def _width(counts: Counts, cpus: int) -> int | None:
    """The fewest NUMA nodes that have so many between them."""
    totals = accumulate(sorted(counts, reverse=True))
    return next((width for width, total in enumerate(totals, 1) if total >= cpus), None)


def _lowest_set(free: Counts, cpus: int) -> Sequence[int]:
    """Of the narrowest sets that suffice, the kubelet takes the one with the lowest bit mask."""
    if (width := _width(free, cpus)) is None:
        return range(len(free))
    chosen = []
    for still in range(width, 0, -1):
        highest = next(n for n in range(len(free)) if sum(sorted(free[: n + 1])[-still:]) >= cpus)
        chosen.append(highest)
        free, cpus = free[:highest], cpus - free[highest]
    return chosen
