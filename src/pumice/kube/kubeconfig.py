"""Which cluster to talk to and as whom, by kubectl's rules.

kubernetes_asyncio has a loader, but importing it costs more than the rest of start-up, and it lets the last
file of a KUBECONFIG list choose the context where kubectl takes the first.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import msgspec
import yaml

from pumice.api.errors import PumiceError
from pumice.api.meta import Json

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
T = TypeVar("T")


class _Part(msgspec.Struct, rename="kebab"):
    pass


class Cluster(_Part):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""


class User(_Part):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    exec: Json | None = None
    auth_provider: Json | None = None
    username: str = ""
    password: str = ""
    impersonate: str = msgspec.field(default="", name="as")
    as_groups: tuple[str, ...] = ()


class _Names(_Part):
    cluster: str = ""
    user: str = ""


class _Entry(_Part):
    name: str
    cluster: Cluster | None = None
    user: User | None = None
    context: _Names | None = None


class _File(_Part):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None


@dataclass(frozen=True, slots=True)
class Context:
    cluster: Cluster
    user: User
    name: str = ""
    files: tuple[Path, ...] = ()
    master: str = ""

    def at(self, master: str) -> "Context":
        """With this server in place of the kubeconfig's, if one is given."""
        if not master:
            return self
        # Like kubectl, send no credentials in the clear. `kubectl proxy` needs none.
        user = User() if master.lower().startswith("http://") else self.user
        cluster = msgspec.structs.replace(self.cluster, server=master)
        return replace(self, cluster=cluster, user=user, master=master)

    def reread(self) -> "Context":
        """Tools such as kubeadm renew certificates inside the kubeconfig. The server stays the same."""
        with suppress(PumiceError):
            if self.files and (found := _merge(list(self.files)).at(self.master)).name == self.name:
                return found if found.cluster.server == self.cluster.server else self
        return self


class NoKubeconfig(PumiceError):
    """Nothing says which cluster to talk to."""


def find_context(kubeconfig: Path | None = None) -> Context:
    """The given file, else the files in KUBECONFIG, else ~/.kube/config, else the pod's service account."""
    if kubeconfig:
        return _merge([kubeconfig.expanduser()])
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(name).expanduser() for name in listed.split(os.pathsep) if name]
    if present := [path for path in paths if path.exists()]:
        return _merge(present)
    if host := os.environ.get("KUBERNETES_SERVICE_HOST"):
        port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
        server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        cluster = Cluster(server, certificate_authority=str(_SERVICE_ACCOUNT / "ca.crt"))
        return Context(cluster, User(token_file=str(_SERVICE_ACCOUNT / "token")))
    raise NoKubeconfig(
        f"There is no kubeconfig at {listed}, and this is not a pod. "
        "Pass --kubeconfig or set KUBECONFIG, or try `pumice up` for a local cluster."
    )


def _merge(paths: list[Path]) -> Context:
    """Whichever file first sets a value or uses a name wins."""
    files = [_read(path) for path in paths]
    where = os.pathsep.join(map(str, paths))

    def pick(what: str, name: str, entries: Iterable[tuple[str, T | None]]) -> T:
        for candidate, value in entries:
            if candidate == name and value is not None:
                return value
        raise PumiceError(f"The kubeconfig {where} has no {what} named {name!r}.")

    current = next((file.current_context for file in files if file.current_context), None)
    if not current:
        raise PumiceError(f"The kubeconfig {where} has no current-context. Run `kubectl config use-context`.")
    names = pick("context", current, ((e.name, e.context) for file in files for e in file.contexts or ()))
    cluster = pick("cluster", names.cluster, ((e.name, e.cluster) for f in files for e in f.clusters or ()))
    if not cluster.server:
        raise PumiceError(f"The kubeconfig {where} gives no server for the cluster {names.cluster!r}.")
    users = ((e.name, e.user or User()) for file in files for e in file.users or ())
    user = pick("user", names.user, users) if names.user else User()
    return Context(cluster, user, current, tuple(paths))


def _read(path: Path) -> _File:
    try:
        file = msgspec.convert(yaml.safe_load(path.read_bytes()) or {}, _File)
    except OSError as error:
        raise PumiceError(f"Cannot read the kubeconfig {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PumiceError(f"The kubeconfig {path} is not valid YAML: {error.problem}{line}.") from None
    except (yaml.YAMLError, ValueError, msgspec.ValidationError) as error:
        raise PumiceError(f"The kubeconfig {path} is not valid: {error}") from None

    def beside(name: str) -> str:
        return name and str(path.absolute().parent / name)

    for entry in (*(file.clusters or ()), *(file.users or ())):
        if cluster := entry.cluster:
            cluster.certificate_authority = beside(cluster.certificate_authority)
        if user := entry.user:
            user.token_file = beside(user.token_file)
            user.client_certificate = beside(user.client_certificate)
            user.client_key = beside(user.client_key)
            if user.exec and os.sep in (command := str(user.exec.get("command"))):
                user.exec["command"] = beside(command)
    return file
