"""Tells `mpiexec` on the master where the workers are."""

from collections.abc import Sequence

from pumice.controllers.job.plugins.flags import Flags
from pumice.controllers.job.plugins.hosts import Hosts
from pumice.controllers.job.plugins.plugin import Plugin, check_variable
from pumice.controllers.job.plugins.pod_draft import PodDraft


class Mpi(Plugin):
    def __init__(self, arguments: Sequence[str], hosts: Hosts) -> None:
        flags = Flags(arguments, {"master": "master", "worker": "worker", "port": 22})
        self._master, worker, self._port = flags.text("master"), flags.text("worker"), flags.port("port")
        if self._master not in hosts.replicas:
            raise ValueError(f"the master task {self._master!r} was not found; name it with --master")
        workers = ",".join(hosts.addresses(worker))
        check_variable("MPI_HOST", workers)
        self._env = {"MPI_HOST": workers} if worker in hosts.replicas else {}

    def prepare(self, pod: PodDraft) -> None:
        pod.open_port("mpijob-port", self._port, pod.containers(init=True))
        if pod.task == self._master:
            pod.set_env(self._env, init=True)
