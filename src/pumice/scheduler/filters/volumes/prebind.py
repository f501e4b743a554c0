"""Has the claims of placed tasks bound, and waits for that, before the tasks are."""

from collections.abc import Callable, Iterator, Sequence

from pumice.api.effects import Patch, Record, Together
from pumice.api.kubernetes.storage import BOUND_BY_CONTROLLER, SELECTED_NODE, PersistentVolumeClaim
from pumice.api.meta import Key
from pumice.api.patches import as_json
from pumice.runtime.errands import Errand, Until
from pumice.scheduler.filters.volumes.matching import Matching
from pumice.scheduler.reasons import Blocker, Never, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.waiting.eligibility import gang_obstacle

_PATIENCE = 10.0
"""Pods are told of a wait that is longer."""
_RETRY_AFTER_CONFLICT = 1.0
_RETRY = 10.0


class PreBind:
    """One gang's wait. Nothing is kept but what is written on volumes and claims, so a restart resumes it."""

    def __init__(self, state: State, matching: Matching, gang: Gang, tasks: Sequence[Task]) -> None:
        self._state = state
        self._storage = state.storage
        self._matching = matching
        self._gang = gang
        self._tasks = tasks
        self._choices = {
            key: matching.choices[key] for task in tasks for key in matching.claims_of.get(task, ())
        }
        self._unseen: dict[str, str] = {}
        """The resourceVersion that each write was guarded by, by UID. A watch that shows it lags."""
        self._blocker: Blocker | None = None

    def run(self, timeout: int, ready: Callable[[Gang], bool]) -> Errand[Blocker | None]:
        errands = self._state.errands
        deadline, tell_at = errands.now + timeout, errands.now + _PATIENCE
        writes = list(self._writes())
        self._unseen = {patch.target.uid: patch.target.metadata.resource_version for patch in writes}
        # A write cannot be taken back, so none is made unless all still can be.
        self._review()
        if self._blocker:
            return self._give_up()
        if writes and (failure := (yield [Together(writes)]).failure):
            assert isinstance(failure.request, Patch)
            target = failure.request.target
            cause = f'{target.api.kind.lower()} "{target.name}" could not be updated: {failure.message}'
            self._block(cause, _RETRY_AFTER_CONFLICT if failure.conflict else _RETRY)
            return self._give_up()
        while (waiting := self._review()) and ready(self._gang) and not gang_obstacle(self._gang):
            first = next(iter(waiting.values()))
            if errands.now >= deadline:
                self._block(f"{_named(first)} was not bound within {timeout}s")
                for task in waiting:
                    self._state.move(task, Status.PENDING)
            elif errands.now >= tell_at:
                tell_at = deadline
                yield [Together([self._tell(task, waiting.get(task, first)) for task in self._placed()])]
            else:
                yield self._until_news(min(tell_at, deadline))
        return self._give_up() if waiting else self._blocker

    def _writes(self) -> Iterator[Patch]:
        for key, choice in self._choices.items():
            claim = self._storage.claims.get(key)
            if not claim or not self._storage.awaits_consumer(claim) or self._matching.reserved_for(claim):
                continue
            if not choice.volume:
                if not claim.selected_node:
                    yield Patch(
                        claim, {"metadata": {"annotations": {SELECTED_NODE: choice.node}}}, guarded=True
                    )
            elif (volume := self._storage.volumes.get(choice.volume)) and volume.free:
                annotations = {BOUND_BY_CONTROLLER: "yes"}
                spec = {"claimRef": as_json(claim.as_reference())}
                body = {"metadata": {"annotations": annotations}, "spec": spec}
                yield Patch(volume, body, guarded=True)

    def _review(self) -> dict[Task, Key]:
        """Release the tasks whose claims have failed, and give the others' first claim that is not bound."""
        waiting: dict[Task, Key] = {}
        for task in self._placed():
            for key in self._matching.claims_of.get(task, ()):
                claim = self._storage.claims.get(key)
                if problem := self._problem(claim, task) if claim else "was deleted":
                    self._block(f"{_named(key)} {problem}")
                    self._state.move(task, Status.PENDING)
                    waiting.pop(task, None)
                    break
                if not (claim and claim.bound and claim.spec.volume_name in self._storage.volumes):
                    waiting.setdefault(task, key)
        return waiting

    def _problem(self, claim: PersistentVolumeClaim, task: Task) -> str | None:
        volumes, choice = self._storage.volumes, self._matching.choices[claim.key]
        if claim.terminating:
            return "is being deleted"
        if volume := volumes.get(claim.spec.volume_name) or self._matching.reserved_for(claim):
            if self._matching.supplies.reach(volume)[task.node]:
                return None
            node = self._state.nodes.names[task.node]
            return f'got persistentvolume "{volume.name}", which node "{node}" cannot reach'
        written = volumes.get(choice.volume) if choice.volume else claim
        if claim.spec.volume_name or (
            written and self._unseen.get(written.uid) == written.metadata.resource_version
        ):
            return None
        if choice.volume:
            return f'lost persistentvolume "{choice.volume}"'
        if claim.selected_node != choice.node:
            return f'could not be provisioned for node "{choice.node}"'
        return None

    def _until_news(self, deadline: float) -> Until:
        def news() -> tuple[int, int, bool]:
            return self._storage.epoch, self._gang.count(Status.PLACED), not gang_obstacle(self._gang)

        seen = news()
        return Until(lambda: news() != seen, deadline)

    def _placed(self) -> list[Task]:
        return [task for task in self._tasks if task.status is Status.PLACED]

    def _tell(self, task: Task, key: Key) -> Record:
        node = self._state.nodes.names[task.node]
        return Record(task.pod, "WaitingForVolumes", f'Node "{node}" is held until {_named(key)} is bound.')

    def _block(self, cause: str, delay: float = _RETRY) -> None:
        message = f"Binding volumes failed: {cause.removesuffix('.')}."
        retry_at = self._state.errands.now + delay
        self._blocker = self._blocker or Blocker(Reason.ERROR, message, Never(), retry_at=retry_at)

    def _give_up(self) -> Blocker | None:
        for task in self._placed():
            if task in self._matching.claims_of:
                self._state.move(task, Status.PENDING)
        return self._blocker


def _named(key: Key) -> str:
    return f'persistentvolumeclaim "{key.partition("/")[2]}"'
