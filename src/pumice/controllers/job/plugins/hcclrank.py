"""Notes each pod's rank where Ascend's HCCL tools look for it."""

from collections.abc import Sequence

from pumice.controllers.job.plugins.flags import Flags
from pumice.controllers.job.plugins.hosts import Hosts
from pumice.controllers.job.plugins.plugin import Plugin
from pumice.controllers.job.plugins.pod_draft import PodDraft
from pumice.controllers.job.plugins.ranks import Ranks

_RANK_INDEX = "hccl/rankIndex"


class HcclRank(Plugin):
    def __init__(self, arguments: Sequence[str], hosts: Hosts) -> None:
        self._ranks = Ranks(Flags(arguments, {"master": "master", "worker": "worker"}), hosts)

    def prepare(self, pod: PodDraft) -> None:
        annotations = pod.metadata.get("annotations") or {}
        if not annotations.get(_RANK_INDEX) and (rank := _from_env(pod) or self._ranks.of(pod)):
            pod.metadata["annotations"] = annotations | {_RANK_INDEX: rank}


def _from_env(pod: PodDraft) -> str | None:
    """Of two entries with one name, a process sees the last."""
    entries = (entry for container in pod.containers() for entry in reversed(container.get("env") or ()))
    return next((entry.get("value") for entry in entries if entry.get("name") == "RANK"), None)
