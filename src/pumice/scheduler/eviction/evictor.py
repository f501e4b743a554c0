"""Carries a claimant's plan out. Its nominations are stored before any pod is touched."""

from collections.abc import Sequence

from pumice.api.effects import Together
from pumice.api.meta import key_of
from pumice.api.patches import patch_status
from pumice.api.volcano.batch import owning_job
from pumice.runtime.errands import Errand
from pumice.scheduler.eviction.removal import Removal
from pumice.scheduler.eviction.terms import Claim, Rule
from pumice.scheduler.eviction.victims import Victim, fits_once_terminated
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reasons import Blocker, Never, Reason
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.waiting.eligibility import gang_obstacle


class Evictor(Removal):
    _what = "Evicting pods for it"

    def __init__(
        self, placement: Placement, claim: Claim, victims: Sequence[Victim], action: str, ground: str = ""
    ) -> None:
        super().__init__(placement, claim, victims, action)
        self._ground = ground

    def start(self) -> None:
        gang = self._claim.gang
        gang.victims = [victim.task for victim in self._victims]
        self._newly_displaced = {loser.key for loser in self._losers if loser is not gang} - gang.displaced
        gang.displaced |= self._newly_displaced
        super().start()

    def _carry_out(self) -> Errand[bool]:
        return (yield from self._clear()) and (yield from super()._carry_out())

    def _clear(self) -> Errand[bool]:
        for plugin in self._placement.tiers.eviction_clearers:
            answer = yield from plugin.clear_victims(self._claim, self._claim.gang.victims)
            if isinstance(answer, Blocker):
                self._claim.gang.setback = answer
                return False
            if answer:
                self._spare(answer)
                return False
        return True

    def _still_wanted(self) -> bool:
        placement, gang = self._placement, self._claim.gang
        if gang_obstacle(gang) or not super()._still_wanted():
            return False
        return placement.tiers.grouping.ready(gang) and fits_once_terminated(placement, gang)

    def _set_back(self, message: str, wait: float) -> None:
        retry_at = self._state.errands.now + wait
        self._claim.gang.setback = Blocker(Reason.ERROR, message, Never(), retry_at=retry_at)

    def _preliminaries(self) -> list[Together]:
        """A restarted scheduler reads them back, and keeps the room for the claimant."""
        names = self._state.nodes.names
        patches = [
            patch_status(task.pod, {"nominatedNodeName": names[task.node]}, guarded=False)
            for task in self._claim.gang.having(Status.PIPELINED)
            if task.pod.status.nominated_node_name != names[task.node]
        ]
        return [Together(patches)]

    def _message(self, victim: Task) -> str:
        claimant, gang = self._claim.gang, victim.gang
        assert gang
        job = owning_job(claimant.group)
        who = (
            f"Job {key_of(self._claim.batch[0].pod.namespace, job.name)}"
            if job
            else f"PodGroup {claimant.key}"
        )
        if self._ground:
            rule = self._ground
        elif self._claim.rule is Rule.RECLAIM:
            rule = f'queue "{gang.queue.name}" has borrowed what queue "{claimant.queue.name}" deserves'
        elif claimant.priority > gang.priority:
            rule = f"its priority {claimant.priority} is above this pod's {gang.priority}"
        elif claimant is gang:
            rule = "another of its pods has a higher priority"
        else:
            rule = f'it has the better claim in queue "{gang.queue.name}" by the configured plugins'
        return f"Pod is evicted, because of {self._action}: {who} takes its place, as {rule}"

    def _call_off(self) -> None:
        gang = self._claim.gang
        super()._call_off()
        self._placement.release(gang)
        gang.victims = []
        gang.displaced -= self._newly_displaced - self._hit
