"""The core alone on a cluster beyond what Kubernetes supports, for `benchmarks.scale --huge`."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median

import msgspec

from benchmarks import large_cluster
from benchmarks.figures import print_header, print_row
from benchmarks.usage import peak_megabytes
from pumice.api.effects import Bind
from pumice.api.inputs import Listed, Seen
from pumice.api.meta import Json, Kind, Object, decode
from pumice.core import Options, build_core
from pumice.runtime.garbage import collect_seldom

_GANG, _GANGS, _SAMPLES = 8, 625, 15


class Feed:
    """Stands in for the watches. `spent` is the CPU time of decoding and of the core, without its own."""

    def __init__(self) -> None:
        self.core, _ = build_core(Options())
        self.spent = 0.0
        self._kinds = {(kind.api.api_version, kind.api.kind): kind for kind in self.core.kinds}
        self._versions = itertools.count(1)

    def decode(self, body: Json) -> Object:
        metadata = body["metadata"]
        uid = f"{body['kind']}/{metadata.get('namespace')}/{metadata['name']}"
        metadata |= {"uid": uid, "resourceVersion": str(next(self._versions))}
        document = msgspec.json.encode(body)
        started = time.process_time()
        found = decode(self._kinds[body["apiVersion"], body["kind"]], document)
        self.spent += time.process_time() - started
        return found

    def list(self, bodies: Iterable[Json]) -> float:
        """Seconds to take them in, once decoded. The same bodies get the same versions again."""
        self._versions = itertools.count(1)
        lists: dict[Kind, list[Object]] = defaultdict(list)
        for found in map(self.decode, bodies):
            lists[type(found)].append(found)
        return self._run((Listed(kind, lists.pop(kind, []), 1) for kind in self.core.kinds), binds=0)

    def show(self, bodies: Iterable[Json], binds: int = 0) -> float:
        """Seconds until the core has nothing left to do about them."""
        return self._run([Seen(type(found), found) for found in map(self.decode, bodies)], binds)

    def _run(self, inputs: Iterable[Listed | Seen], binds: int) -> float:
        started, bound = time.process_time(), 0
        for news in inputs:
            self.core.receive(news, 0)
        while self.core.due() == 0:
            bound += sum(isinstance(chain.steps[0], Bind) for chain in self.core.step(0))
        if bound != binds:
            raise SystemExit(f"{bound} pods were placed, not {binds}.")
        return time.process_time() - started


def _running(nodes: int, pods: int) -> Iterator[Json]:
    yield from large_cluster.namespaces()
    yield from map(large_cluster.node, range(nodes))
    for workload in large_cluster.workloads(pods, nodes):
        yield from large_cluster.companions(workload)
        yield from (large_cluster.pod(workload, marks) for marks in workload.pods)


def report(nodes: int, pods: int) -> None:
    collect_seldom()
    feed, names = Feed(), (f"gang-{number}" for number in itertools.count())

    def gangs(count: int) -> float:
        bodies = (body for _ in range(count) for body in large_cluster.waiting_gang(next(names), _GANG))
        return feed.show(bodies, binds=count * _GANG)

    def relabelled(number: int) -> Json:
        body = large_cluster.node(number)
        body["metadata"]["labels"]["example.com/pool"] = "spare"
        return body

    def print_median(title: str, seconds: Iterable[float]) -> None:
        print_row(title, f"{1000 * median(seconds):,.2f} ms")

    intake = feed.list(_running(nodes, pods))
    print_header(f"{nodes:,} nodes, {pods:,} running pods", "CPU time or memory")
    print_row("Decoding the lists", f"{feed.spent:.1f} s")
    print_row("Taking them in", f"{intake:.1f} s")
    print_row("Peak memory by then", f"{peak_megabytes(os.getpid()):,.0f} MB")
    feed.list(_running(nodes, pods))
    print_row("Peak memory after listing them all again", f"{peak_megabytes(os.getpid()):,.0f} MB")
    print_median(f"The first gang of {_GANG}", [gangs(1)])
    print_median("A further gang", [gangs(1) for _ in range(_SAMPLES)])
    print_median("A node's heartbeat", [feed.show([large_cluster.node(n)]) for n in range(_SAMPLES)])
    changes, after = zip(*[(feed.show([relabelled(n)]), gangs(1)) for n in range(_SAMPLES)], strict=True)
    print_median("A node's new label", changes)
    print_median("The next gang after that", after)
    count = min(_GANGS, nodes // 40)  # A smaller cluster has few GPUs to spare.
    print_row(f"{count} gangs at once", f"{count * _GANG / gangs(count):,.0f} pods/s")
