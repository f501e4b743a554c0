"""Starts a Ray head and its workers."""

from collections.abc import Sequence

from pumice.api import keys
from pumice.api.kubernetes.services import Service
from pumice.api.volcano.batch import Job
from pumice.controllers.job.plugins.flags import Flags
from pumice.controllers.job.plugins.hosts import Hosts, dns_label
from pumice.controllers.job.plugins.plugin import Owned, Plugin, pods_of
from pumice.controllers.job.plugins.pod_draft import PodDraft


class Ray(Plugin):
    def __init__(self, arguments: Sequence[str], hosts: Hosts) -> None:
        flags = Flags(
            arguments,
            {
                "head": "head",
                "worker": "worker",
                "headContainer": "head",
                "workerContainer": "worker",
                "port": 6379,
                "dashboardPort": 8265,
                "clientPort": 10001,
            },
        )
        self._head = flags.text("head")
        if self._head not in hosts.replicas:
            raise ValueError(f"the head task {self._head!r} was not found; name it with --head")
        gcs, dashboard, client = map(flags.port, ("port", "dashboardPort", "clientPort"))
        if len({gcs, dashboard, client}) < 3:
            raise ValueError("--port, --dashboardPort and --clientPort must differ")
        self._ports = {"gcs": gcs, "dashboard": dashboard, "client-server": client}
        self._service = dns_label("Service name", f"{hosts.job_name}-head-svc")
        self._commands = {
            (flags.text("worker"), flags.text("workerContainer")): (
                f"ray start --block --address={hosts.address(self._head, 0)}:{gcs}"
            ),
            (self._head, flags.text("headContainer")): (
                f"ray start --head --block --dashboard-host=0.0.0.0 --port={gcs}"
                f" --dashboard-port={dashboard} --ray-client-server-port={client}"
            ),
        }

    def owned(self, job: Job) -> list[Owned]:
        # By number, since a template may have declared the port under another name.
        ports = [{"name": name, "port": port, "targetPort": port} for name, port in self._ports.items()]
        spec = {"selector": pods_of(job) | {keys.TASK_SPEC: self._head}, "ports": ports}
        return [Owned(Service, self._service, {"spec": spec})]

    def prepare(self, pod: PodDraft) -> None:
        for container in pod.containers():
            if command := self._commands.get((pod.task, container.get("name", ""))):
                container["command"] = ["sh", "-c", command]
                for name, port in self._ports.items() if pod.task == self._head else ():
                    pod.open_port(name, port, [container])
