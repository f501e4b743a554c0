"""`pumice snapshot`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from pumice.api.errors import PumiceError
from pumice.cli.options import Kubeconfig, Master


def snapshot(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Save what scheduling reads of a cluster, for `pumice simulate`."""
    from pumice.api.text import plain
    from pumice.cli.connection import call
    from pumice.inputs.snapshot import take_snapshot

    if str(output) in ("json", "yaml"):
        raise PumiceError("-o takes a file's name, such as cluster.json; a snapshot is always JSON")
    notes: list[str] = []
    content = call(kubeconfig, master, lambda client: take_snapshot(client, notes))
    for note in notes:
        print(plain(f"Note: {note}"), file=sys.stderr)
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(content)
    else:
        _write(Path(output), content)


def _write(path: Path, content: bytes) -> None:
    """An earlier snapshot of that name stays until the new one is whole."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)
            return
        target = path.resolve()
        partial = target.with_name(f".{target.name}.partial")
        try:
            partial.write_bytes(content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise PumiceError(f"cannot write {path}: {error.strerror}") from None
