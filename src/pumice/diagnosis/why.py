"""Why something waits, and what would start it."""

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.eviction_counts import Tally
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Object, Struct, Unreadable
from pumice.api.quantity import format_quantity
from pumice.api.volcano.batch import Job
from pumice.diagnosis.changes import listed
from pumice.diagnosis.evictions import Capped, capped, own_evictions
from pumice.diagnosis.forecast import Estimate, forecast, not_checked
from pumice.diagnosis.reading import read_snapshot
from pumice.diagnosis.remedies import MOST_TRIALS, Remedy, Search
from pumice.diagnosis.standing import line, need
from pumice.diagnosis.subject import (
    find,
    foreign,
    gang_of,
    has_started,
    phase_of,
    recorded_reason,
    starts,
    waits,
)
from pumice.diagnosis.whatif import CannotKnow, Snapshot, Trial
from pumice.kube.client import Client
from pumice.scheduler.plugins.usage import Usage
from pumice.scheduler.reasons import AWAITING_ROOM, AWAITING_VICTIMS
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status

VERSION = 1
_PATIENCE = 20.0


class Place(Struct, frozen=True):
    queue: str
    position: int
    waiting: int
    ahead: tuple[str, ...]


class Amounts(Struct, frozen=True):
    resource: str
    needs: str
    cluster_free: str
    cluster_total: str
    queue_allocated: str
    queue_capability: str | None


class Diagnosis(Struct, frozen=True, omit_defaults=False):
    version: int
    kind: str
    namespace: str
    name: str
    phase: str
    waiting: bool
    reason: str = ""
    message: str = ""
    checked: bool = False
    """Whether the core was run. If not, the reason is the recorded one."""
    note: str = ""
    estimated_start: Estimate | None = None
    place: Place | None = None
    numbers: tuple[Amounts, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    trials: int = 0
    evictions: tuple[Tally, ...] = ()
    capped: tuple[Capped, ...] = ()


async def why(client: Client, name: str, namespace: str) -> Diagnosis:
    subject = await find(client, name, namespace)
    if isinstance(subject, Unreadable):
        return Diagnosis(
            VERSION, "Object", namespace, subject.name, "Unknown", True, "Invalid", subject.error
        )
    return replace(await _why(client, subject), evictions=await own_evictions(client, subject))


async def _why(client: Client, subject: Object) -> Diagnosis:
    if not waits(subject):
        return recorded(subject)
    try:
        return diagnose(subject, await read_snapshot(client))
    except Exception as error:  # Whatever went wrong on the copy, the recorded reason is worth having.
        expected = isinstance(error, CannotKnow | PumiceError)
        obstacle = str(error) if expected else f"the simulation failed with {error!r}"
        note = f"This is only what is recorded on it, and no remedy was checked: {obstacle}."
        return replace(recorded(subject), note=note, estimated_start=not_checked(obstacle))


def recorded(subject: Object) -> Diagnosis:
    """What the object itself says."""
    note = ""
    if subject.terminating:
        note = "It is being deleted."
    elif isinstance(subject, Pod) and subject.spec.node_name and subject.status.phase == "Pending":
        note = f"It has node {subject.spec.node_name}, whose kubelet has yet to start it."
    elif isinstance(subject, Job) and subject.phase == "Running" and subject.status.pending:
        note = f"Pods still pending: {subject.status.pending}. Ask about one with `pumice why pod/NAME`."
    identity = subject.api.kind, subject.namespace, subject.name
    return Diagnosis(
        VERSION, *identity, phase_of(subject), waits(subject), *recorded_reason(subject), note=note
    )


def diagnose(subject: Object, snapshot: Snapshot, most_trials: int = MOST_TRIALS) -> Diagnosis:
    """Raises `CannotKnow`."""
    if other := foreign(subject, snapshot.options):
        raise CannotKnow(other)
    trial = snapshot.run()
    gang = gang_of(subject, trial)
    found = replace(recorded(subject), checked=True, trials=1)
    if starts(subject, trial):
        if gang and not isinstance(subject, Pod) and _bound_already(gang, snapshot):
            note = "Its pods have nodes, whose kubelets have yet to start them."
            return replace(found, waiting=False, reason="", message="", note=note)
        if any(isinstance(each, Usage) for each in trial.scheduler.placement.tiers.filters):
            raise CannotKnow('it starts on a copy of the cluster, which lacks the load that "usage" goes by')
        note = (
            "It starts at once on a copy of the cluster. If it stays pending, check that Pumice runs, "
            "and whether the API server refuses its pods."
        )
        return replace(found, note=note, estimated_start=_estimate(subject, snapshot))
    found = replace(found, estimated_start=_estimate(subject, snapshot))
    queue = gang.queue.name if gang else ""
    if gang:
        found = replace(
            _with_verdict(found, subject, gang, trial),
            place=_place(gang, trial),
            numbers=_numbers(subject, gang, trial),
        )
        if keys.MAX_COOLDOWN_TIMES in found.message:
            found = replace(found, capped=capped(gang, trial))
        if note := _imminent(gang, trial):
            return replace(found, note=note)
    elif isinstance(subject, Job):
        queue = subject.spec.queue or keys.DEFAULT_QUEUE
    search = Search(subject, snapshot, most_trials)
    remedies = tuple(search.remedies(trial, queue))
    note = ""
    if search.cut_short:
        note = f"The search stopped after {most_trials} trials, so there may be smaller or other remedies."
    elif not remedies:
        note = "No remedy was found among fewer workers, more quota, more nodes and uncordoning."
    return replace(found, remedies=remedies, note=note, trials=1 + search.trials)


def _estimate(subject: Object, snapshot: Snapshot) -> Estimate:
    return forecast([subject], snapshot, _PATIENCE)[subject.uid]


def _imminent(gang: Gang, trial: Trial) -> str:
    """Nobody leaves in a trial, so a gang that only waits for that would be offered needless remedies."""
    if trial.scheduler.waitlist.blockers.get(gang) not in (AWAITING_ROOM, AWAITING_VICTIMS):
        return ""
    nodes = trial.scheduler.state.nodes
    neighbours = (other for task in gang.having(Status.PIPELINED) for other in nodes.tasks[task.node])
    leaving = [task for task in (*gang.victims, *neighbours) if task.status is Status.RELEASING]
    names = listed(tuple(sorted({task.pod.key for task in leaving})))
    how = " by preemption" if gang in trial.scheduler.state.nominees else ""
    return f"It is about to start{how}, when these pods have left: {names}." if leaving else ""


def _bound_already(gang: Gang, snapshot: Snapshot) -> bool:
    before = (snapshot[Pod].get(task.pod.key) for task in gang.having(*gang.tasks))
    bound = sum(bool(stored and stored.document["spec"].get("nodeName")) for stored in before)
    return bound >= max(gang.min_member, 1)


def _with_verdict(found: Diagnosis, subject: Object, gang: Gang, trial: Trial) -> Diagnosis:
    explanation = trial.scheduler.explain(gang)
    own = (verdict for task, verdict in explanation.pods.items() if task.pod.uid == subject.uid)
    verdict = next(own, explanation.gang)
    return replace(found, reason=verdict.reason.value, message=verdict.message) if verdict else found


def _place(gang: Gang, trial: Trial) -> Place | None:
    waiting = [g for g in line(trial) if g.queue is gang.queue and (g is gang or not has_started(g))]
    if gang not in waiting:
        return None
    ahead = tuple(map(_known_as, waiting[: waiting.index(gang)]))
    return Place(gang.queue.name, len(ahead) + 1, len(waiting), ahead)


def _known_as(gang: Gang) -> str:
    owner = gang.group.controller if gang.group else None
    return f"{gang.group.namespace}/{owner.name}" if gang.group and owner else gang.key


def _numbers(subject: Object, gang: Gang, trial: Trial) -> tuple[Amounts, ...]:
    nodes, queue = trial.scheduler.state.nodes, gang.queue
    return tuple(
        Amounts(
            name,
            format_quantity(name, amount),
            format_quantity(name, max(nodes.total.get(name, 0) - nodes.total_used.get(name, 0), 0)),
            format_quantity(name, nodes.total.get(name, 0)),
            format_quantity(name, queue.allocated.get(name, 0)),
            format_quantity(name, queue.capability[name]) if name in queue.capability else None,
        )
        for name, amount in need(gang, subject).items()
    )
