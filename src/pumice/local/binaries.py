"""Where etcd and the Kubernetes programs come from: `KUBEBUILDER_ASSETS`, or else conda-forge, cached."""

import asyncio
import fcntl
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pumice.api.errors import PumiceError

KUBERNETES_VERSION = "1.34"
_PACKAGES = (f"kubernetes-server {KUBERNETES_VERSION}.*", f"kubernetes-client {KUBERNETES_VERSION}.*", "etcd")
_ALTERNATIVE = "set KUBEBUILDER_ASSETS to a folder that holds etcd, kube-apiserver and kubectl"


@dataclass(frozen=True, slots=True)
class Binaries:
    """A folder of programs. Asking for one that it lacks is an error that names both."""

    folder: Path

    @property
    def etcd(self) -> Path:
        return self._program("etcd")

    @property
    def kube_apiserver(self) -> Path:
        return self._program("kube-apiserver")

    @property
    def kube_controller_manager(self) -> Path:
        return self._program("kube-controller-manager")

    @property
    def kube_scheduler(self) -> Path:
        return self._program("kube-scheduler")

    @property
    def kubectl(self) -> Path:
        return self._program("kubectl")

    def has(self, name: str) -> bool:
        return shutil.which(self.folder / name) is not None

    def _program(self, name: str) -> Path:
        if not self.has(name):
            raise PumiceError(
                f"There is no program {name} in {self.folder}. Put it there, "
                "or let Pumice download it: unset KUBEBUILDER_ASSETS, or delete the folder if it is a cache."
            )
        return self.folder / name


def find_binaries() -> Binaries:
    """Return the programs, downloading them the first time. Call it outside an event loop."""
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        return Binaries(Path(assets).expanduser().absolute())
    what = f"Kubernetes {KUBERNETES_VERSION} and etcd"
    return Binaries(downloaded(f"kubernetes-{KUBERNETES_VERSION}", what, _PACKAGES, _ALTERNATIVE))


def downloaded(name: str, what: str, packages: Sequence[str], alternative: str) -> Path:
    """The folder of programs from these conda-forge packages, which are fetched once."""
    prefix = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pumice", name)
    complete = prefix / ".complete"
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # whoever comes second waits, then finds the work done
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
                asyncio.run(_install(prefix, what, packages, alternative))
                complete.touch()
    except OSError as error:
        raise PumiceError(
            f"Cannot use the cache folder {prefix.parent}: {error.strerror}. XDG_CACHE_HOME chooses another."
        ) from error
    return prefix / "bin"


async def _install(prefix: Path, what: str, packages: Sequence[str], alternative: str) -> None:
    try:
        import rattler
    except ImportError as error:
        raise PumiceError(
            f"Downloading {what} needs py-rattler. Run pip install 'pumice[local]', or {alternative}."
        ) from error
    print(f"Downloading {what} from conda-forge, once.", file=sys.stderr)
    try:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=prefix.parent / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=True)
    except Exception as error:  # rattler's errors share no base class
        cause = " ".join(str(error).split())
        raise PumiceError(
            f"Could not get {what} from conda-forge: {cause}. Check the network, or {alternative}."
        ) from error
