"""The names by which a Job's pods reach each other.

Each is checked to be a DNS name here, so none can mean anything to a shell or in ssh's configuration.
"""

from collections.abc import Sequence

from pumice.api.kubernetes.names import is_dns_label
from pumice.api.volcano.batch import Task, pod_name


def dns_label(what: str, name: object) -> str:
    if not (isinstance(name, str) and is_dns_label(name)):
        raise ValueError(f"{what} {name!r} must be a DNS label: at most 63 of a-z, 0-9 and inner '-'")
    return name


class Hosts:
    def __init__(self, job_name: str, tasks: Sequence[Task]) -> None:
        self.job_name = job_name
        self.replicas = {task.name: task.replicas for task in tasks}
        self._specs = {task.name: task.template.get("spec") or {} for task in tasks}

    def subdomain(self, task: str) -> str:
        if subdomain := self._specs[task].get("subdomain"):
            return dns_label("subdomain", subdomain)
        return dns_label("job name", self.job_name)

    def shares_hostname(self, task: str) -> bool:
        return bool(self._specs[task].get("hostname"))

    def hostname(self, task: str, index: int) -> str:
        return dns_label(
            "host name", self._specs[task].get("hostname") or pod_name(self.job_name, task, index)
        )

    def address(self, task: str, index: int) -> str:
        return f"{self.hostname(task, index)}.{self.subdomain(task)}"

    def addresses(self, task: str) -> list[str]:
        """Without repeats: pods that share a template's `hostname` are listed once."""
        return list(dict.fromkeys(self.address(task, index) for index in range(self.replicas.get(task, 0))))
