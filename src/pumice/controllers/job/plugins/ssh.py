"""Lets a Job's pods log in to each other without a password."""

from collections.abc import Iterator, Sequence

from pumice.api.kubernetes.configuration import Secret, secret_data, with_ssh_keys
from pumice.api.volcano.batch import Job
from pumice.controllers.job.plugins.flags import Flags
from pumice.controllers.job.plugins.hosts import Hosts, dns_label
from pumice.controllers.job.plugins.plugin import Owned, Plugin, check_data
from pumice.controllers.job.plugins.pod_draft import PodDraft

_ROOT_PATH = "/root/.ssh"
_FILES = ("id_rsa", "id_rsa.pub", "authorized_keys", "config")
_GENERATED_KEYS = 4096
"""Room for the key files that the driver adds."""


class Ssh(Plugin):
    def __init__(self, arguments: Sequence[str], hosts: Hosts) -> None:
        flags = Flags(
            arguments,
            {"ssh-key-file-path": _ROOT_PATH, "ssh-private-key": "", "ssh-public-key": "", "ssh-port": 22},
        )
        path, private, public = map(flags.text, ("ssh-key-file-path", "ssh-private-key", "ssh-public-key"))
        if not path:
            raise ValueError("--ssh-key-file-path needs a value")
        if bool(private) != bool(public):
            raise ValueError("give both --ssh-private-key and --ssh-public-key, or neither")
        name = dns_label("volume name", f"{hosts.job_name}-ssh")
        config = "\n".join(_config(hosts, flags.port("ssh-port"))) + "\n"
        check_data(
            f"Secret {name}", len(config) + len(f"{private}{public}{public}".encode()) + _GENERATED_KEYS
        )
        files = {"data": secret_data({"config": config})}
        content = with_ssh_keys(files, _as_file(private), _as_file(public)) if private else files
        # Never rewritten: the kubelet would delete the folder that running containers have mounted.
        self._secret = Owned(Secret, name, content, ssh_keys=not private)
        source = {
            "secretName": name,
            "items": [{"key": file, "path": f".ssh/{file}"} for file in _FILES],
            # The files belong to root, so any other user needs them readable by all.
            "defaultMode": 0o600 if path.rstrip("/") == _ROOT_PATH else 0o644,
        }
        self._volume = {"name": name, "secret": source}
        self._where = {"mountPath": path, "subPath": ".ssh"}

    def owned(self, job: Job) -> list[Owned]:
        return [self._secret]

    def prepare(self, pod: PodDraft) -> None:
        pod.mount(self._volume, self._where)


def _as_file(key: str) -> str:
    """OpenSSH reads no private key that lacks its last newline."""
    return key.replace("\r\n", "\n") + "\n"


def _config(hosts: Hosts, port: int) -> Iterator[str]:
    yield "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null"
    for task in hosts.replicas:
        for address in hosts.addresses(task):
            yield f"Host {address.partition('.')[0]}\n  HostName {address}\n  Port {port}"
    # Patterns stand for the pods yet to come.
    for task in sorted(hosts.replicas, key=len, reverse=True):
        if not hosts.shares_hostname(task):
            pattern, subdomain = hosts.hostname(task, 0).removesuffix("0") + "*", hosts.subdomain(task)
            yield f"Host {pattern} !*.*\n  HostName %h.{subdomain}\n  Port {port}"
    # The host lists and MPI_HOST spell a pod's name in full.
    for subdomain in dict.fromkeys(map(hosts.subdomain, hosts.replicas)):
        yield f"Host *.{subdomain}\n  Port {port}"
