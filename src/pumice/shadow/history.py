"""The real cluster, and enough of its past to go back to the moment before a gang started."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pumice.api.inputs import Listed, Seen
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, Kind, Object
from pumice.api.volcano.scheduling import PodGroup, group_key
from pumice.runtime.store import Change, Store

MOST_CHANGES = 100_000
_REACTION = 2.0
"""The live scheduler may have decided without knowing of a pod that is younger than this."""
_BURST = 1.0

Objects = dict[Kind, dict[Key, Object]]


class Moment(NamedTuple):
    """Just before a gang's first bind. Gangs that start in one burst share theirs."""

    changes: int
    """How many came before it."""
    time: float


@dataclass(frozen=True, slots=True)
class View:
    """Shares nothing that changes, so another thread may read it."""

    now: float
    objects: Objects
    changes: Sequence[tuple[float, Change[Any]]]
    forgotten: int

    def remembers(self, moment: Moment) -> bool:
        return moment.changes >= self.forgotten

    def before(self, moment: Moment, gangs: Collection[Key]) -> Objects:
        """What the live scheduler is sure to have known when it started these gangs."""
        objects = {kind: dict(found) for kind, found in self.objects.items()}
        cut = moment.changes - self.forgotten
        for _, change in reversed(self.changes[cut:]):
            if change.old:
                objects[change.kind][change.old.key] = change.old
            else:
                del objects[change.kind][change.latest.key]
        for time, change in self.changes[:cut]:
            if change.kind is Pod and not change.old and time > moment.time - _REACTION:
                pod = objects[Pod].get(change.latest.key)
                if isinstance(pod, Pod) and not pod.spec.node_name and group_key(pod) not in gangs:
                    del objects[Pod][pod.key]
        return objects


class History:
    def __init__(self, kinds: Collection[Kind], scheduler_names: Collection[str]) -> None:
        self._kinds = kinds
        self._names = scheduler_names
        self._store = Store()
        self._running = self._store.index(Pod, running_in)
        self._changes = deque[tuple[float, Change[Any]]](maxlen=MOST_CHANGES)
        self._count = 0
        self._burst: Moment | None = None
        self._starts: dict[Key, Moment] = {}

    def receive(self, news: Seen | Listed, now: float) -> None:
        first = news.kind not in self._store.versions
        for change in self._store.apply(news):
            if first:
                continue
            # A list does not say what came before what.
            if isinstance(news, Seen) and (gang := self._started_by(change)):
                if not self._burst or now > self._burst.time + _BURST:
                    self._burst = Moment(self._count, now)
                self._starts[gang] = self._burst
            elif _matters(change):
                self._burst = None
            self._changes.append((now, change))
            self._count += 1
        if len(self._starts) > MOST_CHANGES:
            del self._starts[next(iter(self._starts))]

    def take_starts(self) -> Mapping[Key, Moment]:
        """The gangs that have started since the last call."""
        starts, self._starts, self._burst = self._starts, {}, None
        return starts

    def view(self, now: float) -> View:
        objects = {kind: dict(self._store[kind]) for kind in self._kinds}
        return View(now, objects, list(self._changes), self._count - len(self._changes))

    def forget_before(self, time: float) -> None:
        while self._changes and self._changes[0][0] < time - _REACTION:
            self._changes.popleft()

    def _started_by(self, change: Change[Any]) -> Key | None:
        old, new = change.old, change.new
        if not (isinstance(old, Pod) and new) or old.spec.node_name:
            return None
        gang = running_in(new) if new.spec.scheduler_name in self._names else None
        return gang if gang and len(self._running[gang]) == 1 else None


def running_in(pod: Pod) -> Key | None:
    """The pod's gang, while the pod has a node and is not on its way out."""
    return group_key(pod) if pod.spec.node_name and not (pod.finished or pod.terminating) else None


def _matters(change: Change[Any]) -> bool:
    """False for binds and for the reports that follow them, which leave a burst of starts in one piece."""
    old, new = change.old, change.new
    if not (old and new):
        return True
    if isinstance(old, Pod):
        return (old.finished, old.terminating) != (new.finished, new.terminating)
    if isinstance(old, PodGroup):
        return bool(old.spec != new.spec)
    return not change.kind.api.api_version.partition("/")[0].endswith("volcano.sh") or (
        old.metadata.generation != new.metadata.generation
    )
