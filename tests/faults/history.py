"""Every change to every API object, in order. It is read from etcd, since no watch outlasts a restart."""

import json
from base64 import b64decode, b64encode
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection

FLAGS = ("--storage-media-type=application/json", "--etcd-compaction-interval=0")
"""For the API server."""


@dataclass(frozen=True)
class Change:
    revision: int
    key: str
    object: dict | None
    """None if it was deleted."""


class History:
    """From now on."""

    def __init__(self, plane):
        self._plane = plane
        self._changes = []
        self._reached = self._mark()

    def read(self):
        end = self._mark()
        span = {"key": b64encode(b"/registry/").decode(), "range_end": b64encode(b"/registry0").decode()}
        with closing(HTTPConnection(self._plane.control.etcd_address, timeout=60)) as etcd:
            etcd.request(
                "POST",
                "/v3/watch",
                json.dumps({"create_request": span | {"start_revision": self._reached + 1}}),
            )
            stream = etcd.getresponse()
            while self._reached < end:
                result = json.loads(stream.readline())["result"]
                assert not result.get("canceled"), result
                for event in result.get("events", ()):
                    pair = event["kv"]
                    self._reached, value = int(pair["mod_revision"]), b64decode(pair.get("value", ""))
                    stored = json.loads(value) if value.startswith(b"{") else None
                    self._changes.append(Change(self._reached, b64decode(pair["key"]).decode(), stored))
        return list(self._changes)

    def compact(self):
        """Have etcd forget every revision but the latest."""
        self.read()
        with closing(HTTPConnection(self._plane.control.etcd_address, timeout=60)) as etcd:
            etcd.request(
                "POST", "/v3/kv/compaction", json.dumps({"revision": self._reached, "physical": True})
            )
            assert etcd.getresponse().status == 200

    def _mark(self):
        mark = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "mark-"}}
        return int(self._plane.create(mark)["metadata"]["resourceVersion"])
