"""Keeps one Volcano PodGroup for a gang, or for gangs that bind together, and enrols the pods in it.

The scheduler leaves a pod alone until it is enrolled, and a pod is enrolled only in a PodGroup whose
minimums are up to date. So no order of arrival binds part of a gang.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pumice.api import keys
from pumice.api.effects import Create, Delete, Effect, Failure, Patch, Record, Together
from pumice.api.koordinator.coscheduling import (
    FOREIGN_GROUPS,
    GROUP_PREFIX,
    gang_name,
    group_name,
    ignored_settings,
    object_name,
)
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Key, Kind, key_of
from pumice.api.patches import as_json, merge_patch
from pumice.api.volcano.scheduling import PodGroup
from pumice.controllers.children import BATCH, inherited_annotations, inherited_labels, refused_create
from pumice.controllers.coscheduling.gangs import (
    Gang,
    Gangs,
    gang_key,
    is_live,
    minimums_of,
    obstacle,
    queues_of,
)
from pumice.controllers.podgroup import inherited_spec
from pumice.runtime.store import Change, Store

_PROBLEM = "The pod's gang cannot start: "


@dataclass(frozen=True, slots=True)
class _Plan:
    gang: Gang
    together: list[Gang]
    key: Key
    """Of their PodGroup, which is named after the first of them."""
    started: bool
    problem: str | None


class CoschedulingController:
    """Its keys are those of gangs. Any of the gangs that share a PodGroup may write it."""

    name = "podgroup-controller/coscheduling"
    kinds: tuple[Kind, ...] = (Pod, PodGroup, *FOREIGN_GROUPS.values())

    def __init__(self, store: Store, scheduler_names: Collection[str]) -> None:
        self._store = store
        self._gangs = Gangs(store, scheduler_names)
        self._enrolled = store.index(Pod, _enrolled_in)
        self._lists: dict[Key, set[Key]] = {}
        self._listed_by: dict[Key, set[Key]] = {}

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        found, old, new = change.latest, change.old, change.new
        concerned: list[Key | None]
        if change.kind is Pod:
            if not (gang_name(found) or _enrolled_in(found) or (old and gang_name(old))):
                return
            for pod in filter(None, (old, new)):
                self._gangs.forget(self._gangs.key_of(pod))
            if old and new and _facts(old) == _facts(new):
                return
            concerned = [of(pod) for pod in (old, new) if pod for of in (self._gangs.key_of, _enrolled_in)]
        elif change.kind is PodGroup:
            concerned = [found.key] if found.name.startswith(GROUP_PREFIX) else []
        else:
            concerned = [gang_key(found.namespace, found.name)]
            self._gangs.forget(concerned[0])
        for key in filter(None, concerned):
            yield key
            yield from sorted({*self._lists.get(key, ()), *self._listed_by.get(key, ())})

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        plan = self._plan(key)
        self._follow(key, plan)
        if (group := self._store[PodGroup].get(key)) and self._unused(group):
            return [Delete(group)]
        if not plan:
            return []
        if plan.problem:
            return self._hold(plan, plan.problem)
        group = self._store[PodGroup].get(plan.key)
        if (group and group.terminating) or (PodGroup, plan.key) in self._store.unreadable:
            return []
        if leftovers := self._end_earlier_run(plan, group):
            return leftovers
        if not group:
            # The scheduler believes that a gang was whole only if it finds members on nodes.
            if adopted := self._enrol(plan, only_bound=True):
                return adopted
            refusal = refused_create(failure)
            create = _create(plan, running=self._holds_nodes(plan.key))
            return [*(self._hold(plan, refusal) if refusal else ()), create]
        have = as_json(group.spec)
        wanted = minimums_of(plan.together, plan.started) if plan.started else _spec(plan)
        wanted = {name: value for name, value in wanted.items() if value or name in have}
        if patch := merge_patch({name: have[name] for name in wanted if name in have}, wanted):
            return [Patch(group, {"spec": patch}, guarded=True)]
        return self._enrol(plan)

    def _plan(self, key: Key) -> _Plan | None:
        pod = next(filter(is_live, self._gangs.pods[key].values()), None)
        if not (pod and (name := gang_name(pod))):
            return None
        gang = self._gangs.read(pod.namespace, name)
        names = sorted(gang.together)
        together = [gang if each == name else self._gangs.read(pod.namespace, each) for each in names]
        shared = gang_key(pod.namespace, names[0])
        group = self._store[PodGroup].get(shared)
        running = {gang_name(each) or "" for each in self._on_nodes(shared)}
        if running and running.isdisjoint(names):
            # They started with an earlier gang of that name, and would count towards these minimums.
            problem = f'PodGroup "{group_name(names[0])}" is in use until gang {min(running)[:80]!r} ends'
            return _Plan(gang, together, shared, False, problem)
        started = bool(running and group and group.condition("Scheduled"))
        return _Plan(gang, together, shared, started, obstacle(gang, together, started))

    def _follow(self, key: Key, plan: _Plan | None) -> None:
        """Have the gang and those that it lists woken by each other's changes."""
        for other in self._lists.pop(key, ()):
            self._listed_by[other].remove(key)
            if not self._listed_by[other]:
                del self._listed_by[other]
        if plan and len(plan.together) > 1:
            self._lists[key] = {gang_key(plan.gang.pods[0].namespace, name) for name in plan.gang.together}
            for other in self._lists[key]:
                self._listed_by.setdefault(other, set()).add(key)

    def _on_nodes(self, key: Key | None) -> Iterator[Pod]:
        return (pod for pod in self._enrolled[key].values() if pod.spec.node_name and is_live(pod))

    def _holds_nodes(self, key: Key | None) -> bool:
        return any(self._on_nodes(key))

    def _unused(self, group: PodGroup) -> bool:
        """It would keep its admission, and with it a part of the queue."""
        if group.terminating or any(not pod.finished for pod in self._enrolled[group.key].values()):
            return False
        plans = map(self._plan, (group.key, *self._listed_by.get(group.key, ())))
        return not any(plan and plan.key == group.key and not plan.problem for plan in plans)

    def _end_earlier_run(self, plan: _Plan, group: PodGroup | None) -> list[Effect]:
        """Its pods that succeeded would count towards the minimum of a new gang with the same name."""
        members = self._enrolled[plan.key].values()
        if self._holds_nodes(plan.key) or (group and any(map(is_live, members))):
            return []
        owners = _owners(plan)
        earlier = [pod for pod in members if pod.finished and _owner(pod) not in owners]
        effects = _together(_annotate(pod, {keys.GROUP_NAME: None}) for pod in earlier)
        if group and (earlier or (not members and group.condition("Scheduled"))):
            return [Delete(group), *effects]
        return effects

    def _hold(self, plan: _Plan, problem: str) -> list[Effect]:
        """Say why, and take the pods out of their PodGroup, unless some of it is bound and needs them."""
        message = f"{_PROBLEM}{problem.removesuffix('.')}."
        waiting = [pod for pod in plan.gang.pods if not pod.spec.node_name]
        in_use = {key for key in set(map(_enrolled_in, waiting)) if self._holds_nodes(key)}
        wanted: Json = {keys.GROUP_NAME: None, keys.PROBLEM: message}
        due = (pod for pod in waiting if _enrolled_in(pod) not in in_use and _lacks(pod, wanted))
        pods = list(islice(due, BATCH))
        return [
            *_together(_annotate(pod, wanted) for pod in pods),
            *(Record(pod, "Invalid", message, warning=True) for pod in pods),
        ]

    def _enrol(self, plan: _Plan, *, only_bound: bool = False) -> list[Effect]:
        namespace, _, name = plan.key.partition("/")
        membership: Json = {keys.GROUP_NAME: name}
        if len(plan.together) > 1:
            membership[keys.TASK_SPEC] = object_name(plan.gang.name)

        def wanted(pod: Pod) -> Json:
            solved = pod.annotations.get(keys.PROBLEM, "").startswith(_PROBLEM)
            return membership | {keys.PROBLEM: None} if solved else membership

        # Members that succeeded under another scheduler count as they did there.
        owners = _owners(plan)
        named = self._gangs.pods[gang_key(namespace, plan.gang.name)].values()
        done = [pod for pod in named if pod.finished and _owner(pod) in owners]
        movable = (
            pod
            for pod in (*done, *plan.gang.pods)
            if (_enrolled_in(pod) in (None, plan.key) if pod.spec.node_name else not only_bound)
        )
        pods = list(islice((pod for pod in movable if _lacks(pod, wanted(pod))), BATCH))
        groups = [source for source in plan.gang.sources if not isinstance(source, Pod)]
        warnings = (
            Record(pod, "Invalid", f"Ignored: {why}", warning=True)
            for pod in pods
            for source in (*groups, pod)
            for _, why in ignored_settings(source.annotations)
        )
        return [*_together(_annotate(pod, wanted(pod)) for pod in pods), *warnings]


def _enrolled_in(pod: Pod) -> Key | None:
    name = pod.metadata.annotations.get(keys.GROUP_NAME, "")
    return key_of(pod.namespace, name) if name.startswith(GROUP_PREFIX) else None


def _facts(pod: Pod) -> tuple[object, ...]:
    """Most changes to a pod alter none of these, and a reconcile reads the whole gang."""
    return pod.labels, pod.annotations, pod.spec.node_name, pod.finished, pod.terminating


def _owner(pod: Pod) -> str:
    return (pod.controller or pod).uid


def _owners(plan: _Plan) -> set[str]:
    return {_owner(pod) for gang in plan.together for pod in gang.pods}


def _lacks(pod: Pod, annotations: Json) -> bool:
    return any(pod.annotations.get(key) != value for key, value in annotations.items())


def _annotate(pod: Pod, annotations: Json) -> Patch:
    # Guarded, so that a group which the user has named meanwhile stays.
    return Patch(pod, {"metadata": {"annotations": annotations}}, guarded=True)


def _together(patches: Iterable[Patch]) -> list[Effect]:
    return [Together(batch)] if (batch := list(islice(patches, BATCH))) else []


def _foremost(together: Sequence[Gang]) -> Pod:
    return max((pod for gang in together for pod in gang.pods), key=lambda pod: pod.spec.priority or 0)


def _spec(plan: _Plan) -> Json:
    spec = minimums_of(plan.together, plan.started) | inherited_spec(_foremost(plan.together))
    return spec | {"queue": queues[0]} if (queues := queues_of(plan.together)) else spec


def _create(plan: _Plan, running: bool) -> Create:
    """A gang that another scheduler started may have shrunk since, and must not pass for half bound."""
    pod = _foremost(plan.together)
    metadata = {
        "name": plan.key.partition("/")[2],
        "namespace": pod.namespace,
        "labels": inherited_labels(pod),
        "annotations": inherited_annotations(pod),
    }
    spec = {"queue": keys.DEFAULT_QUEUE} | {name: value for name, value in _spec(plan).items() if value}
    status = {"status": {"phase": "Running"}} if running else {}
    return Create(PodGroup, {"metadata": metadata, "spec": spec, **status})
