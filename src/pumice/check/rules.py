"""Puts each object to the rules of the controller that would take it."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC

import msgspec
from msgspec.structs import replace

from pumice.api import keys
from pumice.api.errors import hint
from pumice.api.koordinator.reservation import Reservation
from pumice.api.mistakes import FieldPath, Mistakes
from pumice.api.times import positive_duration
from pumice.api.volcano import queue_checks, refusals
from pumice.api.volcano.batch import Job
from pumice.api.volcano.cronjob import CronJob
from pumice.api.volcano.flow import JobFlow
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.api.volcano.task_topology import topology_mistakes
from pumice.api.volcano.topology import HyperNode, resolve
from pumice.check.findings import Finding
from pumice.check.manifests import Manifest, Manifests
from pumice.check.topologies import topologies
from pumice.controllers.cronjob.runs import job_for
from pumice.controllers.cronjob.schedule import schedule_of
from pumice.controllers.job import plugins, validation
from pumice.controllers.job.defaults import with_defaults
from pumice.controllers.job.group import group_spec
from pumice.controllers.job.queues import not_a_leaf
from pumice.controllers.jobflow import validation as flows
from pumice.scheduler.reservations.stand_ins import stand_in
from pumice.simulator.admission import SYSTEM_PRIORITIES

_BUILT_IN_QUEUES = (keys.DEFAULT_QUEUE, keys.ROOT_QUEUE)
_SOME_RUN = 1_800_000_000
"""Its Job's name is as long as any in this century."""


def check_rules(manifests: Manifests) -> Iterator[Finding]:
    annotated = [queue for queue in manifests.queues.values() if keys.HIERARCHY in queue.annotations]
    broken_domains = resolve(manifests.hypernodes, {}).problems
    for manifest in manifests.all:
        match found := manifest.object:
            case Job():
                for path, message in _job_mistakes(found, manifests):
                    yield from manifest.error(path, message)
                if why := not_a_leaf(manifests.queues, found.spec.queue or keys.DEFAULT_QUEUE):
                    yield from manifest.error(("spec", "queue"), why.message)
            case CronJob():
                yield from _in_cronjob(manifest, found, manifests)
            case JobFlow():
                for path, message in flows.mistakes(found):
                    yield from manifest.error(path, message)
                for path, message in flows.ignored(found):
                    yield from manifest.warning(path, message)
            case PodGroup():
                for path, topology in topologies(manifest):
                    for message in validation.topology_mistakes(topology):
                        yield from manifest.error(path, message)
            case Queue():
                yield from _in_queue(manifest, found, manifests, annotated)
            case HyperNode() if found.name in broken_domains and not manifest.fields.findings:
                message = f'HyperNode "{found.name}": {broken_domains[found.name]}'
                yield from manifest.error(("spec", "members"), message)
            case Reservation() if not manifest.fields.findings:
                try:
                    stand_in(found)
                except ValueError as problem:
                    yield from manifest.error(("spec",), f'Reservation "{found.name}": {problem}')
        for key, message in topology_mistakes(found) if isinstance(found, Job | PodGroup) else ():
            yield from manifest.error(("metadata", "annotations", key), message)
        yield from _in_references(manifest, manifests)


def _job_mistakes(job: Job, manifests: Manifests) -> Mistakes:
    mistakes = Mistakes()
    with mistakes.at(("spec", "tasks")):
        spec = with_defaults(job, keys.DEFAULT_SCHEDULER)
        tasks = spec.tasks()
        for path, message in validation.mistakes(job, spec, tasks):
            mistakes.add(path, message + _hint_for(job, path, message))
        for name, arguments in job.spec.plugins.items():
            try:
                plugins.Plugins(job.name, replace(spec, plugins={name: arguments}), tasks)
            except ValueError as problem:
                advice = "" if name in plugins.JOB_PLUGINS else hint(name, plugins.JOB_PLUGINS)
                mistakes.add(("spec", "plugins", name), f"{problem}{advice}")
        for position, task in enumerate(tasks):
            if not task.template.get("spec", {}).get("containers"):
                path = ("spec", "tasks", position, "template", "spec")
                mistakes.add(path, f"the template of task {task.name} has no containers")
        if (estimate := spec.running_estimate) and not positive_duration(estimate):
            message = f"runningEstimate is {estimate[:40]!r}, and must be a duration above zero, such as 2h"
            mistakes.add(("spec", "runningEstimate"), message)
        group_spec(spec, tasks, manifests.classes)
    return mistakes


def _in_cronjob(manifest: Manifest, cron: CronJob, manifests: Manifests) -> Iterator[Finding]:
    if isinstance(mistakes := schedule_of(cron, UTC), Mistakes):
        for path, message in mistakes:
            yield from manifest.error(path, message)
    job = msgspec.convert(job_for(cron, _SOME_RUN, UTC), Job)
    for path, message in _job_mistakes(job, manifests):
        yield from manifest.error(("spec", "jobTemplate", *path), message)


def _hint_for(job: Job, path: FieldPath, message: str) -> str:
    if message.endswith(refusals.BAD_ACTION):
        owner = job.spec.tasks()[int(path[2])] if path[1] == "tasks" else job.spec
        return hint(owner.policies[int(path[-2])].action, refusals.ACTIONS)
    return ""


def _in_queue(
    manifest: Manifest, queue: Queue, manifests: Manifests, annotated: list[Queue]
) -> Iterator[Finding]:
    parent = queue.spec.parent
    elsewhere = parent and parent not in manifests.queues and queue.name != keys.ROOT_QUEUE
    for path, message in queue_checks.mistakes(queue, manifests.tree, annotated):
        if not (elsewhere and path == ("spec", "parent")):
            yield from manifest.error(path, f'Queue "{queue.name}": {message}')


def _in_references(manifest: Manifest, manifests: Manifests) -> Iterator[Finding]:
    """Only of kinds that the files have some of. Other kinds are presumably kept elsewhere."""

    def look_up(
        path: FieldPath, name: str | None, kind: str, known: Collection[str], built_in: Collection[str] = ()
    ) -> Iterator[Finding]:
        if name and known and name not in known and name not in built_in:
            message = f'{kind} "{name}" is not in these files, so it must exist on the cluster'
            yield from manifest.warning(path, message + hint(name, known))

    fields, found = manifest.fields, manifest.object
    queues: dict[FieldPath, str | None] = {}
    classes = {path: spec.get("priorityClassName") for path, spec in fields.pod_specs.items()}
    if isinstance(found, Job | PodGroup):
        queues["spec", "queue"], classes["spec",] = found.spec.queue, found.spec.priority_class_name
    elif isinstance(found, Queue) and found.name != keys.ROOT_QUEUE:
        queues["spec", "parent"] = found.spec.parent
    for path, metadata in fields.metadata.items():
        notes, place = metadata.get("annotations", {}), (*path, "annotations")
        queues[*place, keys.QUEUE_ANNOTATION] = notes.get(keys.QUEUE_ANNOTATION)
        yield from look_up(
            (*place, keys.GROUP_NAME), notes.get(keys.GROUP_NAME), "PodGroup", manifests.groups
        )
        with suppress(KeyError):
            unclaimed = not fields.pod_specs[*path[:-1], "spec"].get("schedulerName")
            if unclaimed and keys.GROUP_NAME in notes and not isinstance(found, CronJob | Job | Reservation):
                message = "the pod names a PodGroup but no schedulerName, so kube-scheduler would place it"
                yield from manifest.warning((*place, keys.GROUP_NAME), message)
    for position, step in enumerate(found.spec.flows if isinstance(found, JobFlow) else ()):
        yield from look_up(("spec", "flows", position, "name"), step.name, "JobTemplate", manifests.templates)
    for path, name in queues.items():
        yield from look_up(path, name, "Queue", manifests.queues, _BUILT_IN_QUEUES)
    for path, name in classes.items():
        place = (*path, "priorityClassName")
        yield from look_up(place, name, "PriorityClass", manifests.classes, tuple(SYSTEM_PRIORITIES))
