"""The plugins of Koordinator's descheduler and of Kubernetes', by the names that a configuration uses."""

from pumice.controllers.descheduler.plugin import Plugin
from pumice.controllers.descheduler.plugins.anti_affinity import RemovePodsViolatingInterPodAntiAffinity
from pumice.controllers.descheduler.plugins.custom_priority import CustomPriority
from pumice.controllers.descheduler.plugins.duplicates import RemoveDuplicates
from pumice.controllers.descheduler.plugins.failed_pods import RemoveFailedPods
from pumice.controllers.descheduler.plugins.fragmentation_aware import FragmentationAware
from pumice.controllers.descheduler.plugins.high_node_utilization import HighNodeUtilization
from pumice.controllers.descheduler.plugins.low_node_load import LowNodeLoad
from pumice.controllers.descheduler.plugins.low_node_utilization import LowNodeUtilization
from pumice.controllers.descheduler.plugins.node_affinity import RemovePodsViolatingNodeAffinity
from pumice.controllers.descheduler.plugins.node_taints import RemovePodsViolatingNodeTaints
from pumice.controllers.descheduler.plugins.pod_life_time import PodLifeTime
from pumice.controllers.descheduler.plugins.restarts import RemovePodsHavingTooManyRestarts
from pumice.controllers.descheduler.plugins.scale_down_bin_pack import ScaleDownBinPack
from pumice.controllers.descheduler.plugins.topology_spread import RemovePodsViolatingTopologySpreadConstraint

_BUILT_IN: tuple[type[Plugin], ...] = (
    CustomPriority,
    FragmentationAware,
    HighNodeUtilization,
    LowNodeLoad,
    LowNodeUtilization,
    PodLifeTime,
    RemoveDuplicates,
    RemoveFailedPods,
    RemovePodsHavingTooManyRestarts,
    RemovePodsViolatingInterPodAntiAffinity,
    RemovePodsViolatingNodeAffinity,
    RemovePodsViolatingNodeTaints,
    RemovePodsViolatingTopologySpreadConstraint,
    ScaleDownBinPack,
)
DESCHEDULER_PLUGINS: dict[str, type[Plugin]] = {plugin.__name__: plugin for plugin in _BUILT_IN}
