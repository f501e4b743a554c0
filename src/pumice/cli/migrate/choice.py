"""Which pods a command means, and which of them get a PodMigrationJob."""

from dataclasses import dataclass, field

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.inputs import Seen
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Kind
from pumice.api.times import format_duration
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup
from pumice.cli.connection import read
from pumice.controllers.migration.filters import immovable
from pumice.controllers.migration.members import members
from pumice.kube.client import Client, typed
from pumice.kube.listing import fetch
from pumice.runtime.store import Store

_LONGEST_PREFIX = 50


@dataclass(frozen=True, slots=True)
class Request:
    """One of `pod`, `job` and `node` is set."""

    namespace: str
    pod: str
    job: str
    node: str


@dataclass(slots=True)
class Move:
    """One PodMigrationJob. It names the first of the pods, and the controller takes the others along."""

    pods: list[Pod]
    job: PodMigrationJob | None = None

    @property
    def title(self) -> str:
        first, *others = self.pods
        return f"{first.key} and {len(others)} more of its gang" if others else first.key

    def manifest(self, ttl: float) -> Json:
        pod = self.pods[0]
        metadata = {
            "generateName": f"{pod.name[:_LONGEST_PREFIX].rstrip('.-')}-",
            # The rate limit of a workload is meant for the descheduler, not for a person who asks.
            "annotations": {keys.EVICT: "true", keys.EVICT_TRIGGER: "pumice migrate"},
        }
        spec = {
            "podRef": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid},
            "mode": "ReservationFirst",
            "ttl": format_duration(ttl),
        }
        return typed(PodMigrationJob.api, {"metadata": metadata, "spec": spec})


@dataclass(slots=True)
class Choice:
    moves: list[Move] = field(default_factory=list)
    skipped: list[tuple[Pod, str]] = field(default_factory=list)
    """Those that nobody expects to move, each with the reason."""
    refused: list[tuple[Pod, str]] = field(default_factory=list)


async def choose(client: Client, request: Request) -> Choice:
    """A pod that is being moved already keeps its job, so the same command takes up an interrupted one."""
    pods = await _pods(client, request)
    store = Store()
    lists: list[tuple[Kind, str]] = [(PodMigrationJob, "")]
    lists += [
        (kind, name) for name in sorted({pod.namespace for pod in pods}) for kind in (Pod, Job, PodGroup)
    ]
    for kind, namespace in lists:
        for found in (await client.list(kind, namespace)).objects:
            list(store.apply(Seen(kind, found)))
    under_way = {
        (job.spec.pod_ref.namespace, job.spec.pod_ref.name): job
        for job in store[PodMigrationJob].values()
        if not job.finished
    }
    choice, taken = Choice(), set[str]()
    for pod in pods:
        if pod.uid in taken:
            continue
        if not request.pod and (reason := _stays(pod)):
            choice.skipped.append((pod, reason))
        elif isinstance(together := members(pod, store), str):
            choice.refused.append((pod, together))
        else:
            jobs = (under_way.get((each.namespace, each.name)) for each in together)
            choice.moves.append(Move(together, next(filter(None, jobs), None)))
            taken.update(each.uid for each in together)
    return choice


async def _pods(client: Client, request: Request) -> list[Pod]:
    if request.pod:
        return [read(Pod, await client.get(Pod.api, request.pod, request.namespace))]
    if request.node:
        await client.get(Node.api, request.node)
        found = await fetch(client, Pod.api, fields=f"spec.nodeName={request.node}")
        return [read(Pod, document) for document in found.items]
    job = read(Job, await client.get(Job.api, request.job, request.namespace))
    found = await fetch(client, Pod.api, job.namespace, f"{keys.JOB_NAME}={job.name}")
    pods = [read(Pod, document) for document in found.items]
    if all(map(_stays, pods)):
        raise PumiceError(f"Job {job.key} is {job.phase}, and has no pod that could move.")
    return pods


def _stays(pod: Pod) -> str:
    if pod.finished:
        return "it has finished"
    if not pod.spec.node_name:
        return "it has no node yet"
    fact = immovable(pod)
    return f"it {fact}" if fact else ""
