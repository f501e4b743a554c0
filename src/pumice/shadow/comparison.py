"""One round: what the shadow's configuration would do that the live scheduler has not, and the reverse."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto

from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key
from pumice.api.volcano.batch import owning_job
from pumice.api.volcano.scheduling import PodGroup, group_key
from pumice.core import Options
from pumice.diagnosis.whatif import Trial
from pumice.scheduler.reasons import plural
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import STARTED, Status
from pumice.shadow.history import Moment, View, running_in
from pumice.shadow.trials import Trials, unstarted

_MOMENTS_PER_ROUND = 4
_PLACED = (Status.PLACED, *STARTED)


class Verdict(StrEnum):
    WOULD_START = auto()
    WOULD_NOT_START = auto()
    WOULD_EVICT = auto()


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Verdict
    gang: Key
    uid: str
    namespace: str
    name: str
    """The Job's, or else the PodGroup's."""
    queue: str
    detail: str


@dataclass(slots=True)
class Round:
    findings: list[Finding] = field(default_factory=list)
    agreed: list[Key] = field(default_factory=list)
    undecided: dict[Key, Moment] = field(default_factory=dict)
    """Starts that are left for the next round."""


def compare(
    view: View, starts: Mapping[Key, Moment], refused: Collection[Key], options: Options, trials: Trials
) -> Round:
    """`starts` are yet to be judged, and `refused` are those that the last round would not have started."""
    pods = [pod for pod in view.objects[Pod].values() if isinstance(pod, Pod)]
    running = {running_in(pod) for pod in pods}
    groups = {key: group for key, group in view.objects[PodGroup].items() if isinstance(group, PodGroup)}
    result = Round()

    # Unless something waits, there is nothing to start and nobody to evict for.
    if any(not group.admitted for group in groups.values()) or any(_waits(pod, options) for pod in pods):
        result.findings += _ahead(trials.run(view.objects, options, view.now), running)

    subjects = {key: None for key in (*refused, *starts) if key in running and key in groups}
    if not subjects:
        return result
    trial = trials.run(unstarted(view.objects, subjects), options, view.now)
    anyway = {finding.gang for finding in result.findings}
    instead = [gang for gang in _placed(trial) if gang.key not in running and gang.key not in anyway]
    doubts: dict[Moment, list[Finding]] = {}
    for key in subjects:
        if (gang := trial.scheduler.state.gangs[key]).count(*_PLACED):
            result.agreed.append(key)
        elif key not in starts:
            result.findings.append(_refusal(gang, trial, instead))
        elif view.remembers(starts[key]):
            doubts.setdefault(starts[key], []).append(_refusal(gang, trial, instead))

    # The cluster has moved on since: a node was cordoned, say. A start counts as of its own time too.
    for moment in sorted(doubts)[_MOMENTS_PER_ROUND:]:
        result.undecided |= {finding.gang: moment for finding in doubts.pop(moment)}
    for moment, findings in doubts.items():
        then = trials.run(view.before(moment, {finding.gang for finding in findings}), options, moment.time)
        placed = {gang.key for gang in _placed(then)}
        result.agreed += [finding.gang for finding in findings if finding.gang in placed]
        result.findings += [finding for finding in findings if finding.gang not in placed]
    return result


def _waits(pod: Pod, options: Options) -> bool:
    ours = pod.spec.scheduler_name in options.scheduler_names and group_key(pod) is not None
    return ours and not (pod.spec.node_name or pod.finished or pod.terminating)


def _placed(trial: Trial) -> list[Gang]:
    gangs = trial.scheduler.state.gangs.values()
    return [gang for gang in gangs if gang.group and not gang.reserves and gang.count(*_PLACED)]


def _ahead(trial: Trial, running: Collection[Key | None]) -> Iterator[Finding]:
    """What the trial did to the cluster as it really is."""
    for gang in _placed(trial):
        if gang.key not in running:
            yield _finding(
                Verdict.WOULD_START, gang, f"It has room for {plural(gang.count(*_PLACED), 'pod')}."
            )
    losses: dict[Gang, list[Pod]] = {}
    for gang in trial.scheduler.state.gangs.values():
        victims = [task for task in gang.victims if task.pod.terminating]
        for task in victims:
            if task.gang and task.gang.group and not task.gang.reserves:
                losses.setdefault(task.gang, []).append(task.pod)
        if victims and gang.group and not gang.reserves and gang.key not in running:
            yield _finding(Verdict.WOULD_START, gang, f"It would evict {plural(len(victims), 'pod')} first.")
    for gang, lost in losses.items():
        told = lost[0].condition("DisruptionTarget")
        why = told.message.removeprefix("Pod is evicted") if told else ""
        yield _finding(Verdict.WOULD_EVICT, gang, f"It would lose {plural(len(lost), 'pod')}{why}.")


def _refusal(gang: Gang, trial: Trial, instead: list[Gang]) -> Finding:
    found = trial.scheduler.explain(gang)
    verdict = found.gang or next(iter(found.pods.values()), None)
    detail = verdict.message if verdict else "None of its pods would get a node."
    if instead:
        more = f" and {plural(len(instead) - 1, 'other')}" if instead[1:] else ""
        detail += f" {'/'.join(_name(instead[0]))}{more} would have started instead."
    return _finding(Verdict.WOULD_NOT_START, gang, detail)


def _name(gang: Gang) -> tuple[str, str]:
    assert gang.group
    return gang.group.namespace, (owning_job(gang.group) or gang.group).name


def _finding(kind: Verdict, gang: Gang, detail: str) -> Finding:
    assert gang.group
    return Finding(kind, gang.key, gang.group.uid, *_name(gang), gang.queue.name, detail)
