"""One contender on one workload, on a control plane of its own."""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvloop

from benchmarks.audit import AuditLog
from benchmarks.contenders import Contender
from benchmarks.parallel import in_parallel
from benchmarks.usage import cpu_seconds, peak_megabytes
from benchmarks.workloads import GPUS_PER_NODE, Objects, Workload
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.scheduling import PodGroup
from pumice.kube.client import connect
from pumice.local.control_plane import ControlPlane

_LONGEST_SILENCE = 180.0
_SETTLE = 2.0
_LAST_CALL = 8.0
_START_UP = 5.0


@dataclass(frozen=True)
class Figures:
    binds: list[float]
    """When each pod was bound, in seconds from the start of the process or from the first submission."""
    last_event: float
    events: int
    """How many pods have a `Scheduled` event."""
    megabytes: float
    cpu_seconds: float
    """Until the last bind, like `server_cpu_seconds`, which is for the API server and etcd."""
    server_cpu_seconds: float

    @property
    def last_bind(self) -> float:
        return self.binds[-1]

    @property
    def rate(self) -> float:
        """Pods a second, from the first bind to the last."""
        return (len(self.binds) - 1) / (self.binds[-1] - self.binds[0])


@contextmanager
def prepared_plane(workload: Workload, contender: Contender) -> Iterator[tuple[ControlPlane, AuditLog]]:
    """A fresh control plane with the contender's CRDs and the workload's nodes."""
    with tempfile.TemporaryDirectory() as folder:
        audit = AuditLog(Path(folder))
        with ControlPlane(apiserver_flags=audit.apiserver_flags) as plane:
            uvloop.run(contender.install(plane))
            uvloop.run(create(plane, workload.cluster()))
            yield plane, audit


def run_trial(workload: Workload, contender: Contender) -> Figures:
    with prepared_plane(workload, contender) as (plane, audit):
        servers = plane.processes.pids
        uvloop.run(create(plane, workload.waiting(contender.scheduler_name, contender.serves_volcano)))
        programs = [helper.pid for helper in contender.start_helpers(plane)]
        time.sleep(_SETTLE)
        started = time.time()
        programs.append(contender.start(plane).pid)
        if workload.needs_controllers:
            time.sleep(_START_UP)
            started = time.time()
        servers_before = _cpu(servers)
        uvloop.run(create(plane, workload.submitted()))
        await_binds(plane, audit, workload.pods)
        own_cpu, server_cpu = _cpu(programs), _cpu(servers) - servers_before
        _await_events(audit, workload.pods if contender.decides else 0)
        events = uvloop.run(check(plane, workload))
        if contender.reports_all:
            uvloop.run(_check_reports(plane, workload, events))
        return Figures(
            binds=sorted(bind - started for bind in audit.binds),
            last_event=max(audit.events, default=started) - started,
            events=events,
            megabytes=sum(map(peak_megabytes, programs)),
            cpu_seconds=own_cpu,
            server_cpu_seconds=server_cpu,
        )


def _cpu(pids: list[int]) -> float:
    return sum(map(cpu_seconds, pids))


async def create(plane: ControlPlane, objects: Objects) -> None:
    async with connect(plane.kubeconfig) as client:
        await in_parallel(lambda each: client.create(*each), objects, workers=16)


def await_binds(plane: ControlPlane, audit: AuditLog, pods: int) -> None:
    since = time.time()
    while len(audit.binds) < pods:
        if time.time() - max([since, *audit.binds[-1:]]) > _LONGEST_SILENCE:
            raise SystemExit(f"Only {len(audit.binds)} of {pods} pods were bound.")
        time.sleep(0.2)
        plane.processes.check()
        audit.catch_up()


def _await_events(audit: AuditLog, pods: int) -> None:
    """A scheduler may drop events, so a long silence ends the wait too."""
    while True:
        silence = time.time() - max(audit.binds[-1:] + audit.events[-1:])
        if silence > (_SETTLE if len(audit.events) >= pods else _LAST_CALL):
            return
        time.sleep(0.5)
        audit.catch_up()


async def check(plane: ControlPlane, workload: Workload) -> int:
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
    workload.check_gangs((pod, pod.spec.node_name) for pod in pods)
    return len(json.loads(events)["items"])


async def _check_reports(plane: ControlPlane, workload: Workload, events: int) -> None:
    async with connect(plane.kubeconfig) as client:
        groups = (await client.list(PodGroup)).objects
    running = sum(group.status.phase == "Running" for group in groups)
    if (events, running) != (workload.pods, workload.gangs):
        raise SystemExit(f"Only {events} pods have their event, and {running} PodGroups say Running.")
