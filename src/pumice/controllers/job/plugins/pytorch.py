"""The variables from which `torch.distributed` starts."""

from collections.abc import Sequence

from pumice.api.meta import Json
from pumice.controllers.job.plugins.flags import Flags
from pumice.controllers.job.plugins.hosts import Hosts
from pumice.controllers.job.plugins.plugin import Plugin
from pumice.controllers.job.plugins.pod_draft import PodDraft, append
from pumice.controllers.job.plugins.ranks import Ranks

_WAITER = "wait-for-master"
# Takes a host, a port and seconds. An image without nc may have a shell that knows /dev/tcp.
_WAIT = """\
deadline=$(( $(date +%s) + $3 ))
while ! (nc -z "$1" "$2" || : > "/dev/tcp/$1/$2") 2> /dev/null; do
  [ "$(date +%s)" -lt "$deadline" ] || { echo "No answer from $1:$2 in $3 seconds" >&2; exit 1; }
  sleep 1
done
"""


class PyTorch(Plugin):
    def __init__(self, arguments: Sequence[str], hosts: Hosts) -> None:
        flags = Flags(
            arguments,
            {
                "master": "master",
                "worker": "worker",
                "port": 23456,
                "wait-master-enabled": False,
                "wait-master-timeout": 300,
                "wait-master-image": "busybox:1.36.1",
            },
        )
        self._ranks = ranks = Ranks(flags, hosts)
        self._port = flags.port("port")
        wait, timeout = flags.switch("wait-master-enabled"), flags.number("wait-master-timeout", 0, 2**31 - 1)
        self._env: dict[str, str] = {}
        self._waiter: Json | None = None
        if ranks.master not in hosts.replicas:
            if "master" in flags.given:
                raise ValueError(f"the master task {ranks.master!r} was not found")
            return  # Workers that meet by other means run on Volcano too.
        address, port = hosts.address(ranks.master, 0), str(self._port)
        self._env = {"MASTER_ADDR": address, "MASTER_PORT": port, "WORLD_SIZE": str(ranks.count)}
        if wait:
            command = ["sh", "-c", _WAIT, _WAITER, address, port, str(timeout)]
            self._waiter = {"name": _WAITER, "image": flags.text("wait-master-image"), "command": command}

    def prepare(self, pod: PodDraft) -> None:
        if not self._env:
            return
        rank = self._ranks.of(pod)
        pod.set_env(self._env | ({"RANK": rank} if rank else {}))
        pod.open_port("pytorchjob-port", self._port, pod.containers())
        waits = pod.task == self._ranks.worker and rank != "0"
        if self._waiter and waits and all(c.get("name") != _WAITER for c in pod.containers(init=True)):
            append(pod.spec, "initContainers", [dict(self._waiter)])
