"""Deletes victims that are RELEASING on the books. Their counts are stored before any pod is touched."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pumice.api.effects import Cause, Delete, Failure, Ground, Patch, Record, Together
from pumice.api.evictions import evicted_event, unnoted
from pumice.api.meta import Key
from pumice.api.patches import patch_status
from pumice.api.times import format_time
from pumice.api.volcano.batch import Job
from pumice.runtime.errands import Errand, Until
from pumice.scheduler.eviction.fallout import Fallout
from pumice.scheduler.eviction.pause import Pause
from pumice.scheduler.eviction.rules import exempt
from pumice.scheduler.eviction.terms import Claim, Veto
from pumice.scheduler.eviction.victims import Victim
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.waiting.quarantine import failed_with

_TRIES = 6
_RETRY_AFTER_FAILURE = 10.0
_SPARED_FOR = 60.0


class Removal(ABC):
    _what = "Evicting its pods"

    def __init__(
        self, placement: Placement, claim: Claim, victims: Sequence[Victim], action: str, plugin: str = ""
    ) -> None:
        self._placement, self._state = placement, placement.state
        self._claim = claim
        self._victims = victims
        self._action, self._plugin = action, plugin
        self._losers = {victim.task.gang: None for victim in victims if victim.task.gang}
        self._hit: set[Key] = set()
        """The gangs that have really lost a pod."""

    def start(self) -> None:
        pause = Pause(self._state, self._claim.gang, (each.queue for each in self._losers))
        self._state.errands.start(self._run(pause))

    @abstractmethod
    def _message(self, victim: Task) -> str: ...

    @abstractmethod
    def _set_back(self, message: str, wait: float) -> None:
        """Say why it is called off. Another try within `wait` seconds would be in vain."""

    def _preliminaries(self) -> list[Together]:
        """What is written before the counts."""
        return []

    def _still_wanted(self) -> bool:
        """Whether the plan stands, after whatever has happened since it was made."""
        fallout = Fallout(self._state.store[Job])
        return not any(fallout.hits(victim.task, exempt) for victim in self._victims)

    def _run(self, pause: Pause) -> Errand[None]:
        try:
            if not (yield from self._carry_out()):
                self._call_off()
        except Exception as error:
            self._set_back(failed_with(error).message, _SPARED_FOR)
            self._call_off()
            raise
        finally:
            pause.end()
        if self._victims:
            # A report may have shown them as leaving, but another plan may be about to take them again.
            state = self._state
            yield Until(lambda: False, state.errands.now + 1)
            yield Until(lambda: not state.pauses, state.errands.now + _SPARED_FOR)
            state.woken |= {gang: None for gang in self._losers if gang.group}

    def _carry_out(self) -> Errand[bool]:
        return (yield from self._prepare()) and (yield from self._evict())

    def _prepare(self) -> Errand[bool]:
        for attempt in range(_TRIES):
            yield from self._back_off(attempt)
            if not self._still_wanted():
                return False
            if isinstance(notes := self._notes(), Veto):
                self._set_back(f"{self._what} was stopped by {notes.protection}.", 1)
                return False
            if not (failure := (yield [*self._preliminaries(), notes]).failure):
                return self._still_wanted()
            if _final(failure):
                break
        return self._fail(failure)

    def _evict(self) -> Errand[bool]:
        """Kubernetes resets the DisruptionTarget of a pod that stays after all."""
        untold: dict[Task, None] = {}
        for attempt in range(_TRIES):
            yield from self._back_off(attempt)
            left = [victim.task for victim in self._victims if _still_there(victim)]
            failure = (yield [Together([self._disruption(task) for task in left])]).failure
            gone = set()
            if not failure or failure.status in (404, 409):
                untold |= dict.fromkeys(left)
                result = yield [Together([self._deletion(task) for task in left])]
                gone, failure = {pod.uid for pod in result.deleted}, result.failure
            self._victims = [v for v in self._victims if v.task.pod.uid not in gone and _still_there(v)]
            staying = {victim.task for victim in self._victims}
            evicted, untold = (
                [t for t in untold if t not in staying],
                {t: None for t in untold if t in staying},
            )
            self._hit |= {task.gang.key for task in evicted if task.gang}
            self._state.woken |= {task.gang: None for task in evicted if task.gang and task.gang.group}
            yield list(self._events(evicted))
            if not self._victims:
                return True
            if failure and _final(failure) and isinstance(failure.request, Delete):
                uid, veto = failure.request.target.uid, Veto("the API server's refusal to delete them")
                self._spare({task: veto for task in staying if task.pod.uid == uid})
                return False
            if failure and _final(failure):
                break
        return self._fail(failure)

    def _back_off(self, attempt: int) -> Errand[None]:
        if attempt:
            yield Until(lambda: False, self._state.errands.now + 0.1 * 2**attempt)

    def _spare(self, vetoes: dict[Task, Veto]) -> None:
        """All refusals last as long as the latest, or slow answers would have the same pods asked about."""
        gang, now = self._claim.gang, self._state.errands.now
        vetoes = {task: veto for task, veto in gang.spared.items() if now < (veto.until or 0)} | vetoes
        gang.spared = {task: replace(veto, until=now + _SPARED_FOR) for task, veto in vetoes.items()}

    def _fail(self, failure: Failure | None) -> bool:
        wait = _SPARED_FOR if failure and _final(failure) else _RETRY_AFTER_FAILURE
        self._set_back(f"{self._what} failed: {failure.message if failure else 'no reply'}", wait)
        return False

    def _notes(self) -> Together | Veto:
        """Notes are guarded by version, so those for one object must go in one write."""
        victims = [victim.task for victim in self._victims if victim.task.status is Status.RELEASING]
        patches = unnoted((task.pod for task in victims), self._state.store[Job])
        for plugin in self._placement.tiers.eviction_noters:
            vetoing = id(plugin) in map(id, self._placement.tiers.vetoes[self._claim.rule])
            if isinstance(more := plugin.note(victims, vetoing), Veto):
                return more
            patches += more
        merged: dict[str, Patch] = {}
        for patch in patches:
            earlier = merged.get(patch.target.uid, patch)
            annotations = earlier.body["metadata"]["annotations"] | patch.body["metadata"]["annotations"]
            merged[patch.target.uid] = replace(patch, body={"metadata": {"annotations": annotations}})
        return Together(list(merged.values()))

    def _deletion(self, task: Task) -> Delete:
        return Delete(task.pod, cause=Cause(Ground(self._action), self._message(task), self._plugin))

    def _disruption(self, task: Task) -> Patch:
        condition = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "PreemptionByScheduler",
            "message": self._message(task),
            "lastTransitionTime": format_time(self._state.errands.now),
        }
        return patch_status(task.pod, {"conditions": [condition]}, guarded=False)

    def _events(self, evicted: list[Task]) -> Iterator[Record]:
        for task in evicted:
            yield evicted_event(task.pod, self._message(task))
        for gang in {task.gang: None for task in evicted}:
            if gang and gang.group:
                yield Record(gang.group, "Evict", self._action)

    def _call_off(self) -> None:
        state = self._state
        for victim in filter(_still_there, self._victims):
            running = victim.task.pod.status.phase == "Running"
            state.move(victim.task, Status.RUNNING if running else Status.BOUND, victim.node)
        # Nominees may have counted on these victims.
        state.woken |= state.nominees


def _final(failure: Failure) -> bool:
    """Trying again would get the same answer."""
    return not failure.in_doubt and failure.status not in (404, 409, 429)


def _still_there(victim: Victim) -> bool:
    return victim.task.status is Status.RELEASING and not victim.task.pod.terminating
