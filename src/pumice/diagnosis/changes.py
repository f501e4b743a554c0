"""The changes that a remedy is made of. Each can be put in words, as JSON, and into a what-if."""

from collections.abc import Iterator

from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Kind, Struct
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.diagnosis.whatif import Snapshot
from pumice.scheduler.reasons import plural

HOSTNAME = "kubernetes.io/hostname"
_MOST_NAMED = 5


class Scale(Struct, frozen=True, tag="scale"):
    kind: str
    namespace: str
    name: str
    task: str
    """Empty for a PodGroup."""
    count: int
    patch: Json

    def words(self) -> str:
        if not self.task:
            return f"with minMember {self.count}"
        if self.task == "worker":
            return f"with {plural(self.count, 'worker')}"
        return f'with {plural(self.count, "replica")} of task "{self.task}"'

    def edits(self, snapshot: Snapshot) -> Iterator[Json]:
        yield _manifest(Job if self.task else PodGroup, self.name, self.namespace) | self.patch


class RaiseQuota(Struct, frozen=True, tag="raiseQuota"):
    queue: str
    gains: dict[str, str]
    patch: Json

    def words(self) -> str:
        gains = (
            plural(int(amount), "GPU") if name == keys.GPU else f"{amount} {name}"
            for name, amount in self.gains.items()
        )
        return f'queue "{self.queue}" gains {" and ".join(gains)}'

    def edits(self, snapshot: Snapshot) -> Iterator[Json]:
        yield _manifest(Queue, self.queue) | self.patch


class CreateQueue(Struct, frozen=True, tag="createQueue"):
    queue: str

    def words(self) -> str:
        return f'queue "{self.queue}" is created'

    def edits(self, snapshot: Snapshot) -> Iterator[Json]:
        yield _manifest(Queue, self.queue) | {"spec": {"weight": 1}}


class OpenQueue(Struct, frozen=True, tag="openQueue"):
    queue: str

    def words(self) -> str:
        return f'queue "{self.queue}" is opened'

    def edits(self, snapshot: Snapshot) -> Iterator[Json]:
        yield _manifest(Queue, self.queue) | {"status": {"state": "Open"}}


class Uncordon(Struct, frozen=True, tag="uncordon"):
    nodes: tuple[str, ...]

    def words(self) -> str:
        return f"{listed(self.nodes)} {'is' if len(self.nodes) == 1 else 'are'} uncordoned"

    def edits(self, snapshot: Snapshot) -> Iterator[Json]:
        for name in self.nodes:
            yield _manifest(Node, name) | {"spec": _uncordoned(snapshot[Node][name].document)}


class AddNodes(Struct, frozen=True, tag="addNodes"):
    like: str
    count: int

    def words(self) -> str:
        return f"{plural(self.count, 'more node')} like {self.like}"

    def edits(self, snapshot: Snapshot) -> Iterator[Json]:
        """A new node is empty but for the pods of DaemonSets."""
        model = snapshot[Node][self.like]
        daemons = [
            stored
            for stored in snapshot[Pod].values()
            if stored.document["spec"].get("nodeName") == self.like
            and (owner := stored.object.controller)
            and owner.kind == "DaemonSet"
        ]
        for number in range(self.count):
            name = f"{self.like}-what-if-{number}"
            yield _manifest(Node, name, labels=model.object.labels | {HOSTNAME: name}) | {
                "spec": _uncordoned(model.document),
                "status": model.document.get("status", {}) | {"images": None},
            }
            for daemon in daemons:
                pod = daemon.object
                yield _manifest(Pod, f"{pod.name}-what-if-{number}", pod.namespace, labels=pod.labels) | {
                    "spec": daemon.document["spec"] | {"nodeName": name}
                }


Change = Scale | RaiseQuota | CreateQueue | OpenQueue | Uncordon | AddNodes
Changes = tuple[Change, ...]


def in_words(changes: Changes) -> str:
    conditions = " and ".join(c.words() for c in changes if not isinstance(c, Scale | AddNodes))
    for change in changes:
        if isinstance(change, AddNodes) and not conditions:
            return f"needs {change.words()}"
        if isinstance(change, Scale) and not conditions:
            return f"starts now {change.words()}"
        if isinstance(change, Scale | AddNodes):
            return f"starts with {change.words().removeprefix('with ')} if {conditions}"
    return f"starts if {conditions}"


def listed(names: tuple[str, ...]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def _uncordoned(node: Json) -> Json:
    taints = node.get("spec", {}).get("taints", ())
    return {
        "unschedulable": False,
        "taints": [taint for taint in taints if taint["key"] != keys.CORDON_TAINT],
    }


def _manifest(kind: Kind, name: str, namespace: str = "", **metadata: object) -> Json:
    identity = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": kind.api.api_version, "kind": kind.api.kind, "metadata": identity | metadata}
