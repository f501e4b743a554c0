"""Writes core/v1 events. A repeat raises the count of the first."""

import asyncio
import itertools
import time
from collections import OrderedDict
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from pumice.api.effects import Lane, Record
from pumice.api.kubernetes.untyped import EVENTS
from pumice.api.meta import Api, Json
from pumice.api.times import format_time
from pumice.kube.client import MERGE_PATCH, Client, path_of, typed
from pumice.kube.errors import ApiError
from pumice.live.backoff import backoff
from pumice.live.writing.complaints import Complaints
from pumice.live.writing.lanes import Lanes

_REMEMBERED = 4096
# Leaves room for the suffix within the 253 characters of a name.
_LONGEST_PREFIX = 230


class _Topic(NamedTuple):
    """What two events share if they are the same one."""

    source: str
    api: Api
    namespace: str
    name: str
    uid: str
    reason: str
    message: str
    warning: bool


@dataclass(slots=True)
class _Series:
    topic: _Topic
    serial: int
    first: float
    last: float
    count: int = 0
    written: int = 0
    failures: int = 0


class Events:
    def __init__(self, client: Client, lanes: Lanes) -> None:
        self.unwritten = 0
        """How many events are queued, under way or waiting for a retry."""
        self.written = 0
        self.refused = 0
        self._client = client
        self._lanes = lanes
        self._complaints = Complaints()
        # Forgetting a series loses nothing: the lane keeps it until it is written.
        self._recent = OrderedDict[_Topic, _Series]()
        self._serials = itertools.count(time.time_ns())
        self._flushed = asyncio.Event()
        self._flushed.set()

    def record(self, source: str, record: Record) -> None:
        target, now = record.target, time.time()
        about = (target.api, target.namespace, target.name, target.uid)
        topic = _Topic(source, *about, record.reason, record.message, record.warning)
        series = self._recent.pop(topic, None) or _Series(topic, next(self._serials), now, now)
        self._recent[topic] = series
        if len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)
        if series.count == series.written:
            self.unwritten += 1
            self._flushed.clear()
            self._queue(series)
        series.count += 1
        series.last = now

    async def flush(self) -> None:
        await self._flushed.wait()

    def _queue(self, series: _Series) -> None:
        done = self._lanes.submit(Lane.EVENT, partial(self._write, series))
        done.add_done_callback(lambda done: self._settle(series, done.result()))

    def _settle(self, series: _Series, error: Exception | None) -> None:
        if error:
            self._complaints.log("write an event", error)
            if isinstance(error, ApiError) and (error.transient or error.status == 401):
                series.failures += 1
                asyncio.get_running_loop().call_later(backoff(series.failures), self._queue, series)
                return
            # Such as in a namespace that is being deleted. Asking again would not help.
            self.refused += 1
            series.written = series.count
        else:
            self.written += 1
        series.failures = 0
        if series.count > series.written:
            self._queue(series)
            return
        self.unwritten -= 1
        if not self.unwritten:
            self._flushed.set()

    async def _write(self, series: _Series) -> None:
        event = _document(series)
        namespace, name = event["metadata"]["namespace"], event["metadata"]["name"]
        create = partial(self._client.send, "POST", path_of(EVENTS, namespace), event)
        changes = {"count": event["count"], "lastTimestamp": event["lastTimestamp"]}
        update = partial(self._client.send, "PATCH", path_of(EVENTS, namespace, name), changes, MERGE_PATCH)
        # An old event may have expired, and a new one may exist after all if its reply was lost.
        likely, wrong_guess, other = (update, 404, create) if series.written else (create, 409, update)
        try:
            await likely()
        except ApiError as error:
            if error.status != wrong_guess:
                raise
            await other()
        series.written = event["count"]


def _document(series: _Series) -> Json:
    topic = series.topic
    name = f"{topic.name[:_LONGEST_PREFIX].rstrip('.-')}.{series.serial:x}"
    involved = {"namespace": topic.namespace, "name": topic.name, "uid": topic.uid}
    event = {
        "metadata": {"name": name, "namespace": topic.namespace or "default"},
        "involvedObject": typed(topic.api, involved),
        "type": "Warning" if topic.warning else "Normal",
        "reason": topic.reason,
        "message": topic.message,
        "source": {"component": topic.source},
        "reportingComponent": topic.source,
        "firstTimestamp": format_time(series.first),
        "lastTimestamp": format_time(series.last),
        "count": series.count,
    }
    return typed(EVENTS, event)
