"""Where the pods are that affinity and spread terms speak of, and where the pods are that have such terms.

Selectors and pods are both indexed by label, so that a move tests few selectors and a new selector few pods.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pumice.api.kubernetes.namespace import Namespace
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.selectors import Requirement, meets
from pumice.runtime.store import Store
from pumice.scheduler.state.census import Census
from pumice.scheduler.state.nodes import Mask, Nodes
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import OCCUPYING, Status, Task
from pumice.scheduler.state.terms import Match, Selector

ON_NODE = OCCUPYING | {Status.PIPELINED}
"""Counts as a neighbour."""
_LIVE = ON_NODE | {Status.PENDING, Status.BLOCKED}

_Label = tuple[str, str]
_NAMESPACE = "/namespace"
"""No label can have this key."""
_EVERY_POD = ("/", "")


@dataclass(slots=True, eq=False)
class Selection:
    selector: Selector
    anchors: list[_Label]
    """Every pod that matches has exactly one of these."""
    pods: Census
    repelled: dict[str, Census] = field(default_factory=dict)
    """By topology key, the pods whose required anti-affinity has this selector."""
    attracted: dict[str, Census] = field(default_factory=dict)
    """By topology key, the weights of the terms with this selector that pods on nodes have."""
    users: int = 0


@dataclass(slots=True)
class _Resident:
    pod: Pod
    row: int
    leaving: bool
    selections: dict[Selection, None]


class Neighbours:
    """Does nothing until the first pod with a term is seen."""

    def __init__(self, store: Store, nodes: Nodes) -> None:
        self.soon = False
        """Whether filters are to answer as if terminating pods were gone."""
        self.homes: dict[Selector, Mask] = {}
        """Where the first pod of a self-affine series must go, while domains are being tried."""
        self.selections: dict[Selector, Selection] = {}
        """Those of unfinished pods."""
        self._store = store
        self._nodes = nodes
        self._active = False
        self._users: dict[Task, None] = {}
        self._residents: dict[Task, _Resident] = {}
        self._residents_by_label: dict[_Label, dict[Task, None]] = {}
        self._selections_by_label: dict[_Label, dict[Selection, None]] = {}

    def __getitem__(self, selector: Selector) -> Selection:
        """That of a pod which is not on the books is counted afresh."""
        return self.selections.get(selector) or self._select(selector, keep=False)

    @contextmanager
    def once_terminated(self) -> Iterator[None]:
        before, self.soon = self.soon, True
        try:
            yield
        finally:
            self.soon = before

    def matching(self, pod: Pod) -> tuple[Selection, ...]:
        """All that the pod's labels mean for placement. Pods of one shape may differ in this."""
        if not self.selections:
            return ()
        index = self._selections_by_label
        return tuple(
            [
                s
                for label in _labels(pod)
                if label in index
                for s in index[label]
                if self.matches(s.selector, pod)
            ]
        )

    def concern(self, run: Sequence[Task]) -> bool:
        """Whether these pods of one shape have terms, or any term speaks of one of them."""
        return bool(run[0].shape.terms or (self.selections and any(self.matching(t.pod) for t in run)))

    def reads_alike(self, old: Pod, new: Pod) -> bool:
        return old.labels == new.labels or set(self.matching(old)) == set(self.matching(new))

    def matches(self, selector: Selector, pod: Pod) -> bool:
        for match in selector.matches:
            if not (_meet(match.labels, pod.labels) and self._in_scope(match, pod.namespace)):
                return False
        return True

    def founds_series(self, task: Task) -> bool:
        """Whether the pod's affinity is to pods like itself, of which there is none yet."""
        if not (terms := task.shape.terms) or not terms.affinity:
            return False
        selection = self[terms.affinity[0].selector]
        return not any(
            selection.pods.by(self._nodes.label(term.topology_key), self.soon).any()
            for term in terms.affinity
        ) and self.matches(selection.selector, task.pod)

    def moved(self, task: Task) -> None:
        terms = task.shape.terms
        if not (terms or self._active):
            return
        if terms and task.status in _LIVE and task not in self._users:
            self._users[task] = None
            for selector in terms.selectors:
                (self.selections.get(selector) or self._select(selector, keep=True)).users += 1
        resident, on_node = self._residents.get(task), task.status in ON_NODE
        leaving = task.status is Status.RELEASING
        if not (resident and on_node and (resident.row, resident.leaving) == (task.node, leaving)):
            if resident:
                self._leave(task)
            if on_node:
                self._arrive(task)
        if terms and task.status not in _LIVE and task in self._users:
            del self._users[task]
            for selector in terms.selectors:
                self._release(self.selections[selector])

    def relabel(self, namespace: str) -> bool:
        """Take in a namespace's new labels, and tell whether any term reads such."""
        if not any(match.namespace_labels for selector in self.selections for match in selector.matches):
            return False
        for task in list(self._residents_by_label.get((_NAMESPACE, namespace), ())):
            self._leave(task)
            self._arrive(task)
        return True

    def _arrive(self, task: Task) -> None:
        pod = task.pod
        resident = _Resident(
            pod, task.node, task.status is Status.RELEASING, dict.fromkeys(self.matching(pod))
        )
        self._residents[task] = resident
        for label in _labels(pod):
            self._residents_by_label.setdefault(label, {})[task] = None
        self._count(task.shape, resident, 1)

    def _leave(self, task: Task) -> None:
        resident = self._residents.pop(task)
        for label in _labels(resident.pod):
            tasks = self._residents_by_label[label]
            del tasks[task]
            if not tasks:
                del self._residents_by_label[label]
        self._count(task.shape, resident, -1)

    def _count(self, shape: Shape, resident: _Resident, sign: int) -> None:
        for selection in resident.selections:
            selection.pods.add(resident.row, sign, resident.leaving)
        if terms := shape.terms:
            for selector, key, _ in terms.anti_affinity:
                self._add(self.selections[selector].repelled, key, resident, sign)
            for selector, key, weight in terms.attractions:
                self._add(self.selections[selector].attracted, key, resident, sign * weight)

    def _add(self, by_key: dict[str, Census], key: str, resident: _Resident, amount: int) -> None:
        if key not in by_key:
            by_key[key] = Census(self._nodes)
        by_key[key].add(resident.row, amount, resident.leaving)

    def _select(self, selector: Selector, keep: bool) -> Selection:
        if not self._active:
            self._active = True
            for tasks in self._nodes.tasks:
                for task in tasks:
                    # One with terms can only be the task that is being moved, which arrives by itself.
                    if task.status in ON_NODE and not task.shape.terms:
                        self._arrive(task)
        selection = Selection(selector, min(_anchors(selector), key=self._crowd), Census(self._nodes))
        for label in selection.anchors:
            for task in self._residents_by_label.get(label, ()):
                resident = self._residents[task]
                if self.matches(selector, resident.pod):
                    selection.pods.add(resident.row, 1, resident.leaving)
                    if keep:
                        resident.selections[selection] = None
            if keep:
                self._selections_by_label.setdefault(label, {})[selection] = None
        if keep:
            self.selections[selector] = selection
        return selection

    def _release(self, selection: Selection) -> None:
        selection.users -= 1
        if selection.users:
            return
        del self.selections[selection.selector]
        for label in selection.anchors:
            del self._selections_by_label[label][selection]
            if not self._selections_by_label[label]:
                del self._selections_by_label[label]
            for task in self._residents_by_label.get(label, ()):
                self._residents[task].selections.pop(selection, None)

    def _crowd(self, labels: list[_Label]) -> int:
        return sum(
            len(self._residents_by_label.get(label, ())) + len(self._selections_by_label.get(label, ()))
            for label in labels
        )

    def _in_scope(self, match: Match, name: str) -> bool:
        if name in match.namespaces:
            return True
        namespace = self._store[Namespace].get(name)
        labels = {**(namespace.labels if namespace else {}), "kubernetes.io/metadata.name": name}
        return _meet(match.namespace_labels, labels)


def _meet(requirements: tuple[Requirement, ...] | None, labels: Mapping[str, str]) -> bool:
    return requirements is not None and meets(labels, requirements)


def _labels(pod: Pod) -> tuple[_Label, ...]:
    return (*pod.labels.items(), (_NAMESPACE, pod.namespace), _EVERY_POD)


def _anchors(selector: Selector) -> Iterator[list[_Label]]:
    """The ways to look up every pod that could match."""
    for match in selector.matches:
        if match.labels is None:
            yield []
        for requirement in match.labels or ():
            if requirement.operator == "In":
                yield [(requirement.key, value) for value in dict.fromkeys(requirement.values)]
        if match.namespace_labels is None:
            yield [(_NAMESPACE, name) for name in dict.fromkeys(match.namespaces)]
    yield [_EVERY_POD]
