"""What a site's plugin is shown of the scheduler's state. Nothing here lets it write."""

from collections.abc import Collection, Iterator, Mapping
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from pumice import plugin
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.nodes import Amounts, Nodes
from pumice.scheduler.state.tasks import Task


class _Declared(Mapping[str, str]):
    """Pods of one shape agree on the declared keys alone, so reading another must fail, not mislead."""

    def __init__(self, values: Mapping[str, str], keys: Collection[str]) -> None:
        self._values = {key: values[key] for key in keys if key in values}
        self._keys = keys

    def __getitem__(self, key: str) -> str:
        if key not in self._keys:
            raise LookupError(f'"{key}" is not listed in the plugin\'s `reads`')
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def pod_view(task: Task, keys: Collection[str] | None = None) -> plugin.Pod:
    def show(values: Mapping[str, str]) -> Mapping[str, str]:
        return MappingProxyType(values) if keys is None else _Declared(values, keys)

    return plugin.Pod(
        namespace=task.pod.namespace,
        queue=task.gang.queue.name if task.gang else "",
        labels=show(task.pod.labels),
        annotations=show(task.pod.annotations),
        requests=MappingProxyType(task.shape.request),
    )


def gang_view(gang: Gang) -> plugin.Gang:
    return plugin.Gang(
        name=gang.name,
        namespace=gang.key.partition("/")[0],
        queue=gang.queue.name,
        labels=MappingProxyType(gang.group.labels if gang.group else {}),
        annotations=MappingProxyType(gang.group.annotations if gang.group else {}),
        priority=gang.priority,
        min_member=gang.min_member,
        created=gang.created,
    )


def queue_view(queue: QueueState) -> plugin.Queue:
    return plugin.Queue(
        name=queue.name,
        labels=MappingProxyType(queue.object.labels if queue.object else {}),
        annotations=MappingProxyType(queue.object.annotations if queue.object else {}),
        weight=queue.weight,
        allocated=MappingProxyType(dict(queue.allocated)),
    )


class NodesView:
    """The nodes of one epoch, without the columns' spare rows. It hands out copies."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._rows = np.flatnonzero(nodes.present)
        self._names = np.array(nodes.names, np.str_)[self._rows]
        self._labels: dict[tuple[str, str], NDArray[np.str_]] = {}
        self.epoch = nodes.epoch
        self.read_free = False

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def names(self) -> NDArray[np.str_]:
        return self._names.copy()

    def label(self, key: str, default: str = "") -> NDArray[np.str_]:
        if (values := self._labels.get((key, default))) is None:
            found = [node.labels.get(key, default) for _, node in self._nodes]
            values = self._labels[key, default] = np.array(found, np.str_)
        return values.copy()

    def allocatable(self, resource: str) -> Amounts:
        return self._nodes.allocatable[resource][self._rows]

    def free(self, resource: str) -> Amounts:
        self.read_free = True
        return self.allocatable(resource) - self._nodes.used[resource][self._rows]
