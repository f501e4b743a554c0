"""What Volcano's webhook would refuse in a Queue, as far as the Queues themselves show it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pumice.api import keys
from pumice.api.mistakes import Mistake, located
from pumice.api.quantity import ResourceList, Resources, add, format_quantity, parse_resources
from pumice.api.volcano.node_groups import group_limits
from pumice.api.volcano.queue_tree import QueueTree, parent_of
from pumice.api.volcano.scheduling import Queue

MAX_DEPTH = 5


def mistakes(queue: Queue, tree: QueueTree, annotated: Iterable[Queue]) -> Iterator[Mistake]:
    """`annotated` has at least the queues with a hierarchy annotation."""
    yield from _in_spec(queue)
    yield from located(("spec", "parent"), _in_parent(queue, tree))
    yield from _in_resources(queue, tree)
    yield from located(("metadata", "annotations", keys.HIERARCHY), _in_hierarchy(queue, annotated))
    try:
        group_limits(queue)
    except ValueError as error:
        yield Mistake(("metadata", "annotations", keys.NODE_GROUP_LIMITS), str(error))


def _in_spec(queue: Queue) -> Iterator[Mistake]:
    for field, quantities in _quantities(queue).items():
        try:
            parse_resources(quantities)
        except ValueError as error:
            yield Mistake(("spec", field), f"{field} is invalid: {error}")
            return
    deserved, capability = amounts(queue, "deserved"), amounts(queue, "capability")
    for name, amount in amounts(queue, "guarantee").items():
        if amount > deserved.get(name, 0):
            least = format_quantity(name, amount)
            yield Mistake(("spec", "deserved", name), f"deserved {name} must be >= guarantee ({least})")
    for field in ("guarantee", "deserved"):
        for name, amount in amounts(queue, field).items():
            if amount > capability.get(name, amount):
                most = format_quantity(name, capability[name])
                yield Mistake(("spec", field, name), f"{field} {name} must be <= capability ({most})")


def _in_parent(queue: Queue, tree: QueueTree) -> Iterator[str]:
    """Why the queue has no sound place in the tree."""
    parent = parent_of(queue)
    if not parent:
        if queue.spec.parent:
            yield "root cannot have a parent"
    elif parent == queue.name:
        yield "a queue cannot be its own parent"
    elif cycle := tree.cycle(queue):
        yield f"its parent {parent} leads back to it, in a cycle of {len(cycle)} queues"
    elif parent != keys.ROOT_QUEUE and parent not in tree.queues:
        yield f"its parent {parent} does not exist"
    elif (depth := len(_ancestors_below_root(queue, tree)) + 1) > MAX_DEPTH:
        yield f"it is {depth} levels below root, and the most is {MAX_DEPTH}"


def _in_resources(queue: Queue, tree: QueueTree) -> Iterator[Mistake]:
    """A capability is the fault of the queue that exceeds it, and a sum that of the parent."""
    limits = [(above.name, amounts(above, "capability")) for above in _ancestors_below_root(queue, tree)]
    for name, amount in amounts(queue, "capability").items():
        nearest, limit = next(((above, of[name]) for above, of in limits if name in of), ("", amount))
        if amount > limit:
            most = format_quantity(name, limit)
            message = f"capability {name} is above that of its ancestor {nearest} ({most})"
            yield Mistake(("spec", "capability", name), message)
    if queue.name == keys.ROOT_QUEUE or tree.cycle(queue):
        return
    for field in ("guarantee", "deserved"):
        own = amounts(queue, field)
        total: Resources = {}
        for child in tree.children(queue.name).values():
            add(total, amounts(child, field))
        for name, amount in sorted(total.items()):
            if amount > own.get(name, 0):
                theirs, ours = format_quantity(name, amount), format_quantity(name, own.get(name, 0))
                message = f"its children's {field} {name} adds up to {theirs}, above its own {ours}"
                yield Mistake(("spec", field, name), message)


def _in_hierarchy(queue: Queue, others: Iterable[Queue]) -> Iterator[str]:
    """Checks the annotations of hierarchical DRF, which are independent of `spec.parent`."""
    path, weights = hierarchy_of(queue)
    if not (path or weights):
        return
    if not (path and weights) or path.count("/") != weights.count("/"):
        yield f"{keys.HIERARCHY} and {keys.HIERARCHY_WEIGHTS} must have the same length"
    elif not all(map(_is_positive, weights.split("/"))):
        yield f"{keys.HIERARCHY_WEIGHTS} must be positive numbers"
    below = (other.name for other in others if hierarchy_of(other)[0].startswith(f"{path}/"))
    if path and (first := min(below, default=None)):
        yield f"its {keys.HIERARCHY} is an ancestor of that of queue {first}"


def hierarchy_of(queue: Queue) -> tuple[str, str]:
    """The path and its weights, starting at root if both are given."""
    path, weights = (queue.annotations.get(key, "") for key in (keys.HIERARCHY, keys.HIERARCHY_WEIGHTS))
    if path and weights and path.partition("/")[0] != keys.ROOT_QUEUE:
        return f"{keys.ROOT_QUEUE}/{path}", f"1/{weights}"
    return path, weights


def _is_positive(text: str) -> bool:
    with suppress(ValueError):
        return 0 < float(text) < math.inf
    return False


def _ancestors_below_root(queue: Queue, tree: QueueTree) -> list[Queue]:
    return [above for above in tree.ancestors(queue) if above.name != keys.ROOT_QUEUE]


def _quantities(queue: Queue) -> dict[str, ResourceList]:
    spec = queue.spec
    return {"capability": spec.capability, "deserved": spec.deserved, "guarantee": spec.guarantee.resource}


def amounts(queue: Queue, field: str) -> Resources:
    """Nothing if it does not parse: that is reported on its own queue, and on no other."""
    try:
        parsed = sorted(parse_resources(_quantities(queue)[field]).items())
    except ValueError:
        return {}
    # A capability of no CPU or memory means no limit.
    return {name: amount for name, amount in parsed if amount or name not in ("cpu", "memory")}
