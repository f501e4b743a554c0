"""The arguments of the balance plugin `Defragment`, and what it takes from the rest of the configuration."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from pumice.api.errors import PumiceError
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.controllers.descheduler.config import DEFRAGMENT, DeschedulerConfig
from pumice.controllers.descheduler.sections import convert
from pumice.controllers.migration.settings import MigrationSettings, Section, check_duration

MOST_PODS = 256
"""A plan must fit in an annotation."""


class Arguments(Section, frozen=True):
    paused: bool = False
    dry_run: bool = False
    min_wait: str = "5m"
    max_pods_to_move: int = 32
    cooldown: str = "1h"
    timeout: str = "20m"
    interval: str = "30s"

    def __post_init__(self) -> None:
        durations = {"minWait": (self.min_wait, 0), "cooldown": (self.cooldown, 0)}
        durations |= {"timeout": (self.timeout, 1), "interval": (self.interval, 1)}
        for name, (text, least) in durations.items():
            if check_duration(name, text) < least:
                raise ValueError(f"{name} must be at least {least}s")
        if not 1 <= self.max_pods_to_move <= MOST_PODS:
            raise ValueError(f"maxPodsToMove must be from 1 to {MOST_PODS}")


@dataclass(frozen=True, slots=True)
class Settings:
    arguments: Arguments = field(default_factory=Arguments)
    migration: MigrationSettings = field(default_factory=MigrationSettings)
    node_selectors: tuple[LabelSelector, ...] = ()
    """Only a node that matches them all is cleared."""
    most_per_node: int | None = None
    most_per_namespace: int | None = None
    most_in_total: int | None = None


def settings_of(config: DeschedulerConfig) -> Settings:
    try:
        arguments = convert(config.defragment, Arguments, f"the args of {DEFRAGMENT}")
    except ValueError as error:
        raise PumiceError(f"the descheduler configuration: {error}") from None
    return Settings(
        replace(arguments, dry_run=arguments.dry_run or config.dry_run or config.migration.dry_run),
        config.migration,
        (config.node_selector, config.defragment_selector),
        config.most_per_node,
        config.most_per_namespace,
        config.most_in_total,
    )
