"""Finds the gangs that only fragmentation keeps waiting, and plans for the first that can be helped."""

import hashlib
from collections.abc import Container
from dataclasses import dataclass, field
from itertools import islice

import msgspec
import numpy as np

from pumice.api.koordinator.reservation_use import needs_reservation
from pumice.api.meta import Key
from pumice.api.quantity import format_resources
from pumice.api.times import parse_duration
from pumice.defragment.movable import Movable
from pumice.defragment.plan import VERSION, HeldNode, Move, Plan
from pumice.defragment.planner import Planner, Solution
from pumice.defragment.settings import Settings
from pumice.scheduler.placing.placement import Miss, Placement
from pumice.scheduler.state.gangs import Gang, total_request
from pumice.scheduler.state.nodes import Mask
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.topology.search import homes_to_clear
from pumice.scheduler.waiting.eligibility import gang_obstacle, queue_obstacle

_MOST_DOMAINS = 8


@dataclass(slots=True)
class Findings:
    plan: Plan | None = None
    stuck: list[Key] = field(default_factory=list)
    """These fit the free room in total, and no allowed moves were found that start them."""


def search(
    placement: Placement, settings: Settings, now: float, skip: Container[Key] = (), most_gangs: int = 4
) -> Findings:
    state, tiers, findings = placement.state, placement.tiers, Findings()
    waited_since = now - parse_duration(settings.arguments.min_wait)
    gangs = [gang for gang in state.gangs.values() if gang.key not in skip and _waits(placement, gang)]
    if not gangs:
        return findings
    movable, clearable = Movable(state, settings, now), state.nodes.present.copy()
    for row, node in state.nodes if settings.node_selectors else ():
        clearable[row] = all(selector.matches(node.labels) for selector in settings.node_selectors)
    for gang in sorted(
        gangs, key=lambda gang: (-gang.priority, tiers.queue_key(gang.queue, False), tiers.gang_key(gang))
    ):
        batch = tiers.grouping.batch(gang, placement.pending(gang))
        if not batch or max(task.pod.created for task in batch) > waited_since:
            continue
        if not _only_scattered(placement, gang, batch):
            continue
        if solution := _solve(placement, gang, batch, movable, clearable):
            findings.plan = _describe(placement, gang, solution, settings, now)
            break
        findings.stuck.append(gang.key)
        if len(findings.stuck) >= most_gangs:
            break
    return findings


def _solve(
    placement: Placement, gang: Gang, batch: list[Task], movable: Movable, clearable: Mask
) -> Solution | None:
    for home in islice(homes_to_clear(placement.placer, batch), _MOST_DOMAINS):
        with home:
            if solution := Planner(placement, gang, movable, clearable).run(batch):
                return solution
    return None


def _waits(placement: Placement, gang: Gang) -> bool:
    """A gang for which the scheduler already keeps room is left to it."""
    if not (gang.admitted and gang.count(Status.PENDING)) or gang.reserves or gang.hold:
        return False
    grouping = placement.tiers.grouping
    if gang.count(Status.PIPELINED, Status.PLACED, Status.VACANT) or grouping.ready(gang):
        return False
    return not (gang_obstacle(gang) or queue_obstacle(gang, placement.state) or grouping.too_few(gang))


def _only_scattered(placement: Placement, gang: Gang, batch: list[Task]) -> bool:
    request, placer = total_request(batch), placement.placer
    for name, amount in request.items():
        if np.maximum(placer.nodes.room(name, soon=False), 0).sum(dtype=float) < amount:
            return False
    if placement.tiers.limit_gang(gang, request) or any(needs_reservation(task.pod) for task in batch):
        return False
    with placement.plan.attempt():
        return isinstance(placement.place(gang, placement.pending(gang)), Miss)


def _describe(placement: Placement, gang: Gang, solution: Solution, settings: Settings, now: float) -> Plan:
    assert gang.group
    names = placement.state.nodes.names
    by_node: dict[str, list[Task]] = {}
    for task, row in solution.spots:
        by_node.setdefault(names[row], []).append(task)
    tolerations = {each: None for task, _ in solution.spots for each in task.pod.spec.tolerations}
    return Plan(
        version=VERSION,
        id=hashlib.sha256(f"{gang.group.uid} {now}".encode()).hexdigest()[:8],
        namespace=gang.group.namespace,
        pod_group=gang.name,
        pod_group_uid=gang.group.uid,
        scheduler_name=solution.spots[0][0].pod.spec.scheduler_name,
        timeout=settings.arguments.timeout,
        tolerations=tuple(msgspec.to_builtins(list(tolerations))),
        holds=tuple(
            HeldNode(node, tuple(task.pod.name for task in tasks), _amounts(tasks))
            for node, tasks in by_node.items()
        ),
        moves=tuple(
            Move(
                namespace=task.pod.namespace,
                pod=task.pod.name,
                uid=task.pod.uid,
                source=names[task.node],
                target=names[solution.targets[task]],
                frees=_amounts([task]),
                along_with="" if task is unit.tasks[0] else unit.tasks[0].pod.name,
            )
            for unit in solution.units
            for task in unit.tasks
        ),
    )


def _amounts(tasks: list[Task]) -> dict[str, str]:
    return format_resources({name: n for name, n in total_request(tasks).items() if name != "pods"})
