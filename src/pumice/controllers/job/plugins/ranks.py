"""One numbering for the pods of a master task and a worker task."""

from pumice.controllers.job.plugins.flags import Flags
from pumice.controllers.job.plugins.hosts import Hosts
from pumice.controllers.job.plugins.pod_draft import PodDraft


class Ranks:
    """Masters come first, so that no two pods share a rank."""

    def __init__(self, flags: Flags, hosts: Hosts) -> None:
        self.master, self.worker = flags.text("master"), flags.text("worker")
        self._first = {self.worker: hosts.replicas.get(self.master, 0), self.master: 0}
        self.count = sum(hosts.replicas.get(task, 0) for task in self._first)

    def of(self, pod: PodDraft) -> str | None:
        return str(self._first[pod.task] + pod.index) if pod.task in self._first else None
