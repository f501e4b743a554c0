"""Gives each pod a DNS name, and the names of its peers."""

from collections.abc import Sequence

from pumice.api.kubernetes.configuration import ConfigMap
from pumice.api.kubernetes.services import NetworkPolicy, Service
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job
from pumice.controllers.job.plugins.flags import Flags
from pumice.controllers.job.plugins.hosts import Hosts, dns_label
from pumice.controllers.job.plugins.plugin import Owned, Plugin, check_data, check_variable, pods_of
from pumice.controllers.job.plugins.pod_draft import PodDraft, append


class Svc(Plugin):
    def __init__(self, arguments: Sequence[str], hosts: Hosts) -> None:
        flags = Flags(
            arguments,
            {"publish-not-ready-addresses": False, "disable-network-policy": False, "inject-hosts-env": True},
        )
        self._publish_not_ready = flags.switch("publish-not-ready-addresses")
        self._isolate = not flags.switch("disable-network-policy")
        inject = flags.switch("inject-hosts-env")
        self._job_name = dns_label("job name", hosts.job_name)
        self._name = f"{hosts.job_name}-svc"
        files, variables = {}, {}
        for task in hosts.replicas:
            addresses, key = hosts.addresses(task), task.replace("-", "_")
            files[f"{key}.host"] = "\n".join(addresses)
            variables[f"VC_{key.upper()}_HOSTS"] = ",".join(addresses)
            variables[f"VC_{key.upper()}_NUM"] = str(len(addresses))
        self._lists = {"data": files | variables}
        check_data(f"ConfigMap {self._name}", sum(map(len, self._lists["data"].values())))
        self._env: list[Json] = []
        for name, value in variables.items() if inject else ():
            check_variable(name, value, "pass --inject-hosts-env=false and read /etc/volcano")
            self._env.append(
                {"name": name, "valueFrom": {"configMapKeyRef": {"name": self._name, "key": name}}}
            )

    def owned(self, job: Job) -> list[Owned]:
        service = {
            "clusterIP": "None",
            "selector": pods_of(job),
            "publishNotReadyAddresses": self._publish_not_ready,
        }
        owned = [
            Owned(ConfigMap, self._name, self._lists, scaled=self._lists),
            Owned(Service, job.name, {"spec": service}),
        ]
        if self._isolate:
            peers = {"podSelector": {"matchLabels": pods_of(job)}}
            policy = {**peers, "ingress": [{"from": [peers]}], "policyTypes": ["Ingress"]}
            owned.append(Owned(NetworkPolicy, job.name, {"spec": policy}))
        return owned

    def prepare(self, pod: PodDraft) -> None:
        pod.spec["hostname"] = pod.spec.get("hostname") or pod.metadata["name"]
        pod.spec["subdomain"] = pod.spec.get("subdomain") or self._job_name
        for container in pod.containers(init=True):
            append(container, "env", self._env)
        pod.mount({"name": self._name, "configMap": {"name": self._name}}, {"mountPath": "/etc/volcano"})
