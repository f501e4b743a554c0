"""`pumice reservation`."""

import time
from typing import TYPE_CHECKING

from pumice.api.times import age
from pumice.cli.group import group
from pumice.cli.options import Kubeconfig, Master, Output
from pumice.cli.output import Columns, print_list, print_table

if TYPE_CHECKING:
    from pumice.api.koordinator.reservation import Reservation
    from pumice.api.quantity import ResourceList

app = group("reservation", "List the room that is reserved on nodes.")


@app.command("list")
def list_reservations(output: Output = None, kubeconfig: Kubeconfig = None, master: Master = "") -> None:
    """List Reservations: where each is, how much of it is used, and why it waits."""
    from pumice.api.koordinator.reservation import Reservation
    from pumice.api.meta import Json
    from pumice.cli.connection import call, read, require
    from pumice.kube.client import Client
    from pumice.kube.listing import fetch

    async def work(client: Client) -> list[Json]:
        await require(client, Reservation.api)
        return (await fetch(client, Reservation.api)).items

    found = call(kubeconfig, master, work)
    if output or not found:
        print_list({}, found, output, dict)
    else:
        print_table(_COLUMNS, [read(Reservation, document) for document in found])


def _amounts(amounts: "ResourceList") -> str:
    return ",".join(f"{name}={amount}" for name, amount in sorted(amounts.items()) if name != "pods")


def _expires(reservation: "Reservation") -> str:
    from pumice.scheduler.reservations.stand_ins import expiry

    if reservation.finished:
        return ""
    try:
        ends = expiry(reservation)
    except ValueError:
        return "<unknown>"
    return "never" if ends is None else age(ends - time.time())


def _reason(reservation: "Reservation") -> str:
    found = reservation.condition("Ready" if reservation.finished else "Scheduled")
    if not found or reservation.phase in ("Available", "Succeeded"):
        return ""
    return found.message or found.reason


_COLUMNS: "Columns[Reservation]" = {
    "Name": lambda found: found.name,
    "Phase": lambda found: found.phase,
    "Node": lambda found: found.status.node_name,
    "Reserved": lambda found: _amounts(found.status.allocatable),
    "Used": lambda found: _amounts(found.status.allocated),
    "Pods": lambda found: len(found.status.current_owners),
    "Age": lambda found: age(time.time() - found.created),
    "Expires": _expires,
    "Reason": _reason,
}
