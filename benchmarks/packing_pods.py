"""The nodes and pods of the packing experiment: Alibaba's trace, and generated mixes."""

import csv
import os
import random
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

CARD = 1000
"""A whole card, in the trace's thousandths."""
DEMAND = 1.3


class Machine(NamedTuple):
    cpu: int
    """In millicores."""
    memory: int
    """In MiB."""
    cards: int


class Request(NamedTuple):
    cpu: int
    memory: int
    cards: int
    share: int
    """Of each card."""

    @property
    def gpu(self) -> int:
        return self.cards * self.share


class Recipe(NamedTuple):
    odds: tuple[float, float, float, float]
    """Of a pod with no GPU, a part of one, one, and several."""
    cores_per_gpu: tuple[int, ...] = (4, 8, 12)

    def draw(self, rng: random.Random) -> Request:
        part, several = rng.choice((100, 200, 250, 300, 400, 500, 600, 700, 800)), rng.choice((2, 2, 4, 8))
        [(cards, share)] = rng.choices([(0, 0), (1, part), (1, CARD), (several, CARD)], self.odds)
        cpu = rng.choice(self.cores_per_gpu) * (cards * share or CARD)
        return Request(cpu, cpu * rng.choice((2, 4)), cards, share)


_MULTI, _SHARED, _CPU = Recipe((0, 1, 2, 7)), Recipe((0, 8, 1.5, 0.5)), Recipe((2, 3, 4, 1), (4, 8, 16, 24))
MIXES = {
    "multi-gpu": (_MULTI, _MULTI),
    "shared": (_SHARED, _SHARED),
    "cpu-heavy": (_CPU, _CPU),
    "shifting": (_SHARED, _MULTI),
}
"""The recipes before and after half the cluster has been asked for."""
_MACHINES = [(96, 384, 8), (128, 768, 8), (64, 256, 4), (32, 128, 4), (64, 256, 2)]


def generated(mix: str, seed: int, nodes: int = 120) -> tuple[list[Machine], list[Request]]:
    rng = random.Random(seed)
    kinds = [Machine(1000 * cores, 1024 * gib, cards) for cores, gib, cards in _MACHINES]
    machines = [kinds[number % len(kinds)] for number in range(nodes)]
    return machines, _top_up(machines, [], lambda asked: MIXES[mix][asked >= 0.5].draw(rng))


def trace(seed: int) -> tuple[list[Machine], list[Request]]:
    rng = random.Random(seed)
    machines = [Machine(*row) for row in _read("node_list_gpu_node", "gpu")]
    pods = [Request(*row) for row in _read("pod_list_default", "num_gpu", "gpu_milli")]
    return machines, _top_up(machines, rng.sample(pods, len(pods)), lambda _: rng.choice(pods))


def capacity(machines: list[Machine]) -> int:
    return CARD * sum(machine.cards for machine in machines)


def _read(name: str, *columns: str) -> list[list[int]]:
    if not (data := os.environ.get("PUMICE_TEST_DATA")):
        raise SystemExit("Set PUMICE_TEST_DATA to the directory that holds alibaba-gpu-2023.")
    with Path(data, "alibaba-gpu-2023", f"openb_{name}.csv").open() as file:
        return [
            [int(row[key]) for key in ("cpu_milli", "memory_mib", *columns)] for row in csv.DictReader(file)
        ]


def _top_up(machines: list[Machine], pods: list[Request], draw: Callable[[float], Request]) -> list[Request]:
    asked, total = sum(pod.gpu for pod in pods), capacity(machines)
    while asked + (pod := draw(asked / total)).gpu <= DEMAND * total:
        pods.append(pod)
        asked += pod.gpu
    return pods
