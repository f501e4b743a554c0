"""Assembles the core that both drivers run."""

from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo

from pumice.api import keys
from pumice.controllers import controllers
from pumice.controllers.descheduler.config import DeschedulerConfig
from pumice.controllers.descheduler.controller import Descheduler
from pumice.controllers.hypernode.configmap import DiscoveryConfigMap
from pumice.controllers.migration.settings import MigrationSettings
from pumice.defragment.controller import Defragmenter
from pumice.defragment.settings import Settings as DefragmentSettings
from pumice.defragment.settings import settings_of
from pumice.runtime.component import Component
from pumice.runtime.core import Core
from pumice.runtime.runner import Runner
from pumice.runtime.store import Store
from pumice.scheduler.config import Config, default_config
from pumice.scheduler.scheduler import Scheduler

COMPONENTS = ("scheduler", "controllers")


@dataclass(frozen=True, slots=True)
class Options:
    config: Config = field(default_factory=default_config)
    scheduler_names: tuple[str, ...] = (keys.DEFAULT_SCHEDULER,)
    components: tuple[str, ...] = COMPONENTS
    inherit_owner_annotations: bool = True
    schedule_period: float = 1.0
    migration: MigrationSettings = field(default_factory=MigrationSettings)
    defragment: DefragmentSettings | None = None
    descheduler: DeschedulerConfig | None = None
    discovery_configmap: str = ""
    """NAMESPACE/NAME of the ConfigMap that configures the discovery of HyperNodes, if any."""
    without_controllers: frozenset[str] = frozenset()
    """By Volcano's names."""
    default_queue: str = keys.DEFAULT_QUEUE
    node_selector: frozenset[tuple[str, str]] = frozenset()
    """If there are any, only nodes with one of these labels get pods."""
    priority_classes: bool = True
    time_zone: tzinfo = UTC
    """Local time. Only `pumice run` gives the machine's, so that a simulation is the same anywhere."""
    reports: bool = True
    """Without them, the scheduler writes only the status that some decision reads."""

    def with_descheduler(self, config: DeschedulerConfig) -> "Options":
        """Its file also holds the settings of migration and of Defragment."""
        defragment = None if config.defragment is None else settings_of(config)
        return replace(self, descheduler=config, migration=config.migration, defragment=defragment)


def build_core(options: Options) -> tuple[Core, Scheduler | None]:
    """The scheduler is returned too, so that a driver can reconfigure it and read its figures."""
    store = Store()
    components: list[Component] = []
    scheduler = None
    if "controllers" in options.components:
        chosen = controllers(
            store,
            options.scheduler_names,
            options.migration,
            inherit_owner_annotations=options.inherit_owner_annotations,
            default_queue=options.default_queue,
            time_zone=options.time_zone,
            without=options.without_controllers,
        )
        components += [Runner(controller, store) for controller in chosen]
        if options.discovery_configmap and "hyperNode-controller" not in options.without_controllers:
            configmap = DiscoveryConfigMap(store, options.discovery_configmap)
            components += [configmap, configmap.runner]
        if options.descheduler:
            components.append(Descheduler(store, options.descheduler, options.scheduler_names))
    if "scheduler" in options.components:
        scheduler = Scheduler(store, options.config, options.scheduler_names, options.reports)
        scheduler.state.time_zone = options.time_zone
        scheduler.state.period = options.schedule_period
        scheduler.state.node_selector = options.node_selector
        scheduler.state.priority_classes = options.priority_classes
        components += [*scheduler.components, Runner(Defragmenter(scheduler, options.defragment), store)]
    return Core(store, components), scheduler
