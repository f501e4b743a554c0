"""Move pods from nodes whose measured load stays high to nodes where it is low."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import structs

from pumice.api.koordinator.priority import class_of
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.api.meta import Kind
from pumice.api.metrics import NodeMetric, NodeMetrics, PodMetrics
from pumice.api.quantity import Resources, add, readable_resources
from pumice.api.times import format_duration, parse_duration
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.anomalies import Anomalies, AnomalyCondition
from pumice.controllers.descheduler.plugins.shared.arguments import MovingScope, Positive, Thresholds
from pumice.controllers.descheduler.plugins.shared.load import Load, measure, usable
from pumice.controllers.descheduler.plugins.shared.pods import movable, staying
from pumice.controllers.descheduler.plugins.shared.targets import Targets
from pumice.controllers.migration.settings import Count, Section
from pumice.runtime.levels import Level, Relief, band, check_band
from pumice.runtime.store import Store


class NodePool(Section, frozen=True):
    name: str = ""
    node_selector: LabelSelector = LabelSelector()
    use_deviation_thresholds: bool = False
    low_thresholds: Thresholds = {}
    high_thresholds: Thresholds = {}
    prod_low_thresholds: Thresholds = {}
    prod_high_thresholds: Thresholds = {}
    resource_weights: dict[str, Count] = {}
    anomaly_condition: AnomalyCondition | None = None

    def __post_init__(self) -> None:
        if not (self.low_thresholds or self.prod_low_thresholds):
            raise ValueError("lowThresholds and highThresholds are required")
        deviation = self.use_deviation_thresholds
        check_band("lowThresholds", self.low_thresholds, "highThresholds", self.high_thresholds, deviation)
        low, high = self.prod_low_thresholds, self.prod_high_thresholds
        check_band("prodLowThresholds", low, "prodHighThresholds", high, deviation)


class Arguments(MovingScope, frozen=True):
    number_of_nodes: Count = 0
    node_metric_expiration_seconds: Positive = 180
    detector_cache_timeout: str = "5m"
    use_deviation_thresholds: bool = False
    low_thresholds: Thresholds = {}
    high_thresholds: Thresholds = {}
    prod_low_thresholds: Thresholds = {}
    prod_high_thresholds: Thresholds = {}
    resource_weights: dict[str, Count] = {}
    anomaly_condition: AnomalyCondition = AnomalyCondition()
    node_pools: tuple[NodePool, ...] = ()

    def __post_init__(self) -> None:
        if parse_duration(self.detector_cache_timeout) <= 0:
            raise ValueError("detectorCacheTimeout must be above zero")
        self.pools()

    def pools(self) -> tuple[NodePool, ...]:
        """The thresholds outside `nodePools` make a last pool, of the nodes that are in no other."""
        if self.node_pools and not (self.low_thresholds or self.prod_low_thresholds):
            return self.node_pools
        shared = {name: value for name, value in structs.asdict(self).items() if hasattr(NodePool, name)}
        return (*self.node_pools, NodePool(**shared))


class LowNodeLoad(Plugin):
    point = "balance"
    arguments_type = Arguments
    arguments: Arguments
    kinds = (NodeMetric,)

    def __init__(self, arguments: Arguments) -> None:
        super().__init__(arguments)
        self._anomalies: dict[tuple[int, bool], Anomalies] = {}

    def reads(self, store: Store, now: float) -> tuple[Kind, ...]:
        since = now - self.arguments.node_metric_expiration_seconds
        if self.arguments.paused or any(usable(metric, since) for metric in store[NodeMetric].values()):
            return ()
        return NodeMetrics, PodMetrics

    def run(self, round: Round) -> None:
        if not (nodes := self.arguments.nodes(round)):
            return
        loads = measure(round, nodes, round.now - self.arguments.node_metric_expiration_seconds)
        if not loads:
            round.say(self._why_no_load(round))
        elif not any(load.pods for load in loads.values()):
            round.say(f"no pod has a measured load{_failure(round, PodMetrics)}, so nothing is moved")
        nodes = [node for node in nodes if node.name in loads]
        for number, pool in enumerate(self.arguments.pools()):
            members = [node for node in nodes if pool.node_selector.matches(node.labels)]
            nodes = [node for node in nodes if not pool.node_selector.matches(node.labels)]
            for prod in (False, True):
                if pool.prod_low_thresholds if prod else pool.low_thresholds:
                    condition = pool.anomaly_condition or self.arguments.anomaly_condition
                    new = Anomalies(condition, parse_duration(self.arguments.detector_cache_timeout))
                    self._balance(
                        round, pool, members, loads, prod, self._anomalies.setdefault((number, prod), new)
                    )

    def _balance(
        self,
        round: Round,
        pool: NodePool,
        nodes: Sequence[Node],
        loads: Mapping[str, Load],
        prod: bool,
        anomalies: Anomalies,
    ) -> None:
        whole = [_level(round, node, loads[node.name], prod=False) for node in nodes]
        low, high = band(whole, pool.low_thresholds, pool.high_thresholds, pool.use_deviation_thresholds)
        levels, crowded = whole, {level.node.name for level in whole if level.above(high)}
        if prod:
            levels = [_level(round, node, loads[node.name], prod=True) for node in nodes]
            low, high = band(
                levels, pool.prod_low_thresholds, pool.prod_high_thresholds, pool.use_deviation_thresholds
            )
        confirmed = anomalies.confirm({level.node.name for level in levels if level.above(high)}, round.now)
        cold = [level for level in levels if level.cold(low) and level.node.name not in crowded]
        if len(cold) <= self.arguments.number_of_nodes:
            return

        def usage(pod: Pod) -> Resources:
            return loads[pod.spec.node_name].pods.get(pod.key, {})

        def candidates(node: Node) -> list[Pod]:
            pods = movable(round, staying(round, node), self.arguments.selects)
            allocatable = _size(node)
            # The heaviest of each priority first, so that few have to move.
            return sorted(
                (pod for pod in pods if not prod or _is_prod(pod)),
                key=lambda pod: (
                    pod.spec.priority or 0,
                    -Level(node, allocatable, usage(pod)).weighted(high, pool.resource_weights),
                ),
            )

        hot = [level for level in levels if level.node.name in confirmed]
        hot.sort(key=lambda level: -level.weighted(high, pool.resource_weights))
        targets = Targets(round, [level.node for level in cold]) if self.arguments.node_fit else None
        evict = partial(self.arguments.evict, round)
        Relief(high, candidates, usage, evict, targets, "usage of prod pods" if prod else "usage").run(
            levels, hot, cold
        )

    def _why_no_load(self, round: Round) -> str:
        age = format_duration(self.arguments.node_metric_expiration_seconds)
        return (
            f"no node has a measured load from the last {age}, in a NodeMetric or in the metrics API"
            f"{_failure(round, NodeMetrics)}, so nothing is moved. Run koordlet or metrics-server"
        )


def _failure(round: Round, kind: Kind) -> str:
    result = round.read(kind)
    if result and result.failure and result.failure.status:
        return f" ({kind.api.resource} answered with HTTP status {result.failure.status})"
    return ""


def _size(node: Node) -> Resources:
    """Oversubscribed room bears no load."""
    return readable_resources(node.status.allocatable)


def _level(round: Round, node: Node, load: Load, prod: bool) -> Level:
    level = Level(node, _size(node), {} if prod else dict(load.total))
    for pod in round.pods_on(node):
        usage = load.pods.get(pod.key, {})
        if prod:
            if not _is_prod(pod):
                continue
            add(level.used, usage)
        if pod.terminating or round.leaving(pod):
            add(level.used, usage, -1)
            add(level.leaving, {} if pod.terminating else usage)
    return level


def _is_prod(pod: Pod) -> bool:
    return class_of(pod) in ("", "koord-prod")
