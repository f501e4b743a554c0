"""One plugin's turn at shuffle: it names victims, and gets those that no protection covers."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from pumice.api.effects import Ground
from pumice.api.volcano.batch import Job
from pumice.runtime.timers import earliest
from pumice.scheduler.eviction.fallout import Fallout
from pumice.scheduler.eviction.job_budget import over_budget
from pumice.scheduler.eviction.removal import Removal
from pumice.scheduler.eviction.rules import protection
from pumice.scheduler.eviction.terms import EVICTABLE, Claim, Rule, Veto
from pumice.scheduler.eviction.victims import Victim
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status, Task

log = logging.getLogger(__name__)

_STARTING = (Status.PLACED, Status.PIPELINED, Status.BINDING)
_FOREIGN = Veto("belonging to another scheduler")


class Round:
    def __init__(self, placement: Placement, plugin: str, now: float) -> None:
        self.placement, self.now = placement, now
        self.lapse: float | None = None
        """When the first of the protections that were met ends by itself."""
        self.fallout = Fallout(placement.state.store[Job])
        self._plugin = plugin
        self._claims: dict[tuple[Gang, bool], Claim] = {}
        self._victims: dict[Gang, list[Victim]] = defaultdict(list)
        self._reasons: dict[Task, str] = {}
        self._peer_vetoes: dict[Hashable, Veto | None] = {}

    def candidates(self, row: int) -> list[Task]:
        """Our pods on the node, but for gangs that are being placed or evicted from just now."""
        state = self.placement.state
        return [
            task
            for task in state.nodes.tasks[row]
            if task.status in EVICTABLE and task.pod.spec.scheduler_name in state.scheduler_names
            if (gang := task.gang) and gang.group and not gang.reserves
            if gang not in state.asking and not gang.count(*_STARTING)
        ]

    def take(self, task: Task, reason: str) -> Veto | None:
        """Take the pod, or say what protects it."""
        gang = task.gang
        assert gang
        if veto := self._peers_veto(task, gang):
            self.lapse = earliest(self.lapse, veto.until)
            return veto
        alone = gang.count(*EVICTABLE) == 1 and gang not in self._victims
        return self._take(self._claim(gang, whole=alone), [task], reason)

    def take_whole(self, gang: Gang, reason: str) -> Veto | None:
        """Take all of the gang's pods, wherever they are, or none."""
        return self._take(self._claim(gang, whole=True), gang.having(*EVICTABLE), reason)

    def carry_out(self) -> None:
        """Each gang by itself, so that a refused write holds up no other."""
        for gang, victims in self._victims.items():
            self.placement.state.tally.transactions[Rule.SHUFFLE] += 1
            _Shuffling(self.placement, self._claim(gang, False), victims, self._plugin, self._reasons).start()

    def _take(self, claim: Claim, tasks: Sequence[Task], reason: str) -> Veto | None:
        plan = self.placement.plan
        victims = [Victim.of(task) for task in tasks]
        with plan.attempt() as attempt:
            for task in tasks:
                if veto := self._refusal(task, claim):
                    self.lapse = earliest(self.lapse, veto.until)
                    return veto
                plan.move(task, Status.RELEASING, task.node)
            attempt.keep()
        self._victims[claim.gang] += victims
        self._reasons |= dict.fromkeys(tasks, reason)
        return None

    def _peers_veto(self, task: Task, gang: Gang) -> Veto | None:
        """A restart would take a protected peer down as surely as its own eviction."""
        if (unit := self.fallout.unit(task)) is task:
            return None
        if unit not in self._peer_vetoes:
            placement, claim, veto = self.placement, self._claim(gang, whole=True), None
            with placement.plan.attempt():
                for peer in [each for each in self.fallout.pods(task) if each.status in EVICTABLE]:
                    if veto := protection(peer, placement.tiers, claim) or over_budget(peer, placement.state):
                        break
                    placement.plan.move(peer, Status.RELEASING, peer.node)
            self._peer_vetoes[unit] = veto
        return self._peer_vetoes[unit]

    def _refusal(self, task: Task, claim: Claim) -> Veto | None:
        if task.pod.spec.scheduler_name not in self.placement.state.scheduler_names:
            return _FOREIGN
        # A pod that could not be deleted sits out one round, or it would shield its siblings for good.
        if veto := claim.gang.spared.pop(task, None):
            return Veto(veto.protection)
        return protection(task, self.placement.tiers, claim) or over_budget(task, self.placement.state)

    def _claim(self, gang: Gang, whole: bool) -> Claim:
        """Plugins keep their answers for as long as the claim is the same object."""
        claim = Claim(gang, [], {}, {}, Rule.SHUFFLE, self.now, self.fallout, may_break_gangs=whole)
        return self._claims.setdefault((gang, whole), claim)


class _Shuffling(Removal):
    def __init__(
        self,
        placement: Placement,
        claim: Claim,
        victims: Sequence[Victim],
        plugin: str,
        reasons: Mapping[Task, str],
    ) -> None:
        super().__init__(placement, claim, victims, Ground.SHUFFLE, plugin)
        self._reasons = reasons

    def _message(self, victim: Task) -> str:
        return f"Pod is evicted, because of shuffle ({self._plugin}): {self._reasons[victim]}"

    def _set_back(self, message: str, wait: float) -> None:
        log.warning("Could not shuffle PodGroup %s. %s", self._claim.gang.key, message)
