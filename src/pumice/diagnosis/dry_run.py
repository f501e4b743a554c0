"""What would come of Jobs that do not exist yet: whether, where and when they start, and whom they evict."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cache

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Object, Struct, Unreadable
from pumice.api.times import format_time
from pumice.api.volcano.batch import Job, owning_job
from pumice.controllers.job.blueprint import Blueprint, draw_up
from pumice.diagnosis.forecast import Estimate, Run, Unknown, not_checked
from pumice.diagnosis.reading import read_snapshot
from pumice.diagnosis.subject import blocker, gang_of, phase_of
from pumice.diagnosis.whatif import CannotKnow, Snapshot, Trial
from pumice.kube.client import Client
from pumice.simulator.documents import typed
from pumice.simulator.server import Stored

VERSION = 1
_PATIENCE = 20.0


class Verdict(StrEnum):
    STARTS = "Starts"
    """At once, or at a known time."""
    WAITS = "Waits"
    """For nobody knows how long."""
    NEVER = "Never"
    INVALID = "Invalid"
    NOT_CHECKED = "NotChecked"


class Placed(Struct, frozen=True):
    name: str
    node: str


class Victim(Struct, frozen=True, omit_defaults=False):
    namespace: str
    name: str
    node: str
    job: str | None
    queue: str
    seconds: int
    """From now."""


class Prospect(Struct, frozen=True, omit_defaults=False):
    namespace: str
    name: str
    verdict: Verdict
    reason: str = ""
    message: str = ""
    """Why it does not start at once."""
    estimated_start: Estimate | None = None
    replicas: int = 0
    pods: tuple[Placed, ...] = ()
    """Those that have a node when it starts."""
    evictions: tuple[Victim, ...] = ()


async def read_and_foretell(client: Client, documents: Sequence[Json]) -> list[Prospect]:
    """`documents` are the Jobs as the API server would store them."""
    try:
        return foretell(documents, await read_snapshot(client))
    except (CannotKnow, PumiceError) as obstacle:
        start = not_checked(obstacle)
    except Exception as error:
        start = not_checked(f"the simulation failed with {error!r}")
    return [
        _invalid(job) or Prospect(job.namespace, job.name, Verdict.NOT_CHECKED, estimated_start=start)
        for job in (typed(Job, document) for document in documents)
    ]


def foretell(documents: Sequence[Json], snapshot: Snapshot) -> list[Prospect]:
    """As if all were submitted at once. Raises `CannotKnow`."""
    snapshot = snapshot.plus(documents)
    jobs = [snapshot[Job][typed(Job, document).key].object for document in documents]
    invalid = {job.uid: found for job in jobs if (found := _invalid(job))}
    valid = [job for job in jobs if job.uid not in invalid]
    run = Run(valid, snapshot, _PATIENCE)
    witness = _Witness(run)
    estimates = run.finish()
    at_once = cache(snapshot.run)
    return [invalid.get(job.uid) or witness.tell(job, estimates[job.uid], at_once) for job in jobs]


def _invalid(job: Object) -> Prospect | None:
    if isinstance(job, Unreadable):
        return Prospect(job.namespace, job.name, Verdict.INVALID, "Invalid", job.error)
    assert isinstance(job, Job)
    if isinstance(drawn := draw_up(job, keys.DEFAULT_SCHEDULER, {}), Blueprint):
        return None
    return Prospect(job.namespace, job.name, Verdict.INVALID, drawn.reason, drawn.message)


class _Witness:
    """Notes binds and evictions for each Job of a run, up to and including the instant of its start."""

    def __init__(self, run: Run) -> None:
        self._run, self._since = run, run.trial.server.now
        self._pods: dict[str, dict[str, Placed]] = {uid: {} for uid in run.waiting}
        self._victims: dict[str, dict[str, Victim]] = {uid: {} for uid in run.waiting}
        run.trial.server.watchers.append(self._watch)

    def tell(self, job: Object, start: Estimate, at_once: Callable[[], Trial]) -> Prospect:
        if start.unknown is Unknown.NOT_CHECKED:
            return Prospect(job.namespace, job.name, Verdict.NOT_CHECKED, estimated_start=start)
        assert isinstance(job, Job)
        replicas = sum(task.replicas for task in job.spec.tasks())
        if not replicas and phase_of(at_once().server[Job][job.key].object) == "Running":
            start = Estimate(format_time(self._since), 0)
        found = Prospect(
            job.namespace,
            job.name,
            Verdict.NEVER if start.unknown is Unknown.NEVER else Verdict.WAITS,
            *(("", "") if start.seconds == 0 else blocker(job, at_once())),
            estimated_start=start,
            replicas=replicas,
            evictions=tuple(self._victims[job.uid].values()),
        )
        if start.unknown:
            return found
        return replace(found, verdict=Verdict.STARTS, pods=tuple(self._pods[job.uid].values()))

    def _watch(self, stored: Stored, deleted: bool) -> None:
        if self._run.guessing or not isinstance(pod := stored.object, Pod) or not pod.spec.node_name:
            return
        owner = owning_job(pod)
        if owner and owner.uid in self._run.waiting:
            if pod.terminating:
                self._pods[owner.uid].pop(pod.name, None)
            else:
                self._pods[owner.uid][pod.name] = Placed(pod.name, pod.spec.node_name)
        trial = self._run.trial
        if pod.terminating and (task := trial.scheduler.state.tasks.get(pod.uid)) and task.gang:
            seconds = round(trial.server.now - self._since)
            where = pod.namespace, pod.name, pod.spec.node_name
            victim = Victim(*where, owner.name if owner else None, task.gang.queue.name, seconds)
            for uid, job in self._run.waiting.items():
                if (claimant := gang_of(job, trial)) and task in claimant.victims:
                    self._victims[uid].setdefault(pod.uid, victim)
