"""One pass over one Job: what to create or delete, and what to say in its status."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from pumice.api import keys
from pumice.api.batch import Job, JobStatus, Task
from pumice.api.effects import Create, Delete, Effect, Failure, Lane, Patch, Record, Step, Together, WakeAt
from pumice.api.meta import key_of
from pumice.api.pod import Pod
from pumice.api.scheduling import PodGroup, Queue
from pumice.controllers.children import BATCH, as_json, merge_patch, refused_create
from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.group import create_group, group_name, update_group
from pumice.controllers.job.lifecycle import next_phase
from pumice.controllers.job.pods import build_pod, pod_name
from pumice.controllers.job.roster import Roster
from pumice.controllers.job.status import Why, counted, in_phase, write_status
from pumice.runtime.store import Store

_REPORT_EVERY = 1.0
_FAILED_CREATE = "FailedCreate"


@dataclass(slots=True)
class Memo:
    """What is kept between passes to save work. Losing it in a crash changes no outcome."""

    blueprint: Blueprint | Why
    report_at: float | None = None
    refused_tasks: set[str] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class Sync:
    store: Store
    job: Job
    group: PodGroup | None
    roster: Roster
    memo: Memo
    now: float
    failure: Failure | None

    def run(self) -> list[Effect]:
        job, blueprint = self.job, self.memo.blueprint
        if job.finished:
            return [*self._publish(counted(job, self.roster)), *self._tear_down()]
        if isinstance(blueprint, Why):
            return [*self._say(job.phase, blueprint), *self._withdraw()]
        if job.phase not in ("Pending", "Running"):
            return []
        if not self._admitted and (why := self._queue_problem(blueprint.spec.queue)):
            moved = self.group and self.group.spec.queue != blueprint.spec.queue
            return [*self._say(job.phase, why), *(self._withdraw() if moved else ())]
        if patch := self._store_defaults(blueprint):
            return [patch]
        phase, why = next_phase(job.phase, blueprint, self.roster)
        if job.status.state.phase and phase != job.phase:
            # The phase is stored before anything follows from it.
            return self._say(phase, why)
        steps = self._build(blueprint)
        return [*self._say(job.phase, self._explain(blueprint, building=bool(steps))), *steps]

    @property
    def _admitted(self) -> bool:
        return self.roster.size > 0 or (self.group is not None and self.group.admitted)

    def _queue_problem(self, name: str) -> Why | None:
        if not (queue := self.store[Queue].get(name)):
            # The default queue is on its way: the queue controller creates it.
            return Why("QueueNotFound", f"Queue {name} does not exist", warning=name != keys.DEFAULT_QUEUE)
        if not queue.open:
            return Why("QueueNotOpen", f"Queue {name} is {queue.status.state}", warning=True)
        return None

    def _store_defaults(self, blueprint: Blueprint) -> Patch | None:
        job = self.job
        if job.spec != blueprint.spec:
            return Patch(job, {"spec": merge_patch(as_json(job.spec), as_json(blueprint.spec))}, guarded=True)
        queue = self.store[Queue].get(job.spec.queue)
        if queue and queue.spec.extend_clusters and keys.JOB_FORWARDING not in job.annotations:
            return Patch(job, {"metadata": {"annotations": {keys.JOB_FORWARDING: "true"}}})
        return None

    # Children

    def _build(self, blueprint: Blueprint) -> list[Step]:
        job, group = self.job, self.group
        if not group:
            exists = (PodGroup, key_of(job.namespace, group_name(job))) in self.store.unreadable
            return [] if exists else [create_group(job, blueprint.group)]
        if patch := update_group(group, blueprint.group):
            return [patch]
        return self._create_pods(blueprint, group) if group.admitted and not group.terminating else []

    def _create_pods(self, blueprint: Blueprint, group: PodGroup) -> list[Step]:
        """A task whose pods are refused gets one try at a time, and does not hold up the other tasks."""
        refused = self.memo.refused_tasks
        if not self.failure:
            refused.clear()
        elif isinstance(request := self.failure.request, Create) and request.kind is Pod:
            refused.add(request.body["metadata"]["labels"][keys.TASK_SPEC])
        tasks = blueprint.tasks
        batch = list(islice(self._missing([t for t in tasks if t.name not in refused], group), BATCH))
        retry = islice(self._missing([t for t in tasks if t.name in refused], group), 1)
        return [Together(batch), *retry] if batch else [*retry]

    def _missing(self, tasks: list[Task], group: PodGroup) -> Iterator[Create]:
        job = self.job
        for task in tasks:
            for index in self.roster.tasks[task.name].missing(task.replicas):
                if (Pod, key_of(job.namespace, pod_name(job, task, index))) not in self.store.unreadable:
                    yield Create(Pod, build_pod(job, task, index, group.name))

    def _tear_down(self) -> list[Step]:
        """Finished pods stay, for their logs."""
        if self.roster.active:
            return [Together([Delete(pod) for pod in islice(self.roster.active.values(), BATCH)])]
        return self._delete_group()

    def _withdraw(self) -> list[Step]:
        """A Job that cannot start must not be admitted, or stay so, on what it asked for before an edit."""
        return [] if self.roster.size else self._delete_group()

    def _delete_group(self) -> list[Step]:
        return [Delete(self.group)] if self.group and not self.group.terminating else []

    # Status

    def _explain(self, blueprint: Blueprint, building: bool) -> Why:
        state = self.job.status.state
        if building and (refusal := refused_create(self.failure)):
            return Why(_FAILED_CREATE, refusal, warning=True)
        if building and state.reason == _FAILED_CREATE:
            return Why(state.reason, state.message)
        for task in blueprint.tasks:
            if len(self.roster.tasks[task.name].pods) > task.replicas:
                message = f"Pumice does not scale down yet: the extra pods of task {task.name} stay"
                return Why("Unsupported", message, warning=True)
        waiting = self.group.condition("Unschedulable") if self.group else None
        if self.job.phase == "Pending" and waiting and waiting.status == "True":
            return Why(waiting.reason, waiting.message, waiting=True)
        return Why()

    def _say(self, phase: str, why: Why) -> list[Effect]:
        job = self.job
        status = in_phase(job, counted(job, self.roster), phase, why, self.now)
        if why.warning and status.state != job.status.state:
            warning = Record(job, why.reason, why.message, warning=True)
            return [*self._publish(status, urgent=True), warning]
        effects = self._publish(status, urgent=phase != job.status.state.phase)
        written = any(isinstance(effect, Patch) for effect in effects)
        if why.waiting and written and why.reason != job.status.state.reason:
            effects.append(Record(job, "PodGroupPending", why.message, warning=True))
        return effects

    def _publish(self, status: JobStatus, urgent: bool = False) -> list[Effect]:
        """What is not urgent waits a moment, so that a burst of pod events costs one write."""
        memo = self.memo
        if status == self.job.status:
            memo.report_at = None
            return []
        if memo.report_at is None:
            memo.report_at = self.now + _REPORT_EVERY
        if not urgent and self.now < memo.report_at:
            return [WakeAt(memo.report_at)]
        memo.report_at = None
        return [write_status(self.job, status, Lane.CONTROL if urgent else Lane.REPORT)]
