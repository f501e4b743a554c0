"""Refuses an object whose values Pumice could not read, at the line of the value."""

import re
from typing import Any, TypeVar

import msgspec

from pumice.api import keys
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.names import is_subdomain
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod, PodSpec
from pumice.api.kubernetes.workloads import Workload
from pumice.api.meta import Json, Kind, ObjectMeta
from pumice.api.mistakes import FieldPath, spelt
from pumice.api.quantity import ResourceList, parse_resources
from pumice.api.times import parse_duration
from pumice.api.volcano.batch import Job, JobSpec, Task
from pumice.api.volcano.cronjob import CronJob
from pumice.api.volcano.flow import JobTemplate
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.api.yaml_values import Step
from pumice.inputs.templates import PodTemplate

T = TypeVar("T")


class Invalid(Exception):
    def __init__(self, path: FieldPath, cause: str) -> None:
        super().__init__(f"{spelt(path)}: {cause}" if path else cause)
        self.path = path


def validate(kind: Kind, document: Json) -> None:
    typed = convert(document, kind, ())
    if (created := typed.metadata.creation_timestamp) and not created.tzinfo:
        raise Invalid(("metadata", "creationTimestamp"), "it needs a time zone, as in 2026-03-01T09:00:00Z")
    for field, name in (("name", typed.name), ("namespace", typed.namespace)):
        if name and not typed.uid and not is_subdomain(name):
            raise Invalid(("metadata", field), f"{name[:70]!r} is not a name of a-z, 0-9, '-' and '.'")
    if isinstance(typed, Pod):
        _pod(typed.metadata, typed.spec, ())
    elif isinstance(typed, Job):
        _durations(typed.metadata, ())
        _tasks(typed.spec, ("spec",))
    elif isinstance(typed, JobTemplate):
        _tasks(convert(typed.spec, JobSpec, ("spec",)), ("spec",))
    elif isinstance(typed, CronJob):
        path = ("spec", "jobTemplate", "spec")
        _tasks(convert(typed.spec.job_template.spec, JobSpec, path), path)
    elif isinstance(typed, Reservation):
        _template(typed.spec.template or {}, ("spec", "template"))
    elif isinstance(typed, Workload):
        _durations(typed.metadata, ())
        _template(document.get("spec", {}).get("template", {}), ("spec", "template"))
    elif isinstance(typed, Node):
        if not typed.status.allocatable and not typed.uid:
            raise Invalid(("status", "allocatable"), "it is missing, so the node has no room")
        _amounts(typed.status.allocatable, ("status", "allocatable"))
    elif isinstance(typed, Queue):
        _amounts(typed.spec.capability, ("spec", "capability"))
        _amounts(typed.spec.deserved, ("spec", "deserved"))
        _amounts(typed.spec.guarantee.resource, ("spec", "guarantee", "resource"))
    elif isinstance(typed, PodGroup):
        _amounts(typed.spec.min_resources, ("spec", "minResources"))


def convert(value: Any, type: type[T], path: FieldPath) -> T:
    try:
        return msgspec.convert(value, type)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).partition(" - at `$")
    steps: list[Step] = []
    for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", where.partition("[...]")[0]):
        steps.append(name or int(index))
        value = value.get(name) if name else value[int(index)]
    if re.match("Expected `str`, got `(int|float|bool)`", cause):
        cause = "it must be text; put it in quotes"
        if where.endswith("[...]`") and isinstance(value, dict):
            steps += [key for key, part in value.items() if not isinstance(part, str)][:1]
    raise Invalid((*path, *steps), cause[0].lower() + cause[1:].replace("`", ""))


def _tasks(spec: JobSpec, path: FieldPath) -> None:
    for position, task in enumerate(spec.raw_tasks):
        place = (*path, "tasks", position)
        _template(convert(task, Task, place).template, (*place, "template"))


def _template(template: Json, path: FieldPath) -> None:
    typed = convert(template, PodTemplate, path)
    _pod(typed.metadata, typed.spec, path)


def _pod(metadata: ObjectMeta, spec: PodSpec, path: FieldPath) -> None:
    _durations(metadata, path)
    for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for position, container in enumerate(containers):
            resources = (*path, "spec", field, position, "resources")
            _amounts(container.resources.requests, (*resources, "requests"))
            _amounts(container.resources.limits, (*resources, "limits"))


def _durations(metadata: ObjectMeta, path: FieldPath) -> None:
    for key in (keys.RUN_FOR, keys.START_AFTER, keys.STOP_AFTER):
        try:
            if (text := metadata.annotations.get(key, "never")) != "never":
                parse_duration(text)
        except ValueError as error:
            raise Invalid((*path, "metadata", "annotations", key), str(error)) from None


def _amounts(amounts: ResourceList, path: FieldPath) -> None:
    for name, amount in amounts.items():
        try:
            parse_resources({name: amount})
        except ValueError as error:
            raise Invalid((*path, name), str(error).removeprefix(f"{name}: ")) from None
