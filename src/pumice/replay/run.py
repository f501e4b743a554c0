"""Feeds a timeline to the real core, and decides when there is nothing left to wait for."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.koordinator.coscheduling import gang_name
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.quotas import ResourceQuota
from pumice.api.meta import Json, Object, key_of
from pumice.api.times import format_time
from pumice.api.volcano.cronjob import CronJob
from pumice.api.volcano.flow import JobFlow
from pumice.core import Options
from pumice.diagnosis.pace import Pace
from pumice.diagnosis.quota_counter import QuotaCounter
from pumice.diagnosis.whatif import CannotKnow, Trial
from pumice.inputs.workload import Workload
from pumice.replay.accounts import OTHER_SCHEDULER, Accounts
from pumice.replay.claims import ClaimKeeper
from pumice.replay.figures import allocation_of, amounts, summary_of
from pumice.replay.history import unbound
from pumice.replay.kubelet import ReplayKubelet
from pumice.replay.lifetimes import Lifetimes
from pumice.replay.outcome import Ending, Outcome
from pumice.replay.timeline import Timeline, timeline_of
from pumice.replay.workloads import Replacer
from pumice.runtime.core import Core
from pumice.runtime.runner import Runner
from pumice.runtime.store import Store
from pumice.scheduler.config import without_extender
from pumice.scheduler.waiting.waitlist import RETRY_REGARDLESS
from pumice.simulator.admission import Refused
from pumice.simulator.documents import kind_of, typed
from pumice.simulator.server import ApiServer

Progress = Callable[[int, int], None]
"""Hears how many arrivals are behind, of how many."""

_REPEATS_ALONE, _REPEATS_AT_MOST = 100, 2_000
"""A pod replaced this often is in a loop: when nothing else is to come, and in any case."""


def replay(
    workload: Workload,
    options: Options,
    *,
    name: str = "default",
    until: Callable[[float], float] | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """`name` is the configuration's. `until` is given the start, and says when to stop."""
    timeline = timeline_of(workload, options.scheduler_names)
    notes = list(timeline.notes)
    config = without_extender(options.config)
    if config != options.config:
        notes.append('The plugin "extender" was left out: a simulation calls no extender.')
    # Only migrations read the reasons on waiting pods.
    migrates = options.descheduler or any(kind_of(each) is PodMigrationJob for _, each in timeline.arrivals)
    options = replace(options, config=config, reports=bool(migrates))
    if not until and any(kind_of(each) is CronJob for _, each in timeline.arrivals):
        notes.append("CronJobs start no Jobs without --until, since a schedule has no end.")
        options = replace(options, without_controllers=options.without_controllers | {"cronjob-controller"})
    start = timeline.start
    if (limit := until(start) if until else math.inf) < start:
        raise PumiceError(f"--until lies before the start, which is {format_time(start)}")

    run = _Run(timeline, options, limit, progress)
    if run.trial.scheduler.state.loads.wanted:
        notes.append("A simulation has no measured load, so no node is refused, scored or relieved for it.")
    try:
        ending = run.finish()
    except CannotKnow:
        raise PumiceError(f"the simulation does not get past {format_time(run.server.now)}") from None

    lifetimes = run.lifetimes
    end = limit if ending is Ending.UNTIL else lifetimes.last_news
    accounts = Accounts(lifetimes, run.trial.scheduler, options.scheduler_names, start, end)
    jobs, pods, duration = accounts.jobs(), accounts.pods(), round(end - start, 3)
    nodes = [
        (round(since - start, 3), amounts(has)) for since, has in lifetimes.nodes.values() if since <= end
    ]
    if ending is Ending.LOOP:
        [(pod, times)] = lifetimes.repeats.most_common(1)
        notes.append(f"It was stopped in a loop: pod {pod} was replaced {times} times. --until runs it on.")
    if foreign := sum(pod.reason == OTHER_SCHEDULER for pod in pods):
        ours = options.scheduler_names[0]
        notes.append(f"Pods left unplaced because their schedulerName is not {ours}: {foreign}.")
    notes += _problems(run.server)
    if not nodes:
        notes.append("The input holds no Node.")
    summary, allocation = summary_of(jobs, pods, nodes, duration), allocation_of(pods, nodes)
    return Outcome(name, format_time(start), duration, ending, summary, jobs, pods, allocation, tuple(notes))


def _problems(server: ApiServer) -> list[str]:
    """Those that no Job's reason tells. A gang's is told once, however many pods it has."""
    told: dict[str, str] = {}
    for kind in (JobFlow, CronJob, Pod):
        for key, stored in server[kind].items():
            found = stored.object
            if not (problem := found.annotations.get(keys.PROBLEM)):
                continue
            if kind is not Pod:
                told[f"{kind.api.kind} {key}"] = problem
            elif (gang := gang_name(found)) and keys.GROUP_NAME not in found.annotations:
                told[f"Gang {key_of(found.namespace, gang)}"] = problem
    return [f"{subject}: {problem.removesuffix('.')}." for subject, problem in told.items()]


class _Run:
    def __init__(self, timeline: Timeline, options: Options, limit: float, progress: Progress | None) -> None:
        self.server = server = ApiServer(timeline.start)
        self.lifetimes = Lifetimes(server, options.scheduler_names)
        self._replacer = Replacer(timeline.successors)
        self._names, self._limit, self._progress = options.scheduler_names, limit, progress
        self._arrivals, self._in_all = deque(timeline.arrivals), len(timeline.arrivals)
        self._retried_after = self._last_arrival = -math.inf
        self._claims = ClaimKeeper(server)
        server.watchers += [self.lifetimes.watch, self._replacer.watch, self._claims.watch]
        self._take_arrivals()
        self.trial = Trial(server, options)
        self.trial.core.on_result = self.lifetimes.note_evictions
        # Retries that nothing prompts would be nearly all the work. One after each lull stands in for them.
        self.trial.scheduler.waitlist.retry_regardless = math.inf
        store = Store()
        self._kubelet = Runner(ReplayKubelet(store, server, timeline), store)
        self.trial.attach(Core(store, [self._kubelet]))
        if not server[ResourceQuota] and any(kind_of(each) is ResourceQuota for _, each in self._arrivals):
            server.watchers.append(QuotaCounter(server).watch)

    def finish(self) -> Ending:
        server, lifetimes, waitlist = self.server, self.lifetimes, self.trial.scheduler.waitlist
        pace = Pace(self.trial)
        while True:
            self.trial.run_until(server.now)
            if self._claims.settle():
                continue
            if self._replacer.wanted:
                wanted, self._replacer.wanted = self._replacer.wanted, []
                for pod in wanted:
                    self._apply(pod)
                continue
            if lifetimes.most_repeats >= _REPEATS_ALONE and self._limit == math.inf and self._loops():
                return Ending.LOOP
            last_news = max(lifetimes.last_news, self._last_arrival)
            owed = waitlist.blockers and self._retried_after < last_news
            retry = last_news + RETRY_REGARDLESS if owed else math.inf
            arrival = self._arrivals[0][0] if self._arrivals else math.inf
            certain = min(arrival, retry, self._kubelet.due() or math.inf)
            if (due := pace.next(last_news, certain)) == math.inf:
                return Ending.AT_REST
            if due > self._limit:
                return Ending.UNTIL
            server.now = max(due, server.now)
            if due == retry:
                self._retried_after = last_news
                for gang in list(waitlist.blockers):
                    waitlist.wake(gang)
            self._take_arrivals()

    def _loops(self) -> bool:
        lifetimes = self.lifetimes
        alone = not self._arrivals and len(self._kubelet.deadlines()) <= len(lifetimes.repeats)
        return alone or lifetimes.most_repeats >= _REPEATS_AT_MOST

    def _lost_its_room(self, pod: Object) -> bool:
        if not isinstance(pod, Pod) or pod.finished or pod.spec.scheduler_name not in self._names:
            return False
        return self.lifetimes.is_taken(pod)

    def _take_arrivals(self) -> None:
        arrivals = self._arrivals
        while arrivals and arrivals[0][0] <= self.server.now:
            self._last_arrival, document = arrivals.popleft()
            self._apply(document)
        if self._progress:
            self._progress(self._in_all - len(arrivals), self._in_all)

    def _apply(self, document: Json) -> None:
        kind, metadata = kind_of(document), document["metadata"]
        namespace = (metadata.get("namespace") or "default") if kind.api.namespaced else ""
        if key_of(namespace, metadata.get("name", "")) in self.server[kind]:
            # Pumice has made it already, as it does the default Queue, and others refer to that one.
            own = {
                name: value for name, value in metadata.items() if name not in ("uid", "creationTimestamp")
            }
            document = document | {"metadata": own}
        elif kind is Pod and self._lost_its_room(typed(Pod, document)):
            document = unbound(document)
        try:
            self.server.apply(document)
        except Refused as refusal:
            raise PumiceError(f'{kind.api.kind} "{metadata.get("name", "")}": {refusal.message}') from None
