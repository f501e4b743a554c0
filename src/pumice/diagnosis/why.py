"""Why something waits, and what would start it."""

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.batch import Job
from pumice.api.errors import PumiceError
from pumice.api.meta import Object, Struct, Unreadable
from pumice.api.pod import Pod
from pumice.api.quantity import format_quantity
from pumice.diagnosis.reading import read_snapshot
from pumice.diagnosis.remedies import MOST_TRIALS, Remedy, Search
from pumice.diagnosis.standing import line, need
from pumice.diagnosis.subject import find, gang_of, has_started, phase_of, recorded_reason, starts, waits
from pumice.diagnosis.whatif import CannotKnow, Snapshot, Trial
from pumice.kube.client import Client
from pumice.scheduler.explain import explain
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status

VERSION = 1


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
    place: Place | None = None
    numbers: tuple[Amounts, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    trials: int = 0


async def why(client: Client, name: str, namespace: str) -> Diagnosis:
    subject = await find(client, name, namespace)
    if isinstance(subject, Unreadable):
        return Diagnosis(
            VERSION, "Object", namespace, subject.name, "Unknown", True, "Invalid", subject.error
        )
    if not waits(subject):
        return recorded(subject)
    try:
        return diagnose(subject, await read_snapshot(client))
    except (CannotKnow, PumiceError) as obstacle:
        note = f"This is only what is recorded on it, and no remedy was checked: {obstacle}."
        return replace(recorded(subject), note=note)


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
    named = subject.spec.scheduler_name if isinstance(subject, Job | Pod) else ""
    if named and named not in snapshot.options.scheduler_names:
        raise CannotKnow(f'its scheduler is "{named}", which Pumice does not serve')
    trial = snapshot.run()
    gang = gang_of(subject, trial)
    found = replace(recorded(subject), checked=True, trials=1)
    if starts(subject, trial):
        if gang and not isinstance(subject, Pod) and _bound_already(gang, snapshot):
            note = "Its pods have nodes, whose kubelets have yet to start them."
            return replace(found, waiting=False, reason="", message="", note=note)
        note = (
            "It starts at once on a copy of the cluster. If it stays pending, check that Pumice runs, "
            "and whether the API server refuses its pods."
        )
        return replace(found, note=note)
    queue = gang.queue.name if gang else ""
    if gang:
        found = replace(
            _with_verdict(found, subject, gang, trial),
            place=_place(gang, trial),
            numbers=_numbers(subject, gang, trial),
        )
        if gang.count(Status.PIPELINED):
            return found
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


def _bound_already(gang: Gang, snapshot: Snapshot) -> bool:
    before = (snapshot[Pod].get(task.pod.key) for task in gang.having(*gang.tasks))
    bound = sum(bool(stored and stored.document["spec"].get("nodeName")) for stored in before)
    return bound >= max(gang.min_member, 1)


def _with_verdict(found: Diagnosis, subject: Object, gang: Gang, trial: Trial) -> Diagnosis:
    scheduler = trial.scheduler
    explanation = explain(gang, scheduler.waitlist.blockers.get(gang), scheduler.placement)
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
