"""What all Job plugins have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from pumice.api import keys
from pumice.api.kubernetes.configuration import MOST_DATA
from pumice.api.meta import Json, Kind
from pumice.api.volcano.batch import Job
from pumice.controllers.job.plugins.hosts import Hosts
from pumice.controllers.job.plugins.pod_draft import PodDraft

_LONGEST_VARIABLE = 128 * 1024
"""Linux starts no program that has a longer one (MAX_ARG_STRLEN)."""


@dataclass(frozen=True, slots=True)
class Owned:
    """An object that lives as long as the Job runs, through every kind of restart."""

    kind: Kind
    name: str
    content: Json
    scaled: Json | None = None
    """The part of the content that depends on the number of replicas."""
    ssh_keys: bool = False


class Plugin(ABC):
    @abstractmethod
    def __init__(self, arguments: Sequence[str], hosts: Hosts) -> None:
        """Check the arguments, and work out all that is the same for each pod."""

    def owned(self, job: Job) -> list[Owned]:
        return []

    @abstractmethod
    def prepare(self, pod: PodDraft) -> None: ...


def pods_of(job: Job) -> dict[str, str]:
    return {keys.JOB_NAME: job.name, keys.JOB_NAMESPACE: job.namespace}


def check_data(name: str, size: int) -> None:
    if size > MOST_DATA:
        raise ValueError(
            f"{name} would hold {size:,} bytes, over Kubernetes' 1 MiB: use fewer pods or shorter names"
        )


def check_variable(name: str, value: str, remedy: str = "use fewer pods or shorter names") -> None:
    if (size := len(f"{name}={value}")) >= _LONGEST_VARIABLE:
        raise ValueError(f"{name} would take {size:,} bytes, over Linux's 128 KiB for a variable: {remedy}")
