from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from msgspec import Meta, field

from pumice.runtime.errands import Errand
from pumice.scheduler.filters import node_rules
from pumice.scheduler.filters.pod_affinity import pod_affinity
from pumice.scheduler.filters.ports import Ports
from pumice.scheduler.filters.spread import TopologySpread
from pumice.scheduler.filters.volumes.volumes import Volumes
from pumice.scheduler.placement import Placement
from pumice.scheduler.protocols import Arguments, Plugin
from pumice.scheduler.reasons import Blocker, Refusal
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task


class PredicatesArguments(Arguments, frozen=True):
    node_affinity: bool = field(default=True, name="predicate.NodeAffinityEnable")
    taints: bool = field(default=True, name="predicate.TaintTolerationEnable")
    ports: bool = field(default=True, name="predicate.NodePortsEnable")
    pod_affinity: bool = field(default=True, name="predicate.PodAffinityEnable")
    spread: bool = field(default=True, name="predicate.PodTopologySpreadEnable")
    volume_limits: bool = field(default=True, name="predicate.NodeVolumeLimitsEnable")
    volume_binding: bool = field(default=True, name="predicate.VolumeBindingEnable")
    volume_zone: bool = field(default=True, name="predicate.VolumeZoneEnable")
    bind_timeout: Annotated[int, Meta(ge=1, le=10**9)] = field(
        default=600, name="volumebinding.bindTimeoutSeconds"
    )
    volume_weight: int = field(default=1, name="volumebinding.weight")
    volume_shape: tuple[Any, ...] | None = field(default=None, name="volumebinding.shape")
    cache: bool = field(default=False, name="predicate.CacheEnable")
    """Has no effect: answers are always cached by shape."""

    def __post_init__(self) -> None:
        if self.volume_weight != 1 or self.volume_shape:
            name = "volumebinding.shape" if self.volume_shape else "volumebinding.weight other than 1"
            raise ValueError(f"{name} is not supported: Pumice does not score nodes by their storage")


class Predicates(Plugin):
    """kube-scheduler's filters. Resources and the pod count are checked with or without this plugin."""

    arguments_type = PredicatesArguments
    clearance_order: ClassVar[int] = 20

    def __init__(self, arguments: PredicatesArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._rules = [node_rules.cordon]
        self._rules += [node_rules.taints] * arguments.taints
        self._rules += [node_rules.node_names, node_rules.node_affinity] * arguments.node_affinity
        self._static = PerShape(state.nodes, self._apply_rules)
        self._switches = arguments
        self._ports = Ports(state)
        self._spread = TopologySpread(state)
        self._bind_timeout = arguments.bind_timeout
        self._volumes = Volumes(
            state,
            check_limits=arguments.volume_limits,
            check_binding=arguments.volume_binding,
            check_zones=arguments.volume_zone,
        )

    def filter(self, task: Task) -> Sequence[Refusal]:
        refusals = self._static[task.shape.plain] + self._volumes.filter(task.shape)
        if task.shape.ports and self._switches.ports:
            refusals += self._ports.filter(task)
        if task.shape.terms or self.state.neighbours.selections:
            if self._switches.spread:
                refusals += self._spread.filter(task)
            if self._switches.pod_affinity:
                refusals += pod_affinity(task, self.state)
        return refusals

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        return self._volumes.score(task)

    def track(self, task: Task, sign: int) -> None:
        self._volumes.track(task, sign)
        if task.shape.ports:
            self._ports.track(task, sign)

    def must_clear(self, gang: Gang, tasks: Sequence[Task]) -> bool:
        return self._volumes.unbound(tasks)

    def clear(self, gang: Gang, tasks: Sequence[Task], placement: Placement) -> Errand[Blocker | None]:
        return self._volumes.bind(gang, tasks, self._bind_timeout, placement.tiers.grouping.ready)

    def _apply_rules(self, shape: Shape) -> list[Refusal]:
        refusals = (refusal for rule in self._rules for refusal in rule(shape.spec, self.state.nodes))
        return [refusal for refusal in refusals if (refusal.nodes & self.state.nodes.present).any()]
