"""`pumice migrate`. Flags are declared here; the modules beside this one are imported when it runs."""

from typing import Annotated

import typer

from pumice.cli.names import completer
from pumice.cli.options import Kubeconfig, Master, Namespace


def migrate(
    pod: Annotated[str | None, typer.Argument(metavar="POD", help="Or use --job or --node.")] = None,
    job: Annotated[
        str,
        typer.Option("--job", "-j", metavar="NAME", help="This Job's pods.", autocompletion=completer("job")),
    ] = "",
    node: Annotated[
        str, typer.Option("--node", metavar="NAME", help="Cordon this node, and move its pods off it.")
    ] = "",
    ttl: Annotated[str, typer.Option("--ttl", metavar="DURATION", help="Give up after this long.")] = "15m",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say where each pod would go, or why not. Changes nothing.")
    ] = False,
    namespace: Namespace = "default",
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Move pods to other nodes. None is evicted until room is reserved for it.

    Exits with 0 if all moved, 3 if a move was refused or failed, and 124 if the time ran out.
    """
    if sum(map(bool, (pod, job, node))) != 1:
        raise typer.BadParameter("give exactly one of POD, --job and --node")

    from pumice.cli.connection import call
    from pumice.cli.migrate.choice import Request
    from pumice.cli.migrate.command import Command, Outcome, parse_ttl

    request = Request(namespace or "default", (pod or "").removeprefix("pod/"), job, node)
    command = Command(request, parse_ttl(ttl))
    try:
        outcome = call(kubeconfig, master, command.rehearse if dry_run else command.run)
    except KeyboardInterrupt:
        outcome = Outcome.INTERRUPTED
    finally:
        command.say_what_goes_on()
    raise typer.Exit(outcome)
