"""Describes the cluster to TensorFlow, in `TF_CONFIG`."""

import json
from collections.abc import Sequence

from pumice.controllers.job.plugins.flags import Flags
from pumice.controllers.job.plugins.hosts import Hosts
from pumice.controllers.job.plugins.plugin import Plugin, check_variable
from pumice.controllers.job.plugins.pod_draft import PodDraft

_ROLES = ("ps", "worker", "chief", "evaluator")


class TensorFlow(Plugin):
    def __init__(self, arguments: Sequence[str], hosts: Hosts) -> None:
        flags = Flags(arguments, {**{role: role for role in _ROLES}, "port": 2222})
        port = flags.port("port")
        # A role that was asked for outranks one that has the task's name by default.
        self._roles = {flags.text(role): role for role in sorted(_ROLES, key=flags.given.__contains__)}
        cluster = {
            role: [f"{hosts.address(task, index)}:{port}" for index in range(replicas)]
            for task, role in self._roles.items()
            if (replicas := hosts.replicas.get(task))
        }
        self._cluster = json.dumps(cluster, separators=(",", ":"))
        self._alone = list(hosts.replicas.values()) == [1]
        for task, replicas in hosts.replicas.items():
            check_variable("TF_CONFIG", self._config(task, replicas))

    def prepare(self, pod: PodDraft) -> None:
        if not self._alone:
            pod.set_env({"TF_CONFIG": self._config(pod.task, pod.index)})

    def _config(self, task: str, index: int) -> str:
        role = json.dumps(self._roles.get(task, task))
        return f'{{"cluster":{self._cluster},"task":{{"type":{role},"index":{index}}}}}'
