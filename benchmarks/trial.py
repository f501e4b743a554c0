"""One contender on one workload, on a control plane of its own."""

import asyncio
import json
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import uvloop

from benchmarks.audit import AuditLog
from benchmarks.contenders import Contender
from benchmarks.usage import cpu_seconds, peak_megabytes
from benchmarks.workloads import GPUS_PER_NODE, Objects, Workload
from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.kube.client import connect
from pumice.live.install import install
from pumice.local.control_plane import ControlPlane

_LONGEST_SILENCE = 30.0
_SETTLE = 2.0
_START_UP = 5.0


@dataclass(frozen=True)
class Figures:
    rate: float
    """Pods a second, from the first bind to the last."""
    last_bind: float
    """Seconds from the start of the process or the first submission, like `last_event`."""
    last_event: float
    events: int
    """How many pods have a `Scheduled` event."""
    megabytes: float
    cpu_seconds: float


def run_trial(workload: Workload, contender: Contender) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        audit = AuditLog(Path(folder))
        with ControlPlane(apiserver_flags=audit.apiserver_flags) as plane:
            uvloop.run(_prepare(plane, workload, contender))
            time.sleep(_SETTLE)
            program, *arguments = contender.command(plane, workload)
            started = time.time()
            process, _ = plane.processes.start(Path(program), *arguments)
            if workload.needs_controllers:
                time.sleep(_START_UP)
                started = time.time()
                uvloop.run(_create(plane, workload.submitted()))
            _follow(plane, audit, workload.pods)
            events = uvloop.run(_check(plane, workload))
            return Figures(
                rate=(len(audit.binds) - 1) / (max(audit.binds) - min(audit.binds)),
                last_bind=max(audit.binds) - started,
                last_event=max(audit.events, default=started) - started,
                events=events,
                megabytes=peak_megabytes(process.pid),
                cpu_seconds=cpu_seconds(process.pid),
            )


async def _prepare(plane: ControlPlane, workload: Workload, contender: Contender) -> None:
    async with connect(plane.kubeconfig) as client:
        await install(client)
    await _create(plane, workload.cluster())
    await _create(plane, workload.waiting(contender.scheduler_name, contender.serves_volcano))


async def _create(plane: ControlPlane, objects: Objects) -> None:
    async with connect(plane.kubeconfig) as client:

        async def create() -> None:
            for api, body in objects:
                await client.create(api, body)

        await asyncio.gather(*(create() for _ in range(16)))


def _follow(plane: ControlPlane, audit: AuditLog, pods: int) -> None:
    """Until nothing is written any more."""
    since = time.time()
    while True:
        time.sleep(0.5)
        plane.processes.check()
        audit.catch_up()
        silence = time.time() - max([since, *audit.binds[-1:], *audit.events[-1:]])
        if silence > (_SETTLE if len(audit.binds) >= pods else _LONGEST_SILENCE):
            return


async def _check(plane: ControlPlane, workload: Workload) -> int:
    """Stop unless the placement is valid, and count the `Scheduled` events."""
    async with connect(plane.kubeconfig) as client:
        pods = (await client.list(Pod)).objects
        events = await client.send(
            "GET", "/api/v1/events?fieldSelector=reason=Scheduled,involvedObject.kind=Pod"
        )
    on_node = Counter(pod.spec.node_name for pod in pods)
    if len(pods) != workload.pods or on_node[""]:
        raise SystemExit(f"Only {len(pods) - on_node['']} of {workload.pods} pods were bound.")
    if max(on_node.values()) > GPUS_PER_NODE:
        raise SystemExit(f"Node {on_node.most_common(1)[0][0]} is overbooked.")
    gangs = defaultdict(list)
    for pod in pods:
        gangs[pod.annotations[keys.GROUP_NAME]].append(pod.spec.node_name)
    for gang, nodes in gangs.items():
        if not workload.allows(nodes):
            raise SystemExit(f"Gang {gang} may not be on {nodes}.")
    return len(json.loads(events)["items"])
