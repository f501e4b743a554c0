"""How much of a cluster's GPUs each policy allocates: `python -m benchmarks.packing`. See docs/packing.md."""

import argparse
import dataclasses
import itertools
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.driving import DEFAULT_QUEUE, load
from benchmarks.packing_pods import MIXES, capacity, generated, trace
from benchmarks.plot import Chart, draw
from benchmarks.workloads import number_of
from pumice.api import keys
from pumice.api.effects import Bind
from pumice.api.inputs import Seen
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.cards import ASSIGNED, REGISTER, VGPU_MEMORY, VGPU_NUMBER
from pumice.api.volcano.scheduling import PodGroup
from pumice.core import Options, build_core
from pumice.inputs.alibaba import CARD, Machine, Request
from pumice.local.nodes import simulated_node
from pumice.scheduler.config import Config, parse_config, preset
from pumice.scheduler.protocols import Arguments, Plugin
from pumice.scheduler.state.nodes import Rows, Scores
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.tiers import SWITCHES, PluginConfig

DEMANDS = range(80, 131)
"""Percentages of the cluster's GPUs."""
POLICIES = ("best-fit", "fragmentation", "gpu-cluster")
_SLOTS = 100
_CONFIG = """
actions: allocate
tiers:
  - plugins:
      - name: deviceshare
        arguments: {deviceshare.VGPUEnable: true, deviceshare.SchedulePolicy: binpack}
"""


class BestFit(Plugin):
    """The paper's baseline: the least CPU and GPU left, each as a part of the largest node's."""

    def score_fill(self, shape: Shape, rows: Rows) -> Scores:
        has, used = self.state.nodes.allocatable, self.state.nodes.used
        cpu, gpu = ((used[name][rows] - has[name][rows]) / has[name].max() for name in ("cpu", VGPU_MEMORY))
        scores: Scores = cpu + gpu
        return scores


class Ledger:
    """Books kept from the Bindings alone, so that the scheduler does not mark its own work."""

    def __init__(self, machines: list[Machine]) -> None:
        self._cpu, self._memory, cards = np.array(machines).T
        self._cards = CARD * (np.arange(cards.max()) < cards[:, None])

    def book(self, request: Request, bind: Bind) -> None:
        node = number_of(bind.node)
        entries = (bind.annotations or {}).get(ASSIGNED, "").split(":")[:-1]
        cards = list({number_of(entry.partition(",")[0]) for entry in entries})
        self._cpu[node] -= request.cpu
        self._memory[node] -= request.memory
        self._cards[node, cards] -= request.share
        if len(cards) != request.cards or min(self._cpu[node], self._memory[node], *self._cards[node]) < 0:
            raise SystemExit(f"{request} did not get what it asked for on {bind.node}.")

    def drop(self, request: Request) -> None:
        cards = (self._cards >= request.share).sum(axis=1)
        if ((self._cpu >= request.cpu) & (self._memory >= request.memory) & (cards >= request.cards)).any():
            raise SystemExit(f"{request} was not placed, though it fits.")


def run(policy: str, machines: list[Machine], requests: list[Request]) -> list[float]:
    """The percentage of the GPUs that is allocated as demand reaches each of `DEMANDS`."""
    core, scheduler = build_core(Options(_config(policy), components=("scheduler",)))
    assert scheduler
    load(core, [DEFAULT_QUEUE, *((Node.api, _node(*each)) for each in enumerate(machines))])
    ledger, allocated = Ledger(machines), []
    for number, request in enumerate(requests):
        group, pod = _objects(number, request)
        core.receive(Seen(PodGroup, group), 0)
        core.receive(Seen(Pod, pod), 0)
        # The core's other components only write statuses.
        if binds := [chain.steps[0] for chain in scheduler.step(0) if isinstance(chain.steps[0], Bind)]:
            ledger.book(request, *binds)
        else:
            ledger.drop(request)
            core.receive(Seen(Pod, pod, deleted=True), 0)
            core.receive(Seen(PodGroup, group, deleted=True), 0)
        allocated.append(request.gpu if binds else 0)
    percent = 100 / capacity(machines)
    asked = np.cumsum([request.gpu for request in requests]) * percent
    return list(np.interp(DEMANDS, asked, np.cumsum(allocated) * percent))


def _config(policy: str) -> Config:
    if policy == "gpu-cluster":
        return dataclasses.replace(preset(policy), actions=("allocate",))  # The experiment evicts nothing.
    if policy == "fragmentation":
        return parse_config(_CONFIG + "      - name: fragmentation")
    config, best_fit = parse_config(_CONFIG), PluginConfig(policy, BestFit, Arguments(), SWITCHES)
    return dataclasses.replace(config, tiers=(*config.tiers, (best_fit,)))


def _node(number: int, machine: Machine) -> Json:
    name = f"node-{number}"
    node = simulated_node(name, gpu=0, cpu=f"{machine.cpu}m", memory=f"{machine.memory}Mi", pods=1000)
    node["status"]["allocatable"][VGPU_NUMBER] = str(_SLOTS * machine.cards)
    cards = (f"GPU-{number}-{card},{_SLOTS},{CARD},NVIDIA,true,hami-core:" for card in range(machine.cards))
    node["metadata"]["annotations"] = {REGISTER: "".join(cards)}
    return node


def _objects(number: int, request: Request) -> tuple[PodGroup, Pod]:
    name = f"pod-{number}"
    amounts = {"cpu": f"{request.cpu}m", "memory": f"{request.memory}Mi"}
    if request.cards:
        amounts |= {VGPU_NUMBER: str(request.cards), VGPU_MEMORY: str(request.share)}
    metadata = {"name": name, "namespace": "default", "uid": name, "resourceVersion": str(number + 1)}
    group = {"metadata": metadata, "spec": {"minMember": 1, "queue": keys.DEFAULT_QUEUE}}
    containers = [{"name": "main", "image": "trainer", "resources": {"requests": amounts, "limits": amounts}}]
    pod = {
        "metadata": metadata | {"annotations": {keys.GROUP_NAME: name}},
        "spec": {"schedulerName": keys.DEFAULT_SCHEDULER, "containers": containers},
    }
    return msgspec.convert(group, PodGroup), msgspec.convert(pod, Pod)


def _measure(mix: str, policy: str, seed: int) -> list[float]:
    started = time.process_time()
    curve = run(policy, *(trace(seed) if mix == "trace" else generated(mix, seed)))
    spent = time.process_time() - started
    print(f"{mix}, {policy}, seed {seed}: {curve[-1]:.2f}% in {spent:.1f} s of CPU", flush=True)
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mixes", nargs="+", choices=["trace", *MIXES], default=["trace", *MIXES])
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=POLICIES[:2])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--best-fit-seeds", type=int, help="if it is to have fewer")
    parser.add_argument("--plot", type=Path, help="write the trace's curves to this SVG file")
    options, curves = parser.parse_args(), {}
    seeds = dict.fromkeys(POLICIES, options.seeds) | {"best-fit": options.best_fit_seeds or options.seeds}
    with ProcessPoolExecutor() as pool:
        pending = {
            (mix, policy): [pool.submit(_measure, mix, policy, seed + 1) for seed in range(seeds[policy])]
            for mix, policy in itertools.product(options.mixes, options.policies)
        }
        for (mix, policy), futures in pending.items():
            runs = np.array([future.result() for future in futures])
            ends = runs[:, -1]
            print(
                f"{mix}, {policy}: mean {ends.mean():.2f}%, {ends.min():.2f}% to {ends.max():.2f}%",
                flush=True,
            )
            if mix == "trace" and options.plot:
                curves[f"{policy} {ends.mean():.2f}%"] = list(zip(DEMANDS, runs.mean(axis=0), strict=True))
                chart = Chart(
                    "GPUs allocated", "GPUs asked for", DEMANDS[::10], range(80, 101, 5), curves, "%"
                )
                options.plot.write_text(draw([chart]))


if __name__ == "__main__":
    main()
