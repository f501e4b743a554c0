"""`pumice queue`."""

from typing import Annotated

import typer

from pumice.api.errors import PumiceError
from pumice.cli.group import group
from pumice.cli.names import completer, one_name
from pumice.cli.options import Kubeconfig, Master, Output
from pumice.cli.output import print_data, print_list, print_table

app = group("queue", "Create, inspect, open, close and delete queues.")

Name = Annotated[
    str | None, typer.Argument(metavar="NAME", help="Or use --name.", autocompletion=completer("queue"))
]
NameFlag = Annotated[
    str,
    typer.Option("--name", "-n", metavar="NAME", help="The queue's name.", autocompletion=completer("queue")),
]
Weight = Annotated[int, typer.Option("--weight", "-w", metavar="N", help="Its share, relative to others.")]

_NO_NAME = "queue name must be specified"
_COMMANDS = {"open": "OpenQueue", "close": "CloseQueue"}
_COMMAND_NAMESPACE = "default"  # a Command needs one, and a Queue has none


@app.command()
def create(
    name: Name = None,
    flag: NameFlag = "",
    weight: Weight = 1,
    state: Annotated[str, typer.Option("--state", "-S", metavar="Open|Closed", help="Its state.")] = "Open",
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Create a queue. Without a name it is called test."""
    from pumice.api.volcano.scheduling import Queue
    from pumice.cli.connection import call, send_command

    chosen = one_name(name, flag, _NO_NAME) if name or flag else "test"
    if state.lower() not in ("open", "closed"):
        raise PumiceError(f"state {state} invalid, valid states are Open and Closed")
    body = {"metadata": {"name": chosen}, "spec": {"weight": weight or 1}}
    call(kubeconfig, master, lambda client: client.create(Queue.api, body))
    if state.lower() == "closed":
        call(kubeconfig, master, lambda c: send_command(c, Queue, chosen, _COMMAND_NAMESPACE, "CloseQueue"))


@app.command("list")
def list_queues(output: Output = None, kubeconfig: Kubeconfig = None, master: Master = "") -> None:
    """List the tree of queues: their PodGroups, and what they deserve, use, borrow and wait for."""
    from pumice.cli.connection import call
    from pumice.cli.queue_table import COLUMNS, Row, queue_rows

    print_list(COLUMNS, call(kubeconfig, master, queue_rows), output, Row.data)


@app.command()
def get(
    name: Name = None,
    flag: NameFlag = "",
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Show one queue, as `queue list` does."""
    from pumice.cli.connection import call
    from pumice.cli.queue_table import COLUMNS, queue_rows

    chosen = one_name(name, flag, "name is mandatory to get the particular queue details")
    rows = call(kubeconfig, master, lambda client: queue_rows(client, chosen))
    if output:
        print_data(rows[0].data(), output)
    else:
        print_table(COLUMNS, rows)


@app.command()
def operate(
    name: Name = None,
    flag: NameFlag = "",
    action: Annotated[
        str, typer.Option("--action", "-a", metavar="open|close|update", help="update sets the weight.")
    ] = "",
    weight: Weight = 0,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Open or close a queue, or change its weight."""
    from pumice.api.volcano.scheduling import Queue
    from pumice.cli.connection import call, send_command

    chosen = one_name(name, flag, _NO_NAME)
    if command := _COMMANDS.get(action):
        call(kubeconfig, master, lambda c: send_command(c, Queue, chosen, _COMMAND_NAMESPACE, command))
    elif not action:
        raise PumiceError("action can not be null")
    elif action != "update":
        raise PumiceError(f"action {action} invalid, valid actions are open, close and update")
    elif weight < 1:
        raise PumiceError(
            f"when update queue {chosen}, weight must be specified, the value must be greater than 0"
        )
    else:
        call(kubeconfig, master, lambda client: client.patch(Queue.api, chosen, {"spec": {"weight": weight}}))


@app.command()
def delete(
    name: Name = None, flag: NameFlag = "", kubeconfig: Kubeconfig = None, master: Master = ""
) -> None:
    """Delete a queue."""
    from pumice.api.volcano.scheduling import Queue
    from pumice.cli.connection import call

    chosen = one_name(name, flag, _NO_NAME)
    call(kubeconfig, master, lambda client: client.delete(Queue.api, chosen))
