"""Creates each step's Job once the steps that it depends on have completed."""

from collections.abc import Iterator
from typing import Any

from pumice.api import keys
from pumice.api.effects import Create, Delete, Effect, Failure, Record, Together
from pumice.api.meta import Key, key_of
from pumice.api.patches import as_json, merge_patch, patch_status
from pumice.api.volcano.batch import Job
from pumice.api.volcano.flow import JobFlow, JobFlowStatus, JobTemplate, flow_of, origin
from pumice.controllers.children import refused_create
from pumice.controllers.jobflow.status import status_of
from pumice.controllers.jobflow.validation import ignored, mistakes
from pumice.runtime.problems import report_problem
from pumice.runtime.store import Change, Store

_MOST_PROBLEMS = 5


class JobFlowController:
    name = "jobflow-controller"
    kinds = (JobFlow, JobTemplate, Job)

    def __init__(self, store: Store) -> None:
        self._store = store
        self._jobs = store.index(Job, _owner_uid)
        self._unfinished = store.index(JobFlow, _namespace_while_unfinished)
        # By the flow's UID: finished Jobs that someone deleted, until their outcome is on record.
        self._departed: dict[str, dict[str, Job]] = {}

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        old, new, found = change.old, change.new, change.latest
        if change.kind is JobFlow:
            if not new:
                self._departed.pop(found.uid, None)
            yield found.key
        elif change.kind is JobTemplate:
            if not (old and new and old.spec == new.spec):
                for key, flow in self._unfinished[found.namespace].items():
                    if any(step.name == found.name for step in flow.spec.flows):
                        yield key
        elif owner := flow_of(found, self._store[JobFlow]):
            if not new and found.finished:
                self._departed.setdefault(owner.uid, {})[found.name] = found
            yield owner.key
        elif not new:
            # It may have had the name that a step needs.
            waiting = self._unfinished[found.namespace]
            yield from (key for key, flow in waiting.items() if found.name.startswith(flow.job_name("")))

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        if not (flow := self._store[JobFlow].get(key)) or flow.terminating:
            return []
        jobs = [job for job in self._jobs[flow.uid].values() if job.namespace == flow.namespace]
        status = status_of(flow, [*self._departed.get(flow.uid, {}).values(), *jobs], now)
        if status == flow.status:
            self._departed.pop(flow.uid, None)
        creates, problems = ([], []) if status.finished else self._next_jobs(flow, status)
        if creates and (refusal := refused_create(failure)):
            problems.insert(0, refusal)
        problems += (mistake.message for mistake in ignored(flow))

        effects: list[Effect] = []
        if status != flow.status or creates:
            # Even if it changes nothing, the guard proves that no outcome is missing from the cached flow.
            changes = merge_patch(as_json(flow.status), as_json(status))
            effects += [patch_status(flow, changes), *_news(flow, status)]
        effects += report_problem(flow, _in_brief(problems))
        if creates:
            names = (create.body["metadata"]["name"] for create in creates)
            effects += [Together(creates), *(Record(flow, "Created", f"Created Job {n}") for n in names)]
        if flow.status.state.phase == "Succeed" and flow.spec.job_retain_policy == "delete":
            deletes = [Delete(job) for job in jobs if not job.terminating]
            effects += [Together(deletes)] if deletes else []
        return effects

    def _next_jobs(self, flow: JobFlow, status: JobFlowStatus) -> tuple[list[Create], list[str]]:
        """The Jobs that are due, and what keeps a step from starting, now or when its turn comes."""
        if problems := [mistake.message for mistake in mistakes(flow)]:
            return [], problems
        started, completed = {record.name for record in status.job_status_list}, set(status.completed_jobs)
        creates = []
        for step in flow.spec.flows:
            if (name := flow.job_name(step.name)) in started:
                continue
            if not (template := self._store[JobTemplate].get(key_of(flow.namespace, step.name))):
                problems.append(f"JobTemplate {step.name} does not exist in namespace {flow.namespace}")
            elif key_of(flow.namespace, name) in self._store[Job]:
                problems.append(f"step {step.name} needs the name {name}, which another Job has")
            elif completed.issuperset(map(flow.job_name, step.depends_on.targets)):
                creates.append(_job(flow, template))
        return creates, problems


def _job(flow: JobFlow, template: JobTemplate) -> Create:
    marks = {keys.CREATED_BY_JOB_FLOW: origin(flow), keys.CREATED_BY_JOB_TEMPLATE: origin(template)}
    metadata = {
        "name": flow.job_name(template.name),
        "namespace": flow.namespace,
        "labels": marks,
        "annotations": marks,
        "ownerReferences": [flow.as_owner()],
    }
    return Create(Job, {"metadata": metadata, "spec": template.spec})


def _news(flow: JobFlow, status: JobFlowStatus) -> Iterator[Record]:
    if flow.status.finished or not status.finished:
        return
    if status.state.phase == "Succeed":
        yield Record(flow, "Succeed", "Every step has completed")
    else:
        ended = ", ".join((*status.failed_jobs, *status.terminated_jobs))
        yield Record(flow, "Failed", f"No further step starts, since {ended} did not complete", warning=True)


def _in_brief(problems: list[str]) -> str | None:
    more = len(problems) - _MOST_PROBLEMS
    return "; ".join(problems[:_MOST_PROBLEMS] + [f"and {more} more"] * (more > 0)) or None


def _owner_uid(job: Job) -> str | None:
    return owner.uid if (owner := job.controller) and owner.kind == JobFlow.api.kind else None


def _namespace_while_unfinished(flow: JobFlow) -> str | None:
    return None if flow.status.finished else flow.namespace
