"""The nodes and pods of the packing experiment: Alibaba's trace, and generated mixes."""

import os
import random
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pumice.inputs.alibaba import CARD, NODE_COLUMNS, Machine, Request, machine_of, request_of
from pumice.inputs.tables import Row, find_table

DEMAND = 1.3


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
    machines = [machine_of(row) for row in _rows("node_list_gpu_node")]
    pods = [request_of(row) for row in _rows("pod_list_default")]
    return machines, _top_up(machines, rng.sample(pods, len(pods)), lambda _: rng.choice(pods))


def capacity(machines: list[Machine]) -> int:
    return CARD * sum(machine.cards for machine in machines)


def _rows(name: str) -> list[Row]:
    if not (data := os.environ.get("PUMICE_TEST_DATA")):
        raise SystemExit("Set PUMICE_TEST_DATA to the directory that holds alibaba-gpu-2023.")
    path = Path(data, "alibaba-gpu-2023", f"openb_{name}.csv")
    if not (table := find_table(path.read_text(), str(path), NODE_COLUMNS)):
        raise SystemExit(f"{path} is not one of the trace's lists.")
    return list(table.rows())


def _top_up(machines: list[Machine], pods: list[Request], draw: Callable[[float], Request]) -> list[Request]:
    asked, total = sum(pod.gpu for pod in pods), capacity(machines)
    while asked + (pod := draw(asked / total)).gpu <= DEMAND * total:
        pods.append(pod)
        asked += pod.gpu
    return pods
