"""Reads what a gang needs from its pods and its foreign PodGroup."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pumice.api import keys
from pumice.api.koordinator.coscheduling import (
    FOREIGN_GROUPS,
    bound_together,
    gang_name,
    group_name,
    min_available,
    object_name,
)
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Key, Object, key_of
from pumice.api.quantity import Resources, add, format_resources, parse_resources
from pumice.runtime.store import Store


@dataclass(slots=True)
class Gang:
    name: str
    pods: list[Pod]
    """Those that have neither finished nor been deleted, the oldest first."""
    together: set[str]
    """The gangs that bind with it, itself included."""
    sources: list[Object] = field(default_factory=list)
    """The objects that describe it."""
    minimum: int = 0
    """Zero if nothing describes it."""
    resources: Resources = field(default_factory=dict)
    problem: str | None = None


class Gangs:
    """A gang's key is that of the PodGroup which it gets if it binds alone."""

    def __init__(self, store: Store, scheduler_names: Collection[str]) -> None:
        self._store = store
        self._scheduler_names = scheduler_names
        self.pods = store.index(Pod, self.key_of)
        self._linked: dict[Key, Gang] = {}
        """As last read. A change to one gang wakes all that bind with it, and each of those reads all."""

    def key_of(self, pod: Pod) -> Key | None:
        name = gang_name(pod)
        ours = name and pod.spec.scheduler_name in self._scheduler_names
        return gang_key(pod.namespace, name) if name and ours else None

    def forget(self, key: Key | None) -> None:
        """Call it for every change to one of the gang's pods, or to its foreign PodGroup."""
        self._linked.pop(key or "", None)

    def read(self, namespace: str, name: str) -> Gang:
        key, foreign = gang_key(namespace, name), key_of(namespace, name)
        # No change is told when an unreadable PodGroup comes or goes.
        sound = not any((kind, foreign) in self._store.unreadable for kind in FOREIGN_GROUPS.values())
        if sound and key in self._linked:
            return self._linked[key]
        pods = filter(is_live, self.pods[key].values())
        gang = Gang(name, sorted(pods, key=lambda pod: (pod.created, pod.name)), {name})
        try:
            self._describe(gang, namespace)
        except ValueError as error:
            gang.problem = str(error)
        if sound and gang.pods and len(gang.together) > 1:
            self._linked[key] = gang
        return gang

    def _describe(self, gang: Gang, namespace: str) -> None:
        """Where sources disagree the largest minimum holds, which can never bind too few."""
        key, minimums = key_of(namespace, gang.name), []
        for kind in FOREIGN_GROUPS.values():
            if broken := self._store.unreadable.get((kind, key)):
                raise ValueError(f'PodGroup "{gang.name}" of {kind.api.api_version}: {broken.error}')
            if group := self._store[kind].get(key):
                gang.sources.append(group)
                minimums.append(group.spec.min_member)
                try:
                    gang.resources = gang.resources or parse_resources(group.spec.min_resources)
                    gang.together |= bound_together(group.annotations, namespace)
                except ValueError as error:
                    raise ValueError(f'PodGroup "{gang.name}" of {kind.api.api_version}: {error}') from None
        has_group = bool(gang.sources)
        for pod in gang.pods:
            named = next((kind for label, kind in FOREIGN_GROUPS.items() if pod.labels.get(label)), None)
            if named and not has_group:
                served = named in self._store.versions
                hint = "" if served else ", and the cluster did not serve that kind when Pumice started"
                raise ValueError(f'PodGroup "{gang.name}" of {named.api.api_version} does not exist{hint}')
            try:
                gang.together |= bound_together(pod.annotations, namespace)
                if not named and (least := min_available(pod)) is not None:
                    minimums.append(least)
            except ValueError as error:
                raise ValueError(f'on pod "{pod.name}", {error}') from None
        if gang.pods and not minimums:
            raise ValueError(
                f"gang {gang.name[:80]!r} has no minimum: set the annotation {keys.GANG_MIN_AVAILABLE} "
                f"or the label {keys.OLD_GANG_MIN_AVAILABLE}"
            )
        gang.sources += gang.pods
        gang.minimum = max(1, *minimums) if minimums else 0


def gang_key(namespace: str, name: str) -> Key:
    return key_of(namespace, group_name(name))


def is_live(pod: Pod) -> bool:
    return not (pod.finished or pod.terminating)


def obstacle(gang: Gang, together: Sequence[Gang], started: bool) -> str | None:
    """Once they have started, a gang whose pods are gone no longer holds up the others."""
    if gang.problem:
        return gang.problem
    for other in together:
        if started and not other.pods:
            continue
        lead = f"it binds together with gang {other.name[:80]!r}"
        if other.problem:
            return f"{lead}: {other.problem}"
        if not other.minimum:
            return f"{lead}, which has no pods yet"
        if other.together != gang.together:
            return f"{lead}, whose {keys.GANG_GROUPS} must list the same gangs"
    if not started and len(queues := queues_of(together)) > 1:
        return f"its members name different queues, {queues[0][:80]!r} and {queues[1][:80]!r}"
    return None


def queues_of(together: Sequence[Gang]) -> list[str]:
    named = {each.annotations.get(keys.QUEUE_ANNOTATION, "") for gang in together for each in gang.sources}
    return sorted(named - {"", keys.DEFAULT_QUEUE})


def minimums_of(together: Sequence[Gang], started: bool) -> Json:
    """The fields of the PodGroup's spec that follow edits for as long as it exists."""
    present = [gang for gang in together if gang.pods or not started]
    resources: Resources = {}
    for gang in present:
        add(resources, gang.resources)
    roles = {object_name(gang.name): gang.minimum for gang in present}
    return {
        "minMember": sum(roles.values()),
        "minTaskMember": roles if len(together) > 1 else {},
        "minResources": format_resources(resources),
    }
