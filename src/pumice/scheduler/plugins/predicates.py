from collections.abc import Sequence

from msgspec import field

from pumice.scheduler.filters import node_rules
from pumice.scheduler.filters.anti_affinity import ExistingAntiAffinity
from pumice.scheduler.filters.volumes.volumes import Volumes
from pumice.scheduler.protocols import Arguments, Plugin
from pumice.scheduler.reasons import Refusal
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task


class PredicatesArguments(Arguments, frozen=True):
    node_affinity: bool = field(default=True, name="predicate.NodeAffinityEnable")
    taints: bool = field(default=True, name="predicate.TaintTolerationEnable")
    volume_limits: bool = field(default=True, name="predicate.NodeVolumeLimitsEnable")
    volume_binding: bool = field(default=True, name="predicate.VolumeBindingEnable")
    volume_zone: bool = field(default=True, name="predicate.VolumeZoneEnable")
    cache: bool = field(default=False, name="predicate.CacheEnable")
    """Has no effect: answers are always cached by shape."""


class Predicates(Plugin):
    """kube-scheduler's filters. Resources and the pod count are checked with or without this plugin."""

    arguments_type = PredicatesArguments

    def __init__(self, arguments: PredicatesArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._rules = [node_rules.cordon]
        self._rules += [node_rules.taints] * arguments.taints
        self._rules += [node_rules.node_affinity] * arguments.node_affinity
        self._static = PerShape(state.nodes, self._apply_rules)
        self._anti_affinity = ExistingAntiAffinity(state.nodes)
        self._volumes = Volumes(
            state,
            check_limits=arguments.volume_limits,
            check_binding=arguments.volume_binding,
            check_zones=arguments.volume_zone,
        )

    def filter(self, task: Task) -> Sequence[Refusal]:
        return self._static[task.shape] + self._volumes.filter(task.shape) + self._anti_affinity.filter(task)

    def track(self, task: Task, sign: int) -> None:
        self._anti_affinity.track(task, sign)

    def _apply_rules(self, shape: Shape) -> list[Refusal]:
        refusals = (refusal for rule in self._rules for refusal in rule(shape.spec, self.state.nodes))
        return [refusal for refusal in refusals if (refusal.nodes & self.state.nodes.present).any()]
