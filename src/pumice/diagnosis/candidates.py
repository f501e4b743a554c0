"""Changes that are worth a trial, as ladders from the smallest to the largest. Only a trial proves one."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from pumice.api import keys
from pumice.api.koordinator.coscheduling import GROUP_PREFIX
from pumice.api.kubernetes.node import Node, tolerated
from pumice.api.kubernetes.pod import PodSpec
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.meta import Json, Object, key_of
from pumice.api.quantity import Resources, add, format_resources, parse_resources
from pumice.api.volcano.batch import Job, owning_job
from pumice.api.volcano.cards import offer_of
from pumice.api.volcano.queue_tree import QueueTree
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.diagnosis.changes import (
    HOSTNAME,
    AddNodes,
    Changes,
    CreateQueue,
    OpenQueue,
    RaiseQuota,
    Scale,
    Uncordon,
)
from pumice.diagnosis.standing import line, need, waiting_tasks
from pumice.diagnosis.whatif import Trial
from pumice.scheduler.filters.node_rules import node_affinity
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.simulator.documents import received

MOST_NEW_NODES = 2_000
_MOST_NODE_MODELS = 3


@dataclass(frozen=True, slots=True)
class Ladder:
    """Its rungs are numbered from 1 to `top`."""

    rung: Callable[[int], Changes]
    top: int
    guess: int


def queue_changes(name: str, trial: Trial) -> Changes:
    """What it takes for the queue to admit anything."""
    queues = trial.scheduler.state.store[Queue]
    if not (queue := queues.get(name)):
        return (CreateQueue(name),) if name else ()
    family = [*reversed(QueueTree(queues, lambda _: {}).ancestors(queue)), queue]
    return tuple(OpenQueue(each.name) for each in family if not each.open)


def job_of(gang: Gang, trial: Trial) -> Job | None:
    owner = owning_job(gang.group)
    jobs = trial.scheduler.state.store[Job]
    return jobs.get(key_of(gang.group.namespace, owner.name)) if owner and gang.group else None


def fewer_workers(gang: Gang, trial: Trial) -> Ladder | None:
    """Rung n takes n pods away from the largest task, or from a PodGroup's minimum."""
    if job := job_of(gang, trial):
        tasks = job.spec.tasks()
        free = [position for position, task in enumerate(tasks) if not task.partition_policy]
        if not free:
            return None
        position = max(free, key=lambda position: tasks[position].replicas)
        size = tasks[position].replicas
        top = min(size - 1, sum(task.replicas for task in tasks) - (job.spec.min_success or 0))
        return Ladder(lambda n: (_scale_job(job, position, size - n),), top, size // 2) if top > 0 else None
    if gang.name.startswith(GROUP_PREFIX):
        return None  # Its minimum is set elsewhere, and the controller would undo the edit.
    if (group := gang.group) and not group.controller and (size := gang.min_member) > 1:
        return Ladder(lambda n: (_scale_group(group, size - n),), size - 1, size // 2)
    return None


def _scale_job(job: Job, position: int, count: int) -> Scale:
    tasks, raw = job.spec.tasks(), list(job.spec.raw_tasks)
    task, minimums = tasks[position], sum(task.minimum for task in tasks)
    raw[position] = raw[position] | {"replicas": count, "minAvailable": min(task.minimum, count)}
    least = job.spec.min_available or minimums
    if least >= minimums:
        least -= task.minimum - min(task.minimum, count)
    least = min(least, sum(task.replicas for task in tasks) - task.replicas + count)
    patch = {"spec": {"minAvailable": least, "tasks": raw}}
    return Scale("Job", job.namespace, job.name, task.name or f"default{position}", count, patch)


def _scale_group(group: PodGroup, count: int) -> Scale:
    spec: Json = {"minMember": count}
    if whole := parse_resources(group.spec.min_resources):
        part = {name: math.ceil(amount * count / group.spec.min_member) for name, amount in whole.items()}
        spec["minResources"] = format_resources(part)
    return Scale("PodGroup", group.namespace, group.name, "", count, {"spec": spec})


def more_quota(gang: Gang, subject: Object, trial: Trial) -> Ladder | None:
    """The lowest rung holds this gang. Each further one also holds the next that waits under the same cap.

    Ancestors are raised too. Whether they have to be is for a trial to show.
    """
    state = trial.scheduler.state
    tree = QueueTree(state.store[Queue], lambda _: {})
    lineage = {
        name: [name, *(ancestor.name for ancestor in tree.ancestors(queue))]
        for name, queue in state.store[Queue].items()
    }
    totals: dict[str, Resources] = {name: {} for name in lineage.get(gang.queue.name, ())}

    def charge(queue: str, amounts: Resources) -> None:
        for name in totals.keys() & lineage.get(queue, ()):
            add(totals[name], amounts)

    for queue in state.queues.values():
        charge(queue.name, queue.allocated)
    rungs: list[Changes] = []
    for each in (gang, *(other for other in line(trial) if other is not gang)):
        charge(each.queue.name, need(each, subject if each is gang else None))
        raises = (_raise(state.queues[name], total) for name, total in totals.items() if name in state.queues)
        if (rung := tuple(filter(None, raises))) and rung not in rungs[-1:]:
            rungs.append(rung)
    return Ladder(lambda n: rungs[n - 1], len(rungs), 1) if rungs else None


def _raise(queue: QueueState, total: Resources) -> RaiseQuota | None:
    raised = {name: total[name] for name, most in queue.capability.items() if total.get(name, 0) > most}
    raised.pop("pods", None)
    if not raised:
        return None
    gains = {name: amount - queue.capability[name] for name, amount in raised.items()}
    return RaiseQuota(queue.name, format_resources(gains), {"spec": {"capability": format_resources(raised)}})


def uncordoning(gang: Gang, trial: Trial) -> Ladder | None:
    suits = _suitability(_pod_specs(gang, trial), trial)
    cordoned = [node for node in _nodes(trial) if node.spec.unschedulable and suits(node)]
    nodes = trial.scheduler.state.nodes
    busy = {node.name: len(tasks) for node, tasks in zip(nodes.objects, nodes.tasks, strict=False) if node}
    names = sorted((node.name for node in cordoned), key=lambda name: (busy.get(name, 0), name))
    return Ladder(lambda n: (Uncordon(tuple(sorted(names[:n]))),), len(names), 1) if names else None


def more_nodes(gang: Gang, trial: Trial) -> Iterator[Ladder]:
    """One ladder for each of the most promising kinds of node."""
    pods, waiting = _pod_specs(gang, trial), line(trial)
    suits = _suitability(pods, trial)
    mentioned = msgspec.json.encode(pods).decode()
    models: dict[object, Node] = {}
    for node in sorted(_nodes(trial), key=lambda node: (node.spec.unschedulable, node.name)):
        labels = frozenset(pair for pair in node.labels.items() if f'"{pair[0]}"' in mentioned)
        taints = tuple(taint for taint in node.spec.taints if taint.key != keys.CORDON_TAINT)
        likeness = labels - {(HOSTNAME, node.labels.get(HOSTNAME))}, taints
        models.setdefault((likeness, frozenset(node.status.allocatable.items())), node)
    own, state = need(gang), trial.scheduler.state
    lacking = dict(state.nodes.total_used)
    add(lacking, state.nodes.total, -1)
    for other in waiting[: waiting.index(gang) + 1] if gang in waiting else ():
        add(lacking, need(other))

    def nodes_for(amounts: Resources, node: Node) -> int:
        room = offer_of(node)
        return max(
            (math.ceil(amounts.get(name, 0) / room[name]) for name in own if room.get(name)), default=1
        )

    def rank(node: Node) -> tuple[int, int, int]:
        # Of nodes that serve equally, the plainer one: nobody buys GPUs for a job that wants none.
        return -suits(node), nodes_for(own, node), len(node.status.allocatable)

    def ladder(node: Node) -> Ladder:
        one_each = sum(max(other.min_member, len(waiting_tasks(other))) for other in waiting)
        guaranteed: Resources = {}
        for queue in state.queues.values():
            add(guaranteed, queue.guarantee)
        guess = nodes_for(lacking, node)
        top = min(max(one_each, guess, 1) + nodes_for(guaranteed, node), MOST_NEW_NODES)
        return Ladder(lambda n: (AddNodes(node.name, n),), top, guess)

    suitable = [node for node in models.values() if suits(node)]
    return map(ladder, sorted(suitable, key=rank)[:_MOST_NODE_MODELS])


def _nodes(trial: Trial) -> list[Node]:
    return list(trial.scheduler.state.store[Node].values())


def _pod_specs(gang: Gang, trial: Trial) -> list[PodSpec]:
    """One of each shape. A Job that is not admitted has only its templates."""
    specs = list({task.shape: task.pod.spec for task in waiting_tasks(gang)}.values())
    if not specs and (job := job_of(gang, trial)):
        with suppress(msgspec.ValidationError):
            specs = [
                msgspec.convert(received(t.template.get("spec") or {}), PodSpec) for t in job.spec.tasks()
            ]
    return specs


def _suitability(pods: Sequence[PodSpec], trial: Trial) -> Callable[[Node], int]:
    """How many of these pods a node could take if it were empty and uncordoned, judged roughly."""
    nodes = trial.scheduler.state.nodes
    rows = {node.name: row for row, node in enumerate(nodes.objects) if node}
    refusals = [list(node_affinity(pod, nodes)) for pod in pods]

    def suits(node: Node) -> int:
        taints = [
            t for t in node.spec.taints if t.effect != "PreferNoSchedule" and t.key != keys.CORDON_TAINT
        ]
        with suppress(ValueError, KeyError):  # A node or template with a bad quantity suits nothing.
            room, row = offer_of(node), rows[node.name]
            return sum(
                not any(refusal.nodes[row] for refusal in refused)
                and all(tolerated(taint, pod.tolerations) for taint in taints)
                and all(amount <= room.get(name, 0) for name, amount in pod_requests(pod).items())
                for pod, refused in zip(pods, refusals, strict=True)
            )
        return 0

    return suits
