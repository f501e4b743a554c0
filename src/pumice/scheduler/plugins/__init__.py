"""The built-in plugins, by the names that a configuration uses."""

from pumice.scheduler.plugins.binpack import Binpack
from pumice.scheduler.plugins.capacity.plugin import Capacity
from pumice.scheduler.plugins.cdp import Cdp
from pumice.scheduler.plugins.conformance import Conformance
from pumice.scheduler.plugins.deviceshare.plugin import DeviceShare
from pumice.scheduler.plugins.drf import Drf
from pumice.scheduler.plugins.extender.plugin import Extender
from pumice.scheduler.plugins.fragmentation.plugin import Fragmentation
from pumice.scheduler.plugins.gang import GangPlugin
from pumice.scheduler.plugins.network_topology import NetworkTopologyAware
from pumice.scheduler.plugins.nodegroup import NodeGroup
from pumice.scheduler.plugins.nodeorder import NodeOrder
from pumice.scheduler.plugins.numa.plugin import NumaAware
from pumice.scheduler.plugins.overcommit import Overcommit
from pumice.scheduler.plugins.pdb import Pdb
from pumice.scheduler.plugins.predicates import Predicates
from pumice.scheduler.plugins.priority import Priority
from pumice.scheduler.plugins.proportion import Proportion
from pumice.scheduler.plugins.rescheduling import Rescheduling
from pumice.scheduler.plugins.resource_strategy_fit import ResourceStrategyFit
from pumice.scheduler.plugins.resourcequota import ResourceQuotas
from pumice.scheduler.plugins.sla import Sla
from pumice.scheduler.plugins.task_topology.plugin import TaskTopologyPlugin
from pumice.scheduler.plugins.tdm.plugin import Tdm
from pumice.scheduler.plugins.usage import Usage
from pumice.scheduler.protocols import Plugin

PLUGINS: dict[str, type[Plugin]] = {
    "binpack": Binpack,
    "capacity": Capacity,
    "cdp": Cdp,
    "conformance": Conformance,
    "deviceshare": DeviceShare,
    "drf": Drf,
    "extender": Extender,
    "fragmentation": Fragmentation,
    "gang": GangPlugin,
    "network-topology-aware": NetworkTopologyAware,
    "nodegroup": NodeGroup,
    "nodeorder": NodeOrder,
    "numa-aware": NumaAware,
    "overcommit": Overcommit,
    "pdb": Pdb,
    "predicates": Predicates,
    "priority": Priority,
    "proportion": Proportion,
    "resource-strategy-fit": ResourceStrategyFit,
    "rescheduling": Rescheduling,
    "resourcequota": ResourceQuotas,
    "sla": Sla,
    "task-topology": TaskTopologyPlugin,
    "tdm": Tdm,
    "usage": Usage,
}
