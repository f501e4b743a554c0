from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from msgspec import Meta, field

from pumice.runtime.errands import Errand
from pumice.scheduler.filters import node_rules
from pumice.scheduler.filters.pod_affinity import pod_affinity
from pumice.scheduler.filters.ports import Ports
from pumice.scheduler.filters.spread import TopologySpread
from pumice.scheduler.filters.volumes.volumes import Volumes
from pumice.scheduler.placing.placement import Placement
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
    """Check node selectors and required node affinity."""
    taints: bool = field(default=True, name="predicate.TaintTolerationEnable")
    """Check taints."""
    ports: bool = field(default=True, name="predicate.NodePortsEnable")
    """Check host ports."""
    pod_affinity: bool = field(default=True, name="predicate.PodAffinityEnable")
    """Check required pod affinity and anti-affinity."""
    spread: bool = field(default=True, name="predicate.PodTopologySpreadEnable")
    """Check `DoNotSchedule` spread constraints."""
    volume_limits: bool = field(default=True, name="predicate.NodeVolumeLimitsEnable")
    """Check CSI attach limits."""
    volume_binding: bool = field(default=True, name="predicate.VolumeBindingEnable")
    """Check the state of claims and the node affinity of volumes, and bind `WaitForFirstConsumer` claims."""
    volume_zone: bool = field(default=True, name="predicate.VolumeZoneEnable")
    """Check the zone and region labels of volumes."""
    bind_timeout: Annotated[int, Meta(ge=1, le=10**9)] = field(
        default=600, name="volumebinding.bindTimeoutSeconds"
    )
    """How long a gang's room is held for its volumes."""
    volume_weight: int = field(default=1, name="volumebinding.weight")
    """No effect: nodes are not scored by their storage."""
    volume_shape: tuple[Any, ...] | None = field(default=None, name="volumebinding.shape")
    """No effect, likewise."""
    cache: bool = field(default=False, name="predicate.CacheEnable")
    """No effect: answers are always cached by shape."""
    claims: bool = field(default=True, name="predicate.DynamicResourceAllocationEnable")
    """No effect: resource claims are always allocated, since a pod cannot start without."""
    claims_timeout: int = field(default=10, name="dynamicresources.filterTimeoutSeconds")
    """No effect: a search for devices is limited by its tries, and not by time."""
    gpu_sharing: bool = field(default=False, name="predicate.GPUSharingEnable")
    """No effect, as in Volcano after 1.8.2: use `deviceshare.GPUSharingEnable`."""
    gpu_number: bool = field(default=False, name="predicate.GPUNumberEnable")
    """No effect, as in Volcano after 1.8.2: use `deviceshare.GPUNumberEnable`."""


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
        shape = task.shape
        refusals = self._static[shape.plain].copy()
        if shape.claims:
            refusals += self._volumes.filter(shape)
        if shape.ports and self._switches.ports:
            refusals += self._ports.filter(task)
        if shape.terms or self.state.neighbours.selections:
            if self._switches.spread:
                refusals += self._spread.filter(task)
            if self._switches.pod_affinity:
                refusals += pod_affinity(task, self.state)
        return refusals

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        return self._volumes.score(task) if task.shape.claims else None

    def steady(self, run: Sequence[Task]) -> bool:
        shape = run[0].shape
        return not (shape.claims or shape.ports or self.state.neighbours.concern(run))

    def track(self, task: Task, sign: int) -> None:
        if task.shape.claims:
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
