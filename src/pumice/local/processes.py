"""Child processes and a scratch folder that cannot outlive this process, however it ends."""

import shutil
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from pumice.api.errors import PumiceError

# The reaper leads the children's process group and blocks on a pipe that only this process holds.
# The kernel closes that pipe even after kill -9, which no signal handler could cover.
_REAPER = 'read _; rm -rf -- "$1"; kill -s KILL 0'


class Processes:
    """Children in a process group of their own: Ctrl-C reaches only the parent, which can stop in order."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="pumice-"))
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", _REAPER, "pumice-reaper", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.children: list[tuple[subprocess.Popen[bytes], Path]] = []
        """Each with its log."""

    def start(
        self, program: Path, *arguments: str, env: Mapping[str, str] | None = None, name: str = ""
    ) -> tuple[subprocess.Popen[bytes], Path]:
        """Start a program in the scratch folder. Return it, and the file that takes its output."""
        log = self.folder / f"{name or program.name}.{len(self.children)}.log"
        try:
            with log.open("wb") as output:
                child = subprocess.Popen(
                    [program, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    cwd=self.folder,
                    env=env,
                    process_group=self._reaper.pid,
                )
        except OSError as error:
            raise PumiceError(f"Cannot run {program}: {error.strerror}.") from error
        self.children.append((child, log))
        return child, log

    @property
    def pids(self) -> list[int]:
        return [self._reaper.pid, *(child.pid for child, _ in self.children)]

    def check(self) -> None:
        """Raise, with its last words, if any of them has stopped."""
        for child, log in self.children:
            if (code := child.poll()) is not None:
                tail = "\n".join(log.read_text(errors="replace").strip().splitlines()[-3:])
                name = log.name.partition(".")[0]
                raise PumiceError(f"{name} stopped with exit code {code}. Its log ends:\n{tail}")

    def close(self) -> None:
        # Their state is thrown away, so there is nothing to wait for a graceful stop for.
        for child, _ in self.children:
            child.kill()
        for child, _ in self.children:
            child.wait()
        self._reaper.kill()
        self._reaper.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)


def free_ports(count: int) -> list[int]:
    """Distinct loopback ports that nothing listens on."""
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]
