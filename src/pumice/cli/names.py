"""An object's name on the command line: given by position or by flag, and completed by the shell."""

from collections.abc import Callable

import typer

from pumice.api.errors import PumiceError

_PATIENCE = 3  # seconds that a press of Tab may take


def one_name(positional: str | None, flag: str, if_missing: str) -> str:
    if positional and flag and positional != flag:
        raise PumiceError(f"two names were given, {positional!r} and {flag!r}")
    if name := positional or flag:
        return name
    raise PumiceError(if_missing)


def completer(noun: str) -> Callable[[typer.Context, str], list[str]]:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        import asyncio

        from pumice.api.volcano.batch import Job
        from pumice.api.volcano.scheduling import Queue
        from pumice.cli.connection import call
        from pumice.kube.listing import fetch

        api = {"job": Job.api, "queue": Queue.api}[noun]
        given = ctx.params
        try:
            found = call(
                given.get("kubeconfig"),
                given.get("master") or "",
                lambda client: asyncio.wait_for(
                    fetch(client, api, given.get("namespace") or "default"), _PATIENCE
                ),
            )
        except (PumiceError, TimeoutError):
            return []
        return [name for each in found.items if (name := each["metadata"]["name"]).startswith(incomplete)]

    return complete
