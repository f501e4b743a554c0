"""PodGroups become gangs, each with its queue, priority and sub-groups."""

from pumice.api import keys
from pumice.api.kubernetes.namespace import Namespace
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, key_of
from pumice.api.quantity import Resources, parse_resources
from pumice.api.volcano.scheduling import PodGroup, PriorityClass, SubGroupPolicy
from pumice.scheduler.intake.news import News
from pumice.scheduler.reasons import Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.rooms import StandInGroup
from pumice.scheduler.state.state import State
from pumice.scheduler.state.sub_groups import SubGroups
from pumice.scheduler.state.tasks import Status


def put_group(state: State, news: News, key: Key, group: PodGroup | None) -> None:
    gang = _gang(state, key)
    old, gang.group = gang.group, group
    news.gangs[gang] = None
    if old and group and (old.spec, old.terminating) == (group.spec, group.terminating):
        return
    if not old or not group:
        gang.created = group.created if group else 0
        gang.admitted = bool(group and group.admitted)
        gang.whole = bool(group and _was_whole(group))
        gang.ran = gang.whole or bool(group and group.condition("Scheduled"))
    _configure(state, news, gang)
    news.freed |= old is not None


def gang_of(state: State, pod: Pod) -> Gang | None:
    if name := pod.annotations.get(keys.GROUP_NAME):
        return _gang(state, key_of(pod.namespace, name))
    # A pod that still awaits its PodGroup gets a nameless gang, so that it can be told so.
    return None if pod.spec.node_name else _gang(state, f"{pod.uid}/")


def review_namespace(state: State, news: News, name: str) -> None:
    for key in state.store.index(PodGroup, _namespace_of)[name]:
        if not (gang := _gang(state, key)).admitted:
            _configure(state, news, gang)
            news.gangs[gang] = None


def review_priorities(state: State, news: News) -> None:
    for gang in state.gangs.values():
        gang.priority = _priority(state, gang.group)
        state.claims.stale[gang] = None
    news.everything = True


def _namespace_of(group: PodGroup) -> str:
    return group.namespace


def _gang(state: State, key: Key) -> Gang:
    if (gang := state.gangs.get(key)) is None:
        gang = state.gangs[key] = Gang(key, state.queue(""))
        gang.queue.gangs[key] = gang
    return gang


def _configure(state: State, news: News, gang: Gang) -> None:
    group = gang.group
    gang.priority = _priority(state, group)
    try:
        gang.min_resources, gang.problem = _min_resources(group), None
    except ValueError as error:
        gang.min_resources, gang.problem = {}, f"The PodGroup's minResources are invalid: {error}."
    _assign(state, news, gang, _queue_of(state, gang, group) if group else "")
    _divide(gang, group.spec.sub_group_policy if group else ())
    state.claims.stale[gang] = None
    news.retry[gang] = None


def _queue_of(state: State, gang: Gang, group: PodGroup) -> str:
    """Until it is admitted, a group in `default` belongs to its namespace's queue."""
    if group.spec.queue not in ("", keys.DEFAULT_QUEUE) or isinstance(group, StandInGroup):
        return group.spec.queue
    namespaces = state.store[Namespace]
    if not (namespace := namespaces.get(group.namespace)):
        # Their watch lags. Only a simulated cluster has no namespaces at all.
        return "" if namespaces and not gang.admitted else keys.DEFAULT_QUEUE
    name = namespace.annotations.get(keys.QUEUE_ANNOTATION, "").strip()
    return name if name and (not gang.admitted or gang.queue.name == name) else keys.DEFAULT_QUEUE


def _divide(gang: Gang, policies: tuple[SubGroupPolicy, ...]) -> None:
    """Sort the gang's tasks into sub-groups anew."""
    if policies == gang.sub_groups.policies:
        return
    gang.sub_groups = SubGroups(policies)
    for task in gang.having(*gang.tasks):
        task.sub_group = gang.sub_groups.key_for(task.pod.labels)
        if task.sub_group:
            gang.sub_groups.count(task, task.sub_group, Status.ABSENT)


def _assign(state: State, news: News, gang: Gang, name: str) -> None:
    """Move the gang, and so its charges, to a queue."""
    if gang.queue.name == name:
        return
    positions = [(task, task.status, task.node) for task in gang.having(*gang.tasks)]
    for task, _, _ in positions:
        state.move(task, Status.ABSENT)
    if gang.queue.name and not gang.ran:
        gang.admitted = False
    news.queues.add(gang.queue.name)
    del gang.queue.gangs[gang.key]
    gang.queue = state.queue(name)
    gang.queue.gangs[gang.key] = gang
    for position in positions:
        state.move(*position)


def _priority(state: State, group: PodGroup | None) -> int:
    if not state.priority_classes:
        return 0
    if isinstance(group, StandInGroup):
        return group.priority
    classes = state.store[PriorityClass]
    if group and (named := classes.get(group.spec.priority_class_name)):
        return named.value
    return min((found.value for found in classes.values() if found.global_default), default=0)


def _was_whole(group: PodGroup) -> bool:
    if scheduled := group.condition("Scheduled"):
        return scheduled.reason != Reason.NONE_LEFT
    return group.status.phase in ("Running", "Completed")


def _min_resources(group: PodGroup | None) -> Resources:
    """`minResources` is written for ResourceQuotas too, whose own keys mean nothing to nodes and queues."""
    parsed = parse_resources(group.spec.min_resources) if group else {}
    return {r: n for r, n in parsed.items() if n and not r.startswith(("requests.", "limits.", "count/"))}
