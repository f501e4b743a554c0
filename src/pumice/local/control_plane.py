"""A real etcd, kube-apiserver and kube-controller-manager on loopback, gone without a trace when closed."""

import os
import secrets
import ssl
from base64 import b64encode
from collections.abc import Mapping, Sequence
from http.client import HTTPSConnection
from pathlib import Path
from typing import Self

import yaml

from pumice.api.errors import PumiceError
from pumice.local.binaries import Binaries, find_binaries
from pumice.local.pki import Authority, signing_key
from pumice.local.processes import Processes, free_ports
from pumice.local.readiness import becomes_ready

_START_TIMEOUT = 120.0


class ControlPlane:
    """`with ControlPlane() as plane:` gives a ready API server with RBAC on, and an admin's `kubeconfig`.

    `controller_manager` prepares it for `start_controller_manager`, without which nothing collects
    garbage or runs Deployments.
    """

    def __init__(
        self,
        *,
        controller_manager: bool = False,
        apiserver_flags: Sequence[str] = (),
        binaries: Binaries | None = None,
    ) -> None:
        self.binaries = binaries or find_binaries()
        self.controller_manager = controller_manager
        self.authority = Authority()
        self.token = secrets.token_urlsafe()
        self._apiserver_flags = apiserver_flags
        self._tls = ssl.create_default_context(cadata=self.authority.certificate.decode())

    def __enter__(self) -> Self:
        self.processes = Processes()
        self.folder = self.processes.folder
        try:
            self.port, etcd_port, peer_port = free_ports(3)
            self.server = f"https://127.0.0.1:{self.port}"
            self.etcd_address = f"127.0.0.1:{etcd_port}"
            self.kubeconfig = self.write_kubeconfig("kubeconfig", {"token": self.token})
            self._write_credentials()
            self._start_etcd(etcd_port, peer_port)
            self._start_apiserver(etcd_port)
            self._wait_for("/readyz")
            self._wait_for("/api/v1/namespaces/default")
        except BaseException:
            self.processes.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.processes.close()

    def start_controller_manager(self) -> None:
        """Call it after installing CRDs: its garbage collector looks for new kinds only every 30 seconds."""
        self.start_program(
            self.binaries.kube_controller_manager,
            f"--kubeconfig={self.kubeconfig}",
            # Simulated nodes send no heartbeats. With nobody to miss them, they stay as they were written.
            "--controllers=*,-node-lifecycle-controller",
            "--leader-elect=false",
            "--secure-port=0",
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=tokens.key",
            "--flex-volume-plugin-dir=volume-plugins",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )
        self._wait_for("/api/v1/namespaces/default/serviceaccounts/default")

    def start_program(self, program: Path, *flags: str) -> None:
        # etcd reads ETCD_* variables as flags, and refuses those that clash with ours.
        env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
        self.processes.start(program, *flags, env=env)

    def connect(self) -> HTTPSConnection:
        """A connection that trusts the API server. Send `token` as the bearer token."""
        return HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=60)

    def write_kubeconfig(self, name: str, user: Mapping[str, object]) -> Path:
        """Write a kubeconfig for this server, with the given credentials, into the scratch folder."""
        authority = b64encode(self.authority.certificate).decode()
        cluster = {"server": self.server, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "pumice", "cluster": cluster}],
            "users": [{"name": "pumice", "user": dict(user)}],
            "contexts": [{"name": "pumice", "context": {"cluster": "pumice", "user": "pumice"}}],
            "current-context": "pumice",
        }
        path = self.folder / name
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(config))
        return path

    def _write_credentials(self) -> None:
        server = self.authority.server()
        files = {
            "ca.crt": self.authority.certificate,
            "server.crt": server.certificate,
            "server.key": server.key,
            "tokens.key": signing_key(),
            "tokens.csv": f"{self.token},admin,admin,system:masters\n".encode(),
        }
        for name, content in files.items():
            (self.folder / name).write_bytes(content)

    def _start_etcd(self, port: int, peer_port: int) -> None:
        client, peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{peer_port}"
        self.start_program(
            self.binaries.etcd,
            "--data-dir=etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            # The only member need not wait a second to elect itself.
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--unsafe-no-fsync",
            # 150,000 pods come close to the default of 2 GiB.
            f"--quota-backend-bytes={8 * 2**30}",
        )

    def _start_apiserver(self, etcd_port: int) -> None:
        # Each of these makes objects wait for a controller that does not run here.
        waiting = ["TaintNodesByCondition"]
        if not self.controller_manager:
            waiting += ["ServiceAccount", "StorageObjectInUseProtection"]
        self.start_program(
            self.binaries.kube_apiserver,
            f"--etcd-servers=http://127.0.0.1:{etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=tokens.key",
            "--service-account-signing-key-file=tokens.key",
            "--allow-privileged",
            f"--disable-admission-plugins={','.join(waiting)}",
            *self._apiserver_flags,
        )

    def _wait_for(self, path: str) -> None:
        url, headers = f"{self.server}{path}", {"Authorization": f"Bearer {self.token}"}
        if not becomes_ready(url, _START_TIMEOUT, self.processes.check, headers=headers, tls=self._tls):
            raise PumiceError(f"The local control plane did not serve {path} within {_START_TIMEOUT:.0f} s.")
