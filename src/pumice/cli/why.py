"""`pumice why`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pumice.cli.options import Kubeconfig, Master, Namespace, Output

if TYPE_CHECKING:
    from pumice.diagnosis.why import Diagnosis


def why(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name, or job/, podgroup/ or pod/ and one.")],
    namespace: Namespace = "default",
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Say why a Job, PodGroup or pod waits, and what would start it."""
    from pumice.api.patches import as_json
    from pumice.cli.connection import call
    from pumice.cli.output import print_data
    from pumice.diagnosis import why as diagnosis

    found = call(kubeconfig, master, lambda client: diagnosis.why(client, name, namespace or "default"))
    if output:
        print_data(as_json(found), output)
    else:
        _show(found)


def _show(found: "Diagnosis") -> None:
    from pumice.api.text import plain
    from pumice.api.times import age
    from pumice.cli.output import print_table
    from pumice.diagnosis.changes import listed

    verdict = "" if found.waiting else ", and does not wait for the scheduler"
    print(plain(f"{found.kind} {found.namespace}/{found.name} is {found.phase}{verdict}."))
    if found.reason or found.message:
        label = "Blocker" if found.checked else "Recorded reason"
        print(plain(f"{label}: {': '.join(filter(None, (found.reason, found.message)))}"))
    if start := found.estimated_start:
        if start.seconds is None:
            print(plain(f"Estimated start: unknown, as {start.message}."))
        else:
            print("Estimated start:", f"in {age(start.seconds)}, at {start.time}" if start.seconds else "now")
    if place := found.place:
        behind = f", behind {listed(place.ahead)}" if place.ahead else ""
        print(plain(f'Place: {place.position} of {place.waiting} waiting in queue "{place.queue}"{behind}'))
    if found.numbers:
        print("Numbers:")
        print_table(
            {
                "Resource": lambda row: row.resource,
                "Needs": lambda row: row.needs,
                "Free": lambda row: row.cluster_free,
                "Cluster": lambda row: row.cluster_total,
                "Queue uses": lambda row: row.queue_allocated,
                "Capability": lambda row: row.queue_capability or "",
            },
            found.numbers,
            indent=2,
        )
    counts = [("Evictions", found.evictions)]
    counts += [(f"At its cap, {c.kind} {c.namespace}/{c.name}", c.evictions) for c in found.capped]
    for title, rows in counts:
        if rows:
            print(plain(f"{title}:"))
        for row in rows:
            print(plain(f"  {row.pods}: evicted {row.evictions}, limit {row.limit or 'none'}"))
    if found.remedies:
        print("Remedies, each checked on a copy of the cluster:")
        for remedy in found.remedies:
            print(f"  - {plain(remedy.summary)}")
    if found.note:
        print(plain(found.note))
