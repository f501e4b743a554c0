"""Timed backfill: held room is lent to gangs that will be gone in time, and taken back if they are not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pumice.api import keys
from pumice.api.indexes import decode_record, encode_record
from pumice.api.meta import Struct
from pumice.api.run_times import run_time
from pumice.api.volcano.batch import Job, job_of
from pumice.scheduler.eviction.evictor import Evictor
from pumice.scheduler.eviction.rules import protection
from pumice.scheduler.eviction.terms import EVICTABLE, Claim, Veto
from pumice.scheduler.eviction.victims import Victim, spare_and_nominate
from pumice.scheduler.placing.placement import Miss, Placement, Spots
from pumice.scheduler.placing.placer import copies_in
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.hold import Hold
from pumice.scheduler.state.nodes import Amounts, Nodes
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import Status, Task

_TO_START_AND_STOP = 10.0
_OVERRAN = "this pod was lent held room and has run for longer than it said"


class _Loan(Struct, frozen=True):
    version: Literal[1]
    until: int


@dataclass(frozen=True, slots=True)
class IdleRoomFor:
    """The condition that this many pods of a shape could fit if nothing were held."""

    nodes: Nodes
    shape: Shape
    count: int

    def met(self) -> bool:
        return int(_copies(self.nodes, self.shape).sum()) >= self.count


def _copies(nodes: Nodes, shape: Shape) -> Amounts:
    return copies_in(shape, lambda name: nodes.allocatable[name] - nodes.used[name])


def gone_by(placement: Placement, gang: Gang, now: float) -> float:
    """When the gang's waiting pods would have ended if they started now. Infinity if nobody knows."""
    job = job_of(gang.group, placement.state.store[Job]) if gang.group else None
    seconds = run_time(job, (task.pod for task in gang.having(Status.PENDING)))
    return math.inf if seconds is None else math.ceil(now + seconds + _TO_START_AND_STOP)


def in_time(end: float, hold: Hold) -> bool:
    return end <= hold.start < math.inf


def place_despite(placement: Placement, holds: list[Hold], gang: Gang, line: Sequence[Task]) -> list[Task]:
    """Place the gang's next batch as if these holds were not there."""
    plan, shapes = placement.plan, {task.shape for task in line}
    useful = np.logical_or.reduce([_copies(placement.state.nodes, shape) > 0 for shape in shapes])
    if not useful.any():
        return []
    lifted = [(task, task.node) for hold in holds for task in hold.stand_ins if useful[task.node]]
    lifted = [(task, row) for task, row in lifted if task.status is Status.PIPELINED]
    quotas = [hold.quota for hold in holds]
    for task, _ in lifted:
        plan.move(task, Status.ABSENT)
    for hold in holds:
        hold.quota = {}
    outcome = placement.place(gang, line)
    for hold, quota in zip(holds, quotas, strict=True):
        hold.quota = quota
    for task, row in lifted:
        plan.move(task, Status.PIPELINED, row)
    return [] if isinstance(outcome, Miss) else outcome


def mark_lent(tasks: list[Task], until: float) -> None:
    for task in tasks:
        task.notes = {keys.BACKFILLED: encode_record(_Loan(1, int(until)))}


def lent_until(task: Task) -> float | None:
    """None for a pod that was not backfilled, or whose note cannot be read."""
    if not task.gang or not (text := (task.notes or task.pod.annotations).get(keys.BACKFILLED)):
        return None
    try:
        return float(decode_record(text, _Loan).until)
    except (ValueError, OverflowError):
        return None


def borrowers(placement: Placement, hold: Hold) -> dict[Task, float]:
    """The backfilled pods on the held nodes, and by when each must be gone."""
    tasks = (task for row in hold.rows for task in placement.state.nodes.tasks[row])
    running = (task for task in tasks if task.status in EVICTABLE)
    return {task: until for task in running if (until := lent_until(task)) is not None}


def take_back(placement: Placement, hold: Hold, claim: Claim, late: list[Task]) -> set[Veto] | None:
    """Evict overrunning pods if the hold's gang then starts. If not, name the protections in the way."""
    plan, tiers, gang = placement.plan, placement.tiers, hold.gang
    victims, protections = [], set()

    def fit(spots: Spots) -> Spots | None:
        with plan.attempt():
            fits = not tiers.limit(gang.queue, hold.request) and placement.occupy(spots, Status.PIPELINED)
            return spots if fits else None

    with placement.state.neighbours.once_terminated(), plan.attempt() as attempt:
        placement.release(gang)
        for task in late:
            if veto := protection(task, tiers, claim):
                protections.add(veto)
            else:
                victims.append(Victim.of(task))
                plan.move(task, Status.PENDING)
        if fit(hold.spots) is None:
            return protections
        victims = spare_and_nominate(plan, victims, hold.spots, fit)
        attempt.keep()
    placement.state.nominees[gang] = None
    if victims:
        Evictor(placement, claim, victims, "backfill", _OVERRAN).start()
    return None
