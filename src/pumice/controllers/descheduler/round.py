"""One look at the cluster: what the plugins see, and what they have decided so far."""

import logging
from collections import Counter
from collections.abc import Sequence

from pumice.api.effects import Record, Request, Result, Step, effects_of
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, Kind
from pumice.api.quantity import Resources
from pumice.controllers.descheduler.config import DIRECT, MIGRATION, DeschedulerConfig, Profile
from pumice.controllers.descheduler.evictors import DirectFilter, Migrations, company
from pumice.controllers.migration.fit import Fit
from pumice.controllers.migration.members import collateral, group_of
from pumice.controllers.migration.protections import all_cooled_at, count_evictions
from pumice.runtime.store import Store

log = logging.getLogger(__name__)


class Decisions:
    """Shared by all plugins of a round."""

    def __init__(
        self, config: DeschedulerConfig, scheduler_names: Sequence[str], store: Store, now: float
    ) -> None:
        self.config, self.store, self.now = config, store, now
        self.fit = Fit(store)
        self.migrations = Migrations(config.migration, scheduler_names, store, self.fit, now)
        self.read: dict[Kind, Result] = {}
        self.writes: list[Step] = []
        self.evictions: list[tuple[Pod, str]] = []
        """By DefaultEvictor, each with its reason."""
        self.remarks: dict[str, None] = {}
        self.gangs: set[Key] = set()
        self._counts = Counter[tuple[str, str]]()

    def count(self, pods: Sequence[Pod]) -> bool:
        """Count these pods against the caps, unless they would pass one."""
        caps = {
            "node": self.config.most_per_node,
            "namespace": self.config.most_per_namespace,
            "total": self.config.most_in_total,
        }
        wanted = Counter[tuple[str, str]]()
        for pod in pods:
            wanted.update([("node", pod.spec.node_name), ("namespace", pod.namespace), ("total", "")])
        for scope, more in wanted.items():
            if (cap := caps[scope[0]]) is not None and self._counts[scope] + more > cap:
                return False
        self._counts.update(wanted)
        self.migrations.moving.update(pod.key for pod in pods)
        return True

    def requests(self) -> list[Request | Record]:
        return [
            each for step in self.writes for each in effects_of(step) if isinstance(each, Request | Record)
        ]


class Turn:
    """The `Round` of one plugin in one profile."""

    def __init__(self, decisions: Decisions, profile: Profile, plugin: str, nodes: Sequence[Node]) -> None:
        self.now, self.store = decisions.now, decisions.store
        self.nodes: Sequence[Node] = [node for node in nodes if profile.node_selector.matches(node.labels)]
        self._decisions, self._profile, self._plugin = decisions, profile, plugin
        self._fit, self._migrations = decisions.fit, decisions.migrations
        config = decisions.config
        self._dry_run = config.dry_run or (profile.evictor == MIGRATION and config.migration.dry_run)
        direct = DirectFilter(profile.direct, self.store, self._fit, self.now)
        filters = {MIGRATION: self._migrations.lets_go, DIRECT: direct.lets_go}
        self._filters = [filters[name] for name in profile.filters]

    def pods_on(self, node: Node) -> Sequence[Pod]:
        return sorted(self._fit.pods_on(node), key=lambda pod: pod.key)

    def request(self, pod: Pod) -> Resources:
        return dict(self._fit.request(pod))

    def requested(self, node: Node) -> Resources:
        return dict(self._fit.requested(node))

    def allocatable(self, node: Node) -> Resources:
        return dict(self._fit.allocatable(node))

    def fits(self, pod: Pod, node: Node) -> bool:
        return self._fit.fits(pod, node)

    def leaving(self, pod: Pod) -> bool:
        return pod.key in self._migrations.moving

    def read(self, kind: Kind) -> Result | None:
        return self._decisions.read.get(kind)

    def evictable(self, pod: Pod) -> bool:
        return bool(self._going_with(pod))

    def evict(self, pod: Pod, reason: str) -> bool:
        decisions, pods = self._decisions, self._going_with(pod)
        if not pods or not decisions.count(pods):
            return False
        if gang := self._gang(pod):
            decisions.gangs.add(gang)
        migrates = self._profile.evictor == MIGRATION
        action = f"{'migrate' if migrates else 'evict'} Pod {pod.key} from {pod.spec.node_name}: {reason}"
        if self._dry_run:
            self.say(f"would {action} (dry run)")
            return True
        log.info("%s will %s", self._plugin, action)
        if migrates:
            decisions.writes.append(self._migrations.job(pod, self._plugin, reason))
        else:
            decisions.evictions.append((pod, f"{self._plugin}: {reason}"))
        return True

    def write(self, step: Step) -> None:
        if not self._dry_run:
            self._decisions.writes.append(step)

    def say(self, message: str) -> None:
        self._decisions.remarks[f"{self._plugin} of profile {self._profile.name}: {message}"] = None

    def _going_with(self, pod: Pod) -> list[Pod]:
        moving = self._migrations.moving
        if pod.terminating or pod.key in moving or not all(lets_go(pod) for lets_go in self._filters):
            return []
        pods = [] if collateral(pod, self.store) else company(pod, self.store)
        if not pods or all_cooled_at(pods, self.now) > self.now or any(other.key in moving for other in pods):
            return []
        counts = count_evictions(pods, self.store)
        if self._profile.evictor == MIGRATION:
            return [] if isinstance(counts, str) else pods
        # Only a job can count an eviction, take a whole gang, or see to it that members leave in turn.
        return [] if counts or len(pods) > 1 or self._gang(pod) in self._decisions.gangs else pods

    def _gang(self, pod: Pod) -> Key | None:
        group = group_of(pod, self.store)
        return group.key if group and group.spec.min_member > 1 and not pod.finished else None
