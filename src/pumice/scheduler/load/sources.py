"""One reading of every node's load, from each of the sources."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from pumice.api.effects import Call, NoReply, ReadAll, Together
from pumice.api.meta import Object, Struct
from pumice.api.metrics import NodeCpuAverage, NodeMemoryAverage, NodeMetrics, decoded
from pumice.api.nesting import decode_json
from pumice.api.quantity import parse_quantity, parse_resources, readable_resources
from pumice.runtime.errands import Errand
from pumice.scheduler.load.loads import Load
from pumice.scheduler.load.settings import MetricsSettings, Source
from pumice.scheduler.state.nodes import Nodes

T = TypeVar("T", bound=Object)

_TIMEOUT = 20.0
_MILLIONTHS = 10**6
_AVAILABLE = "node_memory_MemAvailable_bytes"
_IDLE = 'avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[5m]))'
_FIGURES = {
    "cpu": f"100 * avg_over_time(clamp_min(1 - {_IDLE}, 0)[10m:30s])",
    "memory": f"100 * avg_over_time((1 - {_AVAILABLE} / node_memory_MemTotal_bytes)[10m:30s])",
    # An average outlives its exporter by ten minutes. An age, unlike a time, needs no common clock.
    "age": f"time() - max by (instance) (timestamp({_AVAILABLE}))",
}
QUERY = " or ".join(
    f'label_replace(max by (instance) ({figure}), "figure", "{name}", "", "")'
    for name, figure in _FIGURES.items()
)
"""Names no node, so no name can alter it."""


class Unread(Exception):
    """Its text is a clause, and the same for as long as the cause is."""


class _Series(Struct, frozen=True):
    metric: dict[str, str]
    value: tuple[float, str]


class _Vector(Struct, frozen=True):
    result: list[_Series]


class _Reply(Struct, frozen=True):
    data: _Vector


def read_loads(settings: MetricsSettings, nodes: Nodes, now: float) -> Errand[dict[str, Load]]:
    """A node whose figures are incomplete or unreadable is left out. Raises `Unread`."""
    match settings.source:
        case Source.PROMETHEUS:
            found = yield from _from_prometheus(settings, now)
        case Source.ADAPTOR:
            found = yield from _from_adaptor()
        case Source.METRICS_API:
            found = dict(_of_allocatable((yield from _read_all(NodeMetrics)), nodes))
    # A clock that is ahead must not keep a reading fresh.
    return {
        name: Load(min(load.cpu, 100), min(load.memory, 100), min(load.measured, now))
        for name, load in found.items()
        if name in nodes.row_of and all(0 <= figure < math.inf for figure in load)
    }


def _from_prometheus(settings: MetricsSettings, now: float) -> Errand[dict[str, Load]]:
    call = Call(
        f"{settings.address}/api/v1/query",
        urlencode({"query": QUERY, "timeout": _TIMEOUT}).encode(),
        _TIMEOUT,
        content_type="application/x-www-form-urlencoded",
        verify_tls=settings.verify_tls,
    )
    if isinstance(reply := (yield [Together([call])]).replies[call], NoReply):
        raise Unread(reply.why)
    figures = defaultdict[str, dict[str, float]](lambda: dict.fromkeys(_FIGURES, math.nan))
    try:
        for series in decode_json(reply, _Reply).data.result:
            labels = series.metric
            figures[labels.get("instance", "")][labels.get("figure", "")] = float(series.value[1])
    except (msgspec.DecodeError, ValueError):
        raise Unread("its reply is not the result of a query") from None
    return {name: Load(of["cpu"], of["memory"], now - of["age"]) for name, of in figures.items()}


def _from_adaptor() -> Errand[dict[str, Load]]:
    cpus = yield from _read_all(NodeCpuAverage)
    memories = {each.described_object.name: each for each in (yield from _read_all(NodeMemoryAverage))}
    loads = {}
    for cpu in cpus:
        if memory := memories.get(name := cpu.described_object.name):
            with suppress(ValueError):
                used = [100 * parse_quantity(each.value, _MILLIONTHS) / _MILLIONTHS for each in (cpu, memory)]
                loads[name] = Load(
                    used[0], used[1], min(cpu.timestamp.timestamp(), memory.timestamp.timestamp())
                )
    return loads


def _of_allocatable(found: list[NodeMetrics], nodes: Nodes) -> Iterator[tuple[str, Load]]:
    """The percentages of `kubectl top nodes`. The columns would count oversubscribed room as real."""
    allocatable = {node.name: node.status.allocatable for _, node in nodes}
    for metrics in found:
        if metrics.timestamp:
            with suppress(ValueError, KeyError, ZeroDivisionError):
                used, size = parse_resources(metrics.usage), readable_resources(allocatable[metrics.name])
                cpu, memory = (100 * used[name] / size[name] for name in ("cpu", "memory"))
                yield metrics.name, Load(cpu, memory, metrics.timestamp.timestamp())


def _read_all(kind: type[T]) -> Errand[list[T]]:
    result = yield [ReadAll(kind)]
    if result.failure:
        status = result.failure.status
        known = {0: "no answer came", 403: "Pumice may not read it", 404: "the cluster does not serve it"}
        raise Unread(known.get(status) or NoReply.refused(status).why)
    return list(decoded(kind, result.documents))
