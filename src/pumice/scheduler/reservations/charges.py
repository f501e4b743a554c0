"""What a gang need not be charged or admitted for, because it would draw that from its Reservations."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import OwnerReference
from pumice.api.quantity import Resources, add
from pumice.api.volcano.batch import Job, job_of, pod_name
from pumice.scheduler.reservations.stand_ins import with_default_requests
from pumice.scheduler.state.gangs import Gang, total_request
from pumice.scheduler.state.rooms import Room
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task


def net_request(batch: Sequence[Task], choices: Iterable[tuple[Task, Iterable[Room]]]) -> Resources:
    """What the batch adds to its queue's usage if each task draws on the first of its rooms that it can."""
    request = total_request(batch)
    for room, drawn in _draws(choices, {}):
        if room.pays_for(batch[0].gang):
            add(request, drawn, -1)
    return request


def note_reserved(gang: Gang, state: State) -> None:
    """Before a vote on its admission. No room counts for two gangs that have yet to start."""
    gang.reserved, gang.prepaid = {}, {}
    if not state.rooms.by_uid:
        return
    tasks = gang.having(Status.PENDING, Status.BLOCKED) or _pods_to_come(gang, state)
    choices = [(task, rooms) for task in tasks if (rooms := state.rooms.open_to(task))]
    idle = {room: room.idle for _, rooms in choices for room in rooms}
    for room, left in idle.items():
        room.expected = {
            g: n for g, n in room.expected.items() if g.admitted and not g.ran and not g.hopeless
        }
        for amounts in room.expected.values():
            add(left, amounts, -1)
    for room, drawn in _draws(choices, idle):
        add(room.expected.setdefault(gang, {}), drawn)
        add(gang.reserved, drawn)
        if room.pays_for(gang):
            add(gang.prepaid, drawn)


def _draws(
    choices: Iterable[tuple[Task, Iterable[Room]]], idle: dict[Room, Resources]
) -> Iterator[tuple[Room, Resources]]:
    for task, rooms in choices:
        request = task.shape.request
        for room in rooms:
            left = idle[room] if room in idle else idle.setdefault(room, room.idle)
            drawn = {name: min(n, request[name]) for name, n in left.items() if n > 0 and name in request}
            if drawn and room.holds_all_of(request, left):
                add(left, drawn, -1)
                yield room, drawn
                break


def _pods_to_come(gang: Gang, state: State) -> Iterator[Task]:
    """A Job has no pods until it is admitted. These have what an owner entry can name, but for a UID."""
    if not (job := job_of(gang.group, state.store[Job]) if gang.group else None):
        return
    try:
        templates = [(task, msgspec.convert(task.template, Pod)) for task in job.spec.tasks()]
    except msgspec.ValidationError:
        return  # The Job's controller says so.
    owner = OwnerReference(api_version=Job.api.api_version, kind=Job.api.kind, name=job.name, uid=job.uid)
    for task, pod in templates:
        labels = pod.labels | {
            keys.JOB_NAME: job.name,
            keys.JOB_NAMESPACE: job.namespace,
            keys.QUEUE_NAME: job.spec.queue,
            keys.TASK_SPEC: task.name,
        }
        metadata = replace(pod.metadata, namespace=job.namespace, owner_references=(owner,))
        shape = state.shapes.of(with_default_requests(replace(pod, metadata=metadata)))
        for index in range(min(task.replicas, gang.min_member)):
            name, own = pod_name(job.name, task.name, index), labels | {keys.TASK_INDEX: str(index)}
            yield Task(replace(pod, metadata=replace(metadata, name=name, labels=own)), shape, gang)
