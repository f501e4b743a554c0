from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import field

from pumice.api import keys
from pumice.api.effects import Record
from pumice.api.kubernetes.pod import Pod
from pumice.api.times import parse_duration
from pumice.api.volcano.preemptable import says_preemptable
from pumice.runtime.errands import Errand
from pumice.scheduler.eviction.job_budget import budget_key, over_budget
from pumice.scheduler.eviction.round import Round
from pumice.scheduler.eviction.terms import GANG_MINIMUM, Claim, Rule, Veto
from pumice.scheduler.plugins.tdm.windows import parse_window
from pumice.scheduler.protocols import Arguments, Plugin, Vote
from pumice.scheduler.reasons import Refusal, Stage
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

_SHUT = "node(s) were in a revocable zone outside its window"
_UNKNOWN = "node(s) were in a revocable zone that has no window"
_UNASKED = "node(s) were revocable, which the pod does not accept"
_ON_LOAN = Veto("being on a revocable node (tdm)")
_MAY_NOT_CLAIM = Veto(f'tdm, which lets only pods with {keys.PREEMPTABLE}: "false" preempt')


class TdmArguments(Arguments, frozen=True):
    windows: dict[str, str] = field(default_factory=dict, name="tdm.revocable-zone.*")
    """When the zone's nodes may be used, in local time, such as `10:00-21:00` or `22:00-6:00`."""
    period: str = field(default="1m", name="tdm.evict.period")
    """How often `shuffle` evicts from the zones that are outside their windows."""

    def __post_init__(self) -> None:
        for window in self.windows.values():
            parse_window(window)
        if parse_duration(self.period.strip()) < 1:
            raise ValueError("tdm.evict.period must be at least 1s")


class _Zones(NamedTuple):
    shut: Mask
    refusals: dict[bool, list[Refusal]]
    """By whether the pod accepts revocable nodes."""
    scores: Scores | None


class Tdm(Plugin):
    """Lend the nodes of revocable zones to pods that accept them, for a window of each day."""

    arguments_type = TdmArguments
    pod_keys = (keys.PREEMPTABLE, keys.REVOCABLE_ZONE)

    def __init__(self, arguments: TdmArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._windows = {zone: parse_window(text) for zone, text in arguments.windows.items()}
        self._period = parse_duration(arguments.period.strip())
        self._open: dict[str, bool] = {}
        self._changes = [0.0] if self._windows else []
        self._next_round = 0.0
        self._known: tuple[int, _Zones] | None = None
        self._told: dict[Gang, str] = {}

    def tick(self, now: float) -> bool:
        if all(now < time for time in self._changes):
            return False
        states = {zone: window.at(now, self.state.time_zone) for zone, window in self._windows.items()}
        before, self._open = self._open, {zone: is_open for zone, (is_open, _) in states.items()}
        self._changes = [until for _, until in states.values()]
        self._known = None
        return self._open != before

    def changes(self) -> Sequence[float]:
        return self._changes

    def filter(self, task: Task) -> Sequence[Refusal]:
        return self._zones().refusals[_accepts(task.pod)]

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        return self._zones().scores if _accepts(task.pod) else None

    def gang_key(self, gang: Gang) -> bool:
        return _yields(gang)

    def starving(self, gang: Gang) -> bool:
        return not _yields(gang) and gang.count(Status.PENDING) > 0

    def judge_victim(self, victim: Task, claim: Claim) -> Vote | Veto:
        if claim.rule is not Rule.PREEMPT or victim.gang is claim.gang:
            return Vote.ABSTAIN
        firm = all(says_preemptable(task.pod) is False and not _accepts(task.pod) for task in claim.batch)
        return Vote.PERMIT if firm else _MAY_NOT_CLAIM

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        if claim.rule is not Rule.PREEMPT:
            return None
        return _ON_LOAN if self._zone_of(victim) else over_budget(victim, self.state)

    def next_round(self) -> float | None:
        return None if all(self._open.values()) else self._next_round

    def name_victims(self, round: Round) -> None:
        self._next_round = round.now + self._period
        late: dict[Gang, list[Task]] = defaultdict(list)
        for row in np.flatnonzero(self._zones().shut).tolist():
            for task in round.candidates(row):
                assert task.gang
                late[task.gang].append(task)
        stuck = {gang: veto.protection for gang, tasks in late.items() if (veto := self._clear(round, tasks))}
        if news := {gang: why for gang, why in stuck.items() if self._told.get(gang) != why}:
            self.state.errands.start(_tell(news))
        self._told = stuck

    def _clear(self, round: Round, tasks: list[Task]) -> Veto | None:
        """Take one of a gang's pods, or as many as its budget allows. If none can go, say why."""
        gang, vetoes = tasks[0].gang, list[Veto]()
        assert gang
        for task in sorted(tasks, key=round.placement.tiers.task_key, reverse=True):
            if veto := round.take(task, self._reason(task)):
                vetoes.append(veto)
            elif not budget_key(gang):
                return None
        if len(vetoes) < len(tasks):
            return None
        if GANG_MINIMUM in vetoes:
            return round.take_whole(gang, f"{self._reason(tasks[0])}, and its gang must leave whole")
        return vetoes[0]

    def _reason(self, task: Task) -> str:
        return f'the window of revocable zone "{self._zone_of(task)}" is over'

    def _zone_of(self, task: Task) -> str | None:
        node = self.state.nodes.objects[task.node]
        return node.labels.get(keys.REVOCABLE_ZONE) if node else None

    def _zones(self) -> _Zones:
        nodes = self.state.nodes
        if not self._known or self._known[0] != nodes.epoch:
            zones = nodes.label(keys.REVOCABLE_ZONE)
            lent = zones.among(tuple(zone for zone, is_open in self._open.items() if is_open))
            shut = zones.among(tuple(self._windows)) & ~lent
            masks = {_SHUT: shut, _UNKNOWN: zones.where(bool) & ~shut & ~lent, _UNASKED: lent}
            every = [Refusal(why, mask, Stage.REVOCABLE_ZONE) for why, mask in masks.items() if mask.any()]
            refusals = {False: every, True: [each for each in every if each.reason != _UNASKED]}
            scores = np.where(lent, 100.0, 0.0) if lent.any() else None
            self._known = nodes.epoch, _Zones(shut, refusals, scores)
        return self._known[1]


def _accepts(pod: Pod) -> bool:
    """Only annotations count, and being preemptable by default is not enough."""
    if (zone := pod.annotations.get(keys.REVOCABLE_ZONE)) is not None:
        return zone.strip() == "*"
    return keys.PREEMPTABLE in pod.annotations and bool(says_preemptable(pod))


def _yields(gang: Gang) -> bool:
    return bool(gang.group and says_preemptable(gang.group))


def _tell(stuck: dict[Gang, str]) -> Errand[None]:
    message = "Pods stay on revocable nodes outside their window: they are protected by {}."
    yield [
        Record(gang.group, "NotEvicted", message.format(why), warning=True)
        for gang, why in stuck.items()
        if gang.group
    ]
