"""A CSV of jobs: each row is a Job of one task."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from pumice.api import keys
from pumice.api.errors import hint
from pumice.api.files import BadFile
from pumice.api.indexes import MOST_PODS
from pumice.api.kubernetes.names import LONGEST_LABEL, is_subdomain
from pumice.api.meta import Json
from pumice.api.quantity import parse_resources
from pumice.api.times import format_duration, format_time, parse_duration
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PriorityClass
from pumice.inputs.tables import Row, Table, whole_number

_SYNONYMS = {
    "name": ("job", "job_name", "job_id"),
    "namespace": (),
    "queue": (),
    "submit": ("submit_time", "submitted", "arrival", "arrival_time"),
    "duration": ("run_for", "runtime", "run_time"),
    "estimate": (),
    "pods": ("replicas",),
    "min_available": ("minavailable",),
    "gpu": ("gpus",),
    "cpu": ("cpus",),
    "memory": (),
    "priority": (),
    "preemptable": ("preemptible",),
}
COLUMNS = {word: column for column, synonyms in _SYNONYMS.items() for word in (column, *synonyms)}
_NUMBER = re.compile(r"[0-9]+(\.[0-9]*|,[0-9]{1,2})?")
_CLOCK = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9])")
_UNIX_TIMES = 10**9
"""A larger number of seconds, over 31 years, is no offset."""


def jobs(table: Table, origin: float, notes: list[str]) -> Iterator[tuple[Row, Json]]:
    """Each Job, after the PriorityClass that its number stands for. Offsets count from `origin`."""
    if unknown := [column for column in table.columns if column and column not in COLUMNS]:
        notes += [f'{table.source}: ignored the column "{name}"{hint(name, COLUMNS)}' for name in unknown]
    table = _without_synonyms(table)
    if not {"gpu", "cpu", "memory"} & set(table.columns):
        raise BadFile(table.source, table.line, "a table of jobs needs a column gpu, cpu or memory")
    lines: dict[tuple[str, str], int] = {}
    classes, dated = set(), set()
    for number, row in enumerate(table.rows(), 1):
        name = row.need("name", _name) if "name" in table.columns else f"job-{number}"
        namespace = row.get("namespace", _name, "default")
        if (first := lines.setdefault((namespace, name), row.line)) != row.line:
            raise row.error(f'the name "{name}" is taken by line {first}')
        metadata = {"name": name, "namespace": namespace}
        if "submit" in row.cells:
            when = row.need("submit", _instant)
            dated.add(when >= _UNIX_TIMES)
            if len(dated) > 1:
                raise row.error("submit: the column mixes dates with times since the start")
            metadata["creationTimestamp"] = format_time(when if when >= _UNIX_TIMES else origin + when)
        spec = _spec(row)
        if priority := row.get("priority", _priority, None):
            spec["priorityClassName"], value = priority
            spec["tasks"][0]["template"]["spec"]["priorityClassName"] = priority[0]
            if value is not None and value not in classes:
                classes.add(value)
                kind = {"apiVersion": PriorityClass.api.api_version, "kind": PriorityClass.api.kind}
                yield row, kind | {"metadata": {"name": priority[0]}, "value": value}
        yield row, {"apiVersion": Job.api.api_version, "kind": "Job", "metadata": metadata, "spec": spec}


def has_offsets(table: Table) -> bool:
    """Whether its jobs arrive at times since the start, and not at dates. No table mixes the two."""
    first = next((row for row in _without_synonyms(table).rows() if "submit" in row.cells), None)
    return first is not None and first.need("submit", _instant) < _UNIX_TIMES


def _without_synonyms(table: Table) -> Table:
    columns = tuple(COLUMNS.get(word, word) for word in table.columns)
    words: dict[str, str] = {}
    for column, word in zip(columns, table.columns, strict=True):
        if (first := words.setdefault(column, word)) != word:
            cause = f'the columns "{first}" and "{word}" both give the {column}; keep one'
            raise BadFile(table.source, table.line, cause)
    return replace(table, columns=columns)


def _spec(row: Row) -> Json:
    pods = row.get("pods", whole_number, 1)
    if not 1 <= pods <= MOST_PODS:
        raise row.error(f"pods: {pods} is not from 1 to {MOST_PODS:,}")
    if not 1 <= (minimum := row.get("min_available", whole_number, pods)) <= pods:
        raise row.error(f"min_available: {minimum} is not from 1 to the job's {pods} pods")
    amounts = {
        "cpu": row.get("cpu", _cpu, ""),
        "memory": row.get("memory", _memory, ""),
        keys.GPU: str(row.get("gpu", whole_number, 0) or ""),
    }
    amounts = {name: amount for name, amount in amounts.items() if amount}
    annotations = {}
    if "duration" in row.cells:
        annotations[keys.RUN_FOR] = format_duration(row.need("duration", _seconds))
    if "preemptable" in row.cells:
        annotations[keys.PREEMPTABLE] = row.need("preemptable", _boolean)
    container = {"name": "main", "image": "job", "resources": {"requests": amounts, "limits": amounts}}
    pod = {"restartPolicy": "Never", "containers": [container]}
    template = {"metadata": {"annotations": annotations}, "spec": pod}
    task = {"name": "worker", "replicas": pods, "minAvailable": minimum, "template": template}
    spec = {"queue": row.get("queue", _name, keys.DEFAULT_QUEUE), "minAvailable": minimum, "tasks": [task]}
    if estimate := row.get("estimate", _seconds, 0.0):
        spec["runningEstimate"] = format_duration(estimate)
    return spec


def _name(text: str) -> str:
    if len(text) > LONGEST_LABEL or not is_subdomain(text):
        raise ValueError(f"{text[:70]!r} is not a Kubernetes name: up to 63 of a-z, 0-9, '-' and '.'")
    return text


def _seconds(text: str) -> float:
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if (duration := parse_duration(f"{text.replace(',', '.')}s" if _NUMBER.fullmatch(text) else text)) < 0:
        raise ValueError(f"{text} is negative")
    return duration


def _instant(text: str) -> float:
    """A Unix time, or seconds since the start."""
    try:
        if not re.match("[0-9]{4}-[0-9]{2}-", text):
            return _seconds(text)
        date = datetime.fromisoformat(text)
        if not 2002 <= date.year < 2200:
            raise ValueError(text)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a time such as 90, 1h30m or 2026-03-01T09:00:00Z") from None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


def _cpu(text: str) -> str:
    return _quantity("cpu", text.replace(",", ".") if _NUMBER.fullmatch(text) else text)


def _memory(text: str) -> str:
    if 0 < parse_resources({"memory": _quantity("memory", text)})["memory"] < 2**20:
        raise ValueError(f"{text} is less than a megabyte; give a unit, as in 16Gi")
    return text


def _quantity(name: str, text: str) -> str:
    try:
        parse_resources({name: text})
    except ValueError as error:
        raise ValueError(str(error).removeprefix(f"{name}: ")) from None
    return text


def _priority(text: str) -> tuple[str, int | None]:
    """A PriorityClass's name, and its value if it is to be made."""
    if not re.fullmatch(r"[-+0-9., ]+([eE]\+[0-9]+)?", text):
        return _name(text), None
    value = whole_number(text.removeprefix("-")) * (-1 if text.startswith("-") else 1)
    if abs(value) > 10**9:
        raise ValueError(f"{text} is beyond the billion that Kubernetes allows")
    return f"priority-{value}", value


def _boolean(text: str) -> str:
    if text.lower() not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError(f"{text[:40]!r} is neither true nor false")
    return str(text.lower() in ("true", "yes", "1")).lower()
