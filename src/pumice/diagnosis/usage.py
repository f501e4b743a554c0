"""What each queue deserves, uses and waits for. Running pods are not read, so this is quick when busy."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.meta import Key, Object, key_of
from pumice.api.quantity import ResourceList, Resources, add, parse_resources
from pumice.api.volcano.queue_tree import QueueTree, parent_of
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.kube.listing import fetch
from pumice.runtime.store import Change, Store
from pumice.scheduler.intake import Intake
from pumice.scheduler.plugins.proportion import Proportion
from pumice.scheduler.protocols import Arguments
from pumice.scheduler.reports.configuration import Published
from pumice.scheduler.state.state import State

_UNBOUND = "spec.nodeName=,status.phase=Pending"


@dataclass(frozen=True, slots=True)
class Usage:
    """Each amount includes the queue's descendants. None is what the user has no permission to learn."""

    path: tuple[str, ...]
    deserved_from: str
    deserved: Resources | None
    used: Resources
    borrowed: Resources | None
    waiting: Resources | None


async def read_usage(client: Client, queues: Sequence[Queue], groups: Sequence[PodGroup]) -> dict[str, Usage]:
    unbound = nodes = None
    try:
        unbound = await _unbound_pods(client)
        if _shares_by_weight(next((queue for queue in queues if queue.name == keys.ROOT_QUEUE), None)):
            nodes = (await client.list(Node)).objects
    except ApiError as error:
        if error.status != 403:
            raise
    return usage_of(queues, groups, unbound, nodes)


def usage_of(
    queues: Sequence[Queue],
    groups: Sequence[PodGroup],
    unbound: list[Pod] | None,
    nodes: Iterable[Object] | None,
) -> dict[str, Usage]:
    """`unbound` are the pending pods without a node. None is what the user may not read."""
    by_name = {queue.name: queue for queue in queues}
    tree = QueueTree(by_name, lambda name: {q.name: q for q in queues if parent_of(q) == name})
    lines = {queue.name: [queue.name, *(above.name for above in tree.ancestors(queue))] for queue in queues}
    used = {q.name: {r: n for r, n in amounts_in(q.status.allocated).items() if n} for q in queues}
    weighted = _shares_by_weight(by_name.get(keys.ROOT_QUEUE))
    deserved = None if weighted else {queue.name: amounts_in(queue.spec.deserved) for queue in queues}
    waiting = None
    if unbound is not None:
        pending, unborn = _waiting(groups, unbound)
        waiting = _rolled_up(lines, pending, unborn)
        if weighted and nodes is not None:
            deserved = _rolled_up(lines, _fair_shares(queues, nodes, _demand(lines, used, pending)))
    return {
        name: Usage(
            tuple(reversed(line)),
            "weight" if weighted else "spec.deserved",
            deserved[name] if deserved else None,
            used[name],
            _borrowed({} if name == keys.ROOT_QUEUE else used[name], deserved[name]) if deserved else None,
            waiting[name] if waiting else None,
        )
        for name, line in lines.items()
    }


def _shares_by_weight(root: Queue | None) -> bool:
    try:
        text = root.annotations.get(keys.CONFIGURATION, "") if root else ""
        tiers = msgspec.json.decode(text, type=Published).configuration["tiers"]
        return any(plugin["name"] == "proportion" for tier in tiers for plugin in tier["plugins"])
    except (msgspec.DecodeError, KeyError, TypeError):
        return False


async def _unbound_pods(client: Client) -> list[Pod]:
    pods = []
    for document in (await fetch(client, Pod.api, fields=_UNBOUND)).items:
        with suppress(msgspec.ValidationError):
            pods.append(msgspec.convert(document, Pod))
    return pods


def _waiting(groups: Sequence[PodGroup], pods: list[Pod]) -> tuple[dict[str, Resources], ...]:
    """By queue: what pods without a node request, and the minimum of groups that have no pods yet."""
    requests: dict[Key, Resources] = defaultdict(dict)
    for pod in pods:
        if not pod.terminating and (name := pod.annotations.get(keys.GROUP_NAME)):
            with suppress(ValueError):
                add(requests[key_of(pod.namespace, name)], pod_requests(pod.spec))
    pending: dict[str, Resources] = defaultdict(dict)
    unborn: dict[str, Resources] = defaultdict(dict)
    for group in groups:
        queue = group.spec.queue or keys.DEFAULT_QUEUE
        if group.key in requests:
            add(pending[queue], requests[group.key])
        elif group.status.phase in ("", "Pending", "Inqueue") and not group.condition("Scheduled"):
            add(unborn[queue], amounts_in(group.spec.min_resources))
    return pending, unborn


def _demand(
    lines: dict[str, list[str]], used: dict[str, Resources], pending: dict[str, Resources]
) -> dict[str, Resources]:
    """Of each queue's own pods."""
    demand = {name: dict(amounts) for name, amounts in used.items()}
    for name, line in lines.items():
        add(demand[name], pending.get(name, {}))
        for parent in line[1:2]:
            add(demand[parent], used[name], -1)
    return {name: {r: n for r, n in amounts.items() if n > 0} for name, amounts in demand.items()}


def _fair_shares(
    queues: Sequence[Queue], nodes: Iterable[Object], demand: dict[str, Resources]
) -> dict[str, Resources]:
    state = State(Store(), (keys.DEFAULT_SCHEDULER,))
    intake = Intake(state)
    for found in (*queues, *nodes):
        intake.observe(Change(type(found), None, found, found))
    for name, amounts in demand.items():
        state.queue(name).demand = amounts
    proportion = Proportion(Arguments(), state)
    return {name: proportion.fair_share(state.queue(name)) for name in demand}


def _rolled_up(lines: dict[str, list[str]], *parts: dict[str, Resources]) -> dict[str, Resources]:
    totals: dict[str, Resources] = {name: {} for name in lines}
    for part in parts:
        for name, amounts in part.items():
            for member in lines.get(name, ()):
                add(totals[member], {r: n for r, n in amounts.items() if r != "pods"})
    return totals


def _borrowed(used: Resources, deserved: Resources) -> Resources:
    """A queue that deserves only GPUs does not borrow their CPUs. One that deserves nothing borrows all."""
    excess = {name: used.get(name, 0) - deserved.get(name, 0) for name in deserved or used}
    return {name: amount for name, amount in excess.items() if amount > 0}


def amounts_in(quantities: ResourceList) -> Resources:
    """Without pod slots and a ResourceQuota's spellings. What is malformed is reported on its object."""
    try:
        parsed = parse_resources(quantities)
    except ValueError:
        return {}
    spellings = ("requests.", "limits.", "count/")
    return {name: n for name, n in parsed.items() if name != "pods" and not name.startswith(spellings)}
