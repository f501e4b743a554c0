"""When waiting work starts, by one run of the core forward in time.

The run goes on while any pod has an expected end, and those starts are estimates. Then the pods that have
none are ended too, which shows who waits for them. Whatever is left can never start.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum

from pumice.api.errors import PumiceError
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Object, Struct
from pumice.api.run_times import run_time
from pumice.api.times import format_time
from pumice.api.volcano.batch import Job
from pumice.diagnosis.changes import listed
from pumice.diagnosis.kubelet import PunctualKubelet
from pumice.diagnosis.pace import Pace
from pumice.diagnosis.reading import read_snapshot
from pumice.diagnosis.subject import blocker, foreign, has_started
from pumice.diagnosis.whatif import CannotKnow, Snapshot
from pumice.kube.client import Client
from pumice.runtime.core import Core
from pumice.runtime.runner import Runner
from pumice.runtime.store import Store
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import STARTED, Task
from pumice.simulator.server import Stored

PATIENCE = 5.0
"""Seconds: of waiting to read the cluster, and again of CPU for the run."""
MOST_OBJECTS = 50_000
_HORIZON = 365 * 86_400
_AGENTS = ("DaemonSet", "Node")
"""Owners whose pods stay for as long as their node."""


class Unknown(StrEnum):
    NO_ESTIMATE = "NoEstimate"
    OVERRUN = "Overrun"
    NEVER = "Never"
    TOO_FAR = "TooFar"
    NOT_CHECKED = "NotChecked"


class Estimate(Struct, frozen=True, omit_defaults=False):
    time: str | None = None
    seconds: int | None = None
    unknown: Unknown | None = None
    message: str = ""
    """Why it is unknown, as a clause."""


def not_checked(obstacle: object) -> Estimate:
    return Estimate(unknown=Unknown.NOT_CHECKED, message=str(obstacle))


async def read_and_forecast(client: Client, subjects: Sequence[Object]) -> dict[str, Estimate]:
    """By UID. An estimate is an extra, so a failure only makes it unknown."""
    try:
        async with asyncio.timeout(PATIENCE):
            snapshot = await read_snapshot(client, MOST_OBJECTS)
        return forecast(subjects, snapshot)
    except TimeoutError:
        failed = not_checked(f"reading the cluster took over {PATIENCE:g} s")
    except (CannotKnow, PumiceError) as obstacle:
        failed = not_checked(obstacle)
    except Exception as error:
        failed = not_checked(f"the simulation failed with {error!r}")
    return {subject.uid: failed for subject in subjects}


def forecast(
    subjects: Sequence[Object], snapshot: Snapshot, patience: float = PATIENCE
) -> dict[str, Estimate]:
    """By UID."""
    return Run(subjects, snapshot, patience).finish()


class _Cause(Struct, frozen=True):
    """A pod that had no expected end."""

    name: str
    unknown: Unknown
    lacks: str
    resources: frozenset[str]


class Run:
    def __init__(self, subjects: Sequence[Object], snapshot: Snapshot, patience: float) -> None:
        self._patience, self._give_up = patience, time.process_time() + patience
        self.found = {s.uid: not_checked(other) for s in subjects if (other := foreign(s, snapshot.options))}
        self.waiting = {subject.uid: subject for subject in subjects if subject.uid not in self.found}
        self.trial = trial = snapshot.trial()
        self._since = trial.server.now
        # Retries that nothing prompts would be nearly all the work, and would keep the run from ending.
        trial.scheduler.waitlist.retry_regardless = math.inf
        store = Store()
        self._kubelet = PunctualKubelet(store, self._since)
        self._ends = Runner(self._kubelet, store)
        self._last_news = self._since
        trial.attach(Core(store, [self._ends]))
        trial.server.watchers.append(self._watch)
        self._bound = {stored.object.uid: None for stored in trial.server[Pod].values()}
        self.guessing = False
        """Whether pods that had no expected end have been ended."""
        self._by_node: dict[int, dict[_Cause, None]] = defaultdict(dict)
        self._by_queue: dict[str, dict[_Cause, None]] = defaultdict(dict)

    def finish(self) -> dict[str, Estimate]:
        """By UID."""
        try:
            self._finish()
        except CannotKnow as obstacle:
            self.found |= dict.fromkeys(
                self.waiting, Estimate(unknown=Unknown.TOO_FAR, message=str(obstacle))
            )
        return self.found

    def _finish(self) -> None:
        self._run_until_rest()
        while self.waiting and self._end_the_endless():
            self._run_until_rest()
        for subject in list(self.waiting.values()):
            self._check_patience()
            message = f"it would not start even if all that runs had ended. {blocker(subject, self.trial)[1]}"
            self._tell(subject.uid, Estimate(unknown=Unknown.NEVER, message=message.rstrip(". ")))

    def _watch(self, stored: Stored, deleted: bool) -> None:
        if isinstance(pod := stored.object, Pod) and pod.spec.node_name:
            self._last_news = self.trial.server.now
            if pod.status.phase == "Pending":
                self._bound[pod.uid] = None

    def _run_until_rest(self) -> None:
        server, pace = self.trial.server, Pace(self.trial)
        while self.waiting:
            self._check_patience()
            self.trial.run_until(server.now)
            self._note_starts()
            due = pace.next(self._last_news, self._ends.due() or math.inf)
            if due == math.inf or not self.waiting:
                return
            if due > self._since + _HORIZON:
                raise CannotKnow("it does not start within a year")
            server.now = max(due, server.now)

    def _check_patience(self) -> None:
        if time.process_time() >= self._give_up:
            raise CannotKnow(f"the simulation was stopped after {self._patience:g} s of work")

    def _note_starts(self) -> None:
        bound, self._bound = self._bound, {}
        gangs: dict[Gang, None] = {}
        for task in filter(None, map(self._task, bound)):
            if task.gang and task.status in STARTED:
                gangs[task.gang] = None
                if task.pod.uid in self.waiting:
                    self._tell(task.pod.uid, self._start_of(task.gang, [task]))
        for gang in gangs:
            if (group := gang.group) and has_started(gang):
                owner = group.controller.uid if group.controller else ""
                for uid in self.waiting.keys() & {group.uid, owner}:
                    self._tell(uid, self._start_of(gang, gang.having(*STARTED)))

    def _task(self, uid: str) -> Task | None:
        return self.trial.scheduler.state.tasks.get(uid)

    def _tell(self, uid: str, estimate: Estimate) -> None:
        self.found[uid] = estimate
        del self.waiting[uid]

    def _start_of(self, gang: Gang, tasks: list[Task]) -> Estimate:
        now = self.trial.server.now
        if not self.guessing:
            return Estimate(format_time(now), round(now - self._since))
        # Those whose nodes it took; else those whose quota it may have taken; else anyone.
        causes = (
            [cause for task in tasks for cause in self._by_node.get(task.node, ())]
            or list(self._by_queue.get(gang.queue.name, ()))
            or [cause for causes in self._by_node.values() for cause in causes]
        )
        wanted = {name for task in tasks for name in task.shape.request}
        most = max(len(cause.resources & wanted) for cause in causes)
        first, *_ = rivals = [cause for cause in causes if len(cause.resources & wanted) == most]
        names = tuple({cause.name: None for cause in rivals if cause.lacks == first.lacks})
        which = "which" if len(names) == 1 else "each of which"
        return Estimate(unknown=first.unknown, message=f"it waits for {listed(names)}, {which} {first.lacks}")

    def _end_the_endless(self) -> bool:
        pods = [
            pod
            for pod in self._kubelet.endless.values()
            if not (pod.controller and pod.controller.kind in _AGENTS)
        ]
        for pod in pods:
            if task := self._task(pod.uid):
                cause = self._cause(pod, self._kubelet.job(pod), frozenset(task.shape.request))
                self._by_node[task.node][cause] = None
                if task.gang:
                    self._by_queue[task.gang.queue.name][cause] = None
                self.guessing = True
            self.trial.server.patch(Pod, pod.key, {"status": {"phase": "Succeeded"}}, "status")
        return bool(pods)

    def _cause(self, pod: Pod, job: Job | None, resources: frozenset[str]) -> _Cause:
        name = f"job {job.key}" if job else f"pod {pod.key}"
        if run_time(job, [pod]) is not None:
            return _Cause(name, Unknown.OVERRUN, "has overrun its estimate", resources)
        lacks = "has no activeDeadlineSeconds"
        if job:
            lacks = f"has no {'usable ' if job.spec.running_estimate else ''}runningEstimate"
        return _Cause(name, Unknown.NO_ESTIMATE, lacks, resources)
