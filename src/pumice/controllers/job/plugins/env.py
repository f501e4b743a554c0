"""Tells each pod its index within its task."""

from collections.abc import Sequence

from pumice.controllers.job.plugins.flags import Flags
from pumice.controllers.job.plugins.hosts import Hosts
from pumice.controllers.job.plugins.plugin import Plugin
from pumice.controllers.job.plugins.pod_draft import PodDraft


class Env(Plugin):
    def __init__(self, arguments: Sequence[str], hosts: Hosts) -> None:
        Flags(arguments, {})

    def prepare(self, pod: PodDraft) -> None:
        pod.set_env({"VK_TASK_INDEX": str(pod.index), "VC_TASK_INDEX": str(pod.index)}, init=True)
