"""What `job view` shows. The text is drawn from the same data that `-o json` prints."""

import sys
import time
from collections.abc import Callable
from datetime import datetime
from operator import itemgetter

import msgspec

from pumice.api import keys
from pumice.api.eviction_counts import tallies
from pumice.api.kubernetes.untyped import EVENTS
from pumice.api.meta import Json
from pumice.api.text import plain
from pumice.api.times import age
from pumice.api.volcano.batch import Job
from pumice.cli.connection import read
from pumice.cli.output import Columns, as_yaml, print_table
from pumice.controllers.job.ledger import EMPTY, read_ledger
from pumice.diagnosis.job_history import delayed_actions, restarts
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.kube.listing import fetch


async def gather(client: Client, name: str, namespace: str) -> Json:
    """The Job as stored, with a further key for each section that is worked out."""
    document = await client.get(Job.api, name, namespace)
    job = read(Job, document)
    try:
        ledger = read_ledger(job)
    except ValueError as error:
        ledger = EMPTY
        _warn(f"cannot read the restarts and delayed actions: {error}")
    return {
        **document,
        "podRestarts": restarts(job, ledger),
        "delayedActions": delayed_actions(job, ledger),
        "evictions": _evictions(job),
        "events": await _events(client, job),
    }


def _warn(message: str) -> None:
    print(plain(f"Warning: {message}"), file=sys.stderr)


def _evictions(job: Job) -> list[Json]:
    try:
        return [msgspec.to_builtins(row) for row in tallies(job)]
    except ValueError as error:
        _warn(f"cannot read {keys.EVICTION_COUNTS}: {error}")
        return []


async def _events(client: Client, job: Job) -> list[Json]:
    try:
        found = await fetch(client, EVENTS, job.namespace, fields=f"involvedObject.uid={job.uid}")
    except ApiError as error:
        _warn(f"cannot read the events: {error}")
        return []
    events = (
        {
            **{field: event.get(field, "") for field in ("type", "reason", "message")},
            "count": event.get("count", 1),
            "lastTimestamp": event.get("lastTimestamp") or event["metadata"]["creationTimestamp"],
        }
        for event in found.items
    )
    return sorted(events, key=itemgetter("lastTimestamp"))


def _since(timestamp: str) -> float:
    return time.time() - datetime.fromisoformat(timestamp).timestamp()


def _fields(title: str, fields: Json) -> None:
    print(f"{title}:" if fields else f"{title}: <none>")
    for line in as_yaml(fields).splitlines() if fields else ():
        print(f"  {plain(line)}")


def _table(title: str, columns: Columns[Json], rows: list[Json]) -> None:
    print(f"{title}:" if rows else f"{title}: <none>")
    if rows:
        print_table(columns, rows, indent=2)


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _show_metadata(report: Json) -> None:
    metadata = report["metadata"]
    print(f"Name:         {metadata['name']}\nNamespace:    {metadata['namespace']}")
    print(f"API Version:  {report['apiVersion']}\nKind:         {report['kind']}")
    _fields("Labels", metadata.get("labels", {}))
    _fields("Annotations", _without(metadata.get("annotations", {}), keys.LAST_APPLIED, keys.EVICTION_COUNTS))
    _fields("Metadata", _without(metadata, "name", "namespace", "labels", "annotations", "managedFields"))


def _show_spec(report: Json) -> None:
    _fields("Spec", report.get("spec", {}))


def _show_status(report: Json) -> None:
    status = report.get("status", {})
    shown = _without(status, "state", "controlledResources")
    if resources := _without(status.get("controlledResources", {}), keys.LEDGER):
        shown["controlledResources"] = resources
    _fields("Status", shown)
    state = status.get("state", {})
    print("State:")
    for field, label in (("phase", "Phase"), ("reason", "Reason"), ("message", "Message")):
        print(f"  {label + ':':9}{plain(state.get(field) or '<none>')}")
    if since := state.get("lastTransitionTime"):
        print(f"  Since:   {since} ({age(_since(since))} ago)")


def _show_restarts(report: Json) -> None:
    _table(
        "Pod Restarts", {"Pod": itemgetter("pod"), "Restarts": itemgetter("restarts")}, report["podRestarts"]
    )


def _show_evictions(report: Json) -> None:
    columns: Columns[Json] = {
        "Pods": itemgetter("pods"),
        "Evictions": itemgetter("evictions"),
        "Limit": lambda row: row["limit"] or "none",
        "Protected": lambda row: "yes" if row["protected"] else "no",
    }
    _table("Evictions", columns, report["evictions"])


def _show_delayed_actions(report: Json) -> None:
    columns: Columns[Json] = {
        "Action": itemgetter("action"),
        "Due": itemgetter("due"),
        "In": lambda row: age(left) if (left := -_since(row["due"])) > 0 else "overdue",
        "Cause": itemgetter("cause"),
    }
    _table("Delayed Actions", columns, report["delayedActions"])


def _show_events(report: Json) -> None:
    columns: Columns[Json] = {
        "Type": itemgetter("type"),
        "Reason": itemgetter("reason"),
        "Age": lambda row: age(_since(row["lastTimestamp"])),
        "Count": itemgetter("count"),
        "Message": itemgetter("message"),
    }
    _table("Events", columns, report["events"])


# What changes comes last, where it stays on the screen.
_SECTIONS: tuple[Callable[[Json], None], ...] = (
    _show_metadata,
    _show_spec,
    _show_status,
    _show_restarts,
    _show_evictions,
    _show_delayed_actions,
    _show_events,
)


def print_report(report: Json) -> None:
    for show in _SECTIONS:
        show(report)
