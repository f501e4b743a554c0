"""What is asked about: a Job, a PodGroup or a pod."""

from contextlib import suppress

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.koordinator.coscheduling import gang_name
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Kind, Object, key_of
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup
from pumice.core import Options
from pumice.diagnosis.whatif import Trial
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.kube.listing import fetch
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import STARTED, Status
from pumice.simulator.documents import typed

_KINDS: dict[Kind, tuple[str, ...]] = {
    Job: ("job", "jobs", "vcjob", "vj", "job.batch.volcano.sh", Job.api.resource),
    PodGroup: ("podgroup", "podgroups", "pg", "podgroup.scheduling.volcano.sh", PodGroup.api.resource),
    Pod: ("pod", "pods", "po"),
}


async def find(client: Client, text: str, namespace: str) -> Object:
    """`text` is `kind/name`, or a name, which is looked for as a Job, a PodGroup and a pod in turn."""
    word, _, name = text.rpartition("/")
    kinds = [kind for kind, words in _KINDS.items() if not word or word.lower() in words]
    if not kinds or not name.strip("."):
        raise PumiceError(f"{text!r} is not NAME, job/NAME, podgroup/NAME or pod/NAME")
    forbidden = None
    for kind in kinds:
        try:
            return typed(kind, await client.get(kind.api, name, namespace))
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            forbidden = forbidden or (error if error.status == 403 else None)
    if PodGroup in kinds and not forbidden and (found := await _foreign_gang(client, name, namespace)):
        return found
    what = kinds[0].api.kind if word else "Job, PodGroup or pod"
    raise forbidden or PumiceError(f'there is no {what} "{name}" in namespace "{namespace}"')


async def _foreign_gang(client: Client, name: str, namespace: str) -> Object | None:
    """The PodGroup that Pumice made for a gang of another spelling, or a pod that says why it did not."""
    try:
        pods = (typed(Pod, each) for each in (await fetch(client, Pod.api, namespace)).items)
        members = (pod for pod in pods if isinstance(pod, Pod) and gang_name(pod) == name)
        pod = min(members, key=lambda pod: (pod.finished, bool(pod.spec.node_name)), default=None)
        if pod and not pod.finished and (group := pod.annotations.get(keys.GROUP_NAME)):
            return typed(PodGroup, await client.get(PodGroup.api, group, namespace))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None
    return pod


def phase_of(subject: Object) -> str:
    if isinstance(subject, Job):
        return subject.phase
    return (subject.status.phase or "Pending") if isinstance(subject, Pod | PodGroup) else "Unknown"


def waits(subject: Object) -> bool:
    """As far as the object itself tells."""
    if subject.terminating or (isinstance(subject, Pod) and subject.spec.node_name):
        return False
    return phase_of(subject) in ("Pending", "Inqueue", "Restarting", "Unknown")


def foreign(subject: Object, options: Options) -> str:
    """A clause, if another scheduler places it."""
    named = subject.spec.scheduler_name if isinstance(subject, Job | Pod) else ""
    if named and named not in options.scheduler_names:
        return f'its scheduler is "{named}", which Pumice does not serve'
    return ""


def recorded_reason(subject: Object) -> tuple[str, str]:
    """The reason and message that Pumice last wrote on it."""
    if problem := subject.annotations.get(keys.PROBLEM):
        return "Invalid", problem
    if isinstance(subject, Job):
        return subject.status.state.reason, subject.status.state.message
    if isinstance(subject, Pod | PodGroup):
        type, truth = ("PodScheduled", "False") if isinstance(subject, Pod) else ("Unschedulable", "True")
        if (condition := subject.condition(type)) and condition.status == truth:
            return condition.reason, condition.message
    return "", ""


def gang_of(subject: Object, trial: Trial) -> Gang | None:
    gangs = trial.scheduler.state.gangs
    if isinstance(subject, PodGroup):
        return gangs.get(subject.key)
    if isinstance(subject, Pod):
        with suppress(KeyError):
            pod = trial.server[Pod][subject.key].object
            return gangs[key_of(pod.namespace, pod.annotations[keys.GROUP_NAME])]
        return None
    owned = (g for g in gangs.values() if g.group and (o := g.group.controller) and o.uid == subject.uid)
    return next(owned, None)


def blocker(subject: Object, trial: Trial) -> tuple[str, str]:
    """The scheduler's reason and message, or a controller's if the scheduler has not been given it."""
    if (gang := gang_of(subject, trial)) and (verdict := trial.scheduler.explain(gang).gang):
        return verdict.reason.value, verdict.message
    stored = trial.server[type(subject)].get(subject.key)
    return recorded_reason(stored.object) if stored else ("", "")


def has_started(gang: Gang) -> bool:
    return gang.count(*STARTED) > 0 and gang.count(*STARTED, Status.SUCCEEDED) >= gang.min_member


def starts(subject: Object, trial: Trial) -> bool:
    if isinstance(subject, Pod):
        stored = trial.server[Pod].get(subject.key)
        return bool(stored and stored.document["spec"].get("nodeName"))
    return bool((gang := gang_of(subject, trial)) and has_started(gang))
