"""Carries a plan out. The hold and the counts are stored before any pod is touched."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pumice.api.batch import Job, owning_job
from pumice.api.effects import Delete, Failure, Patch, Record, Together
from pumice.api.evictions import unnoted
from pumice.api.meta import key_of
from pumice.api.times import format_time
from pumice.runtime.errands import Errand, Until
from pumice.scheduler.eviction.planner import Victim
from pumice.scheduler.eviction.terms import Claim, Rule, Veto
from pumice.scheduler.placement import Placement
from pumice.scheduler.reasons import Blocker, Never, Reason
from pumice.scheduler.state.tasks import Status, Task

_TRIES = 6
_RETRY_AFTER_FAILURE = 10.0


class Evictor:
    def __init__(self, placement: Placement, claim: Claim, victims: Sequence[Victim], action: str) -> None:
        self._placement, self._state = placement, placement.state
        self._claim = claim
        self._victims = victims
        self._action = action

    def start(self) -> None:
        gang = self._claim.gang
        gang.victims = [victim.task for victim in self._victims]
        for task in gang.victims:
            assert task.gang
            self._state.woken[task.gang] = None
            if task.gang is not gang:
                gang.displaced.add(task.gang.key)
        self._state.errands.start(self._run())

    def _run(self) -> Errand[None]:
        for plugin in self._placement.tiers.eviction_clearers:
            if blocker := (yield from plugin.clear_victims(self._claim, self._claim.gang.victims)):
                return self._call_off(blocker)
        failure = None
        for attempt in range(_TRIES):
            if attempt:
                yield Until(lambda: False, self._state.errands.now + 0.05 * 2**attempt)
            if not self._claim.gang.count(Status.PIPELINED):
                return self._call_off(None)
            if isinstance(notes := self._notes(), Veto):
                return self._call_off(None)
            if not (failure := (yield [self._nominations(), notes]).failure):
                break
        if not failure:
            failure = yield from self._evict()
        if failure:
            message = f"Evicting pods for it failed: {failure.message}"
            retry_at = self._state.errands.now + _RETRY_AFTER_FAILURE
            self._call_off(Blocker(Reason.ERROR, message, Never(), retry_at=retry_at))

    def _evict(self) -> Errand[Failure | None]:
        failure = None
        for attempt in range(_TRIES):
            if attempt:
                yield Until(lambda: False, self._state.errands.now + 0.1 * 2**attempt)
            left = [victim.task for victim in self._victims if _still_there(victim)]
            failure = (yield [Together([self._disruption(task) for task in left])]).failure
            if failure and failure.status not in (404, 409):
                continue
            result = yield [Together([Delete(task.pod) for task in left])]
            gone = {pod.uid for pod in result.deleted}
            self._victims = [victim for victim in self._victims if victim.task.pod.uid not in gone]
            yield list(self._events([task for task in left if task.pod.uid in gone]))
            if not (failure := result.failure):
                break
        return failure

    def _nominations(self) -> Together:
        """A restarted scheduler reads the hold back from these."""
        names = self._state.nodes.names
        patches = [
            Patch(task.pod, {"status": {"nominatedNodeName": names[task.node]}}, "status")
            for task in self._claim.gang.having(Status.PIPELINED)
            if task.pod.status.nominated_node_name != names[task.node]
        ]
        return Together(patches)

    def _notes(self) -> Together | Veto:
        """Notes are guarded by version, so those for one object must go in one write."""
        victims = [victim.task for victim in self._victims if victim.task.status is Status.RELEASING]
        patches = unnoted((task.pod for task in victims), self._state.store[Job])
        for plugin in self._placement.tiers.eviction_noters:
            if isinstance(more := plugin.note(victims), Veto):
                return more
            patches += more
        merged: dict[str, Patch] = {}
        for patch in patches:
            earlier = merged.get(patch.target.uid, patch)
            annotations = earlier.body["metadata"]["annotations"] | patch.body["metadata"]["annotations"]
            merged[patch.target.uid] = replace(patch, body={"metadata": {"annotations": annotations}})
        return Together(list(merged.values()))

    def _disruption(self, task: Task) -> Patch:
        condition = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "PreemptionByScheduler",
            "message": self._message(task),
            "lastTransitionTime": format_time(self._state.errands.now),
        }
        return Patch(task.pod, {"status": {"conditions": [condition]}}, "status", strategic=True)

    def _message(self, victim: Task) -> str:
        claimant, gang = self._claim.gang, victim.gang
        assert gang
        job = owning_job(claimant.group)
        who = (
            f"Job {key_of(self._claim.batch[0].pod.namespace, job.name)}"
            if job
            else f"PodGroup {claimant.key}"
        )
        if self._claim.rule is Rule.RECLAIM:
            rule = f'queue "{gang.queue.name}" has borrowed what queue "{claimant.queue.name}" deserves'
        elif claimant.priority > gang.priority:
            rule = f"its priority {claimant.priority} is above this pod's {gang.priority}"
        elif claimant is gang:
            rule = "another of its pods has a higher priority"
        else:
            rule = f'it has the better claim in queue "{gang.queue.name}" by the configured plugins'
        return f"Pod is evicted, because of {self._action}: {who} takes its place, as {rule}"

    def _events(self, evicted: list[Task]) -> Iterator[Record]:
        for task in evicted:
            yield Record(task.pod, "Evict", self._message(task), warning=True)
        for gang in {task.gang: None for task in evicted}:
            if gang and gang.group:
                yield Record(gang.group, "Evict", self._action)

    def _call_off(self, blocker: Blocker | None) -> None:
        state, gang = self._state, self._claim.gang
        for victim in self._victims:
            if _still_there(victim):
                state.move(victim.task, victim.status, victim.node)
                assert victim.task.gang
                state.woken[victim.task.gang] = None
        self._placement.release(gang)
        gang.setback = blocker
        state.woken[gang] = None


def _still_there(victim: Victim) -> bool:
    return victim.task.status is Status.RELEASING and not victim.task.pod.terminating
