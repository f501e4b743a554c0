"""Gives a PodGroup to pods that come without one: one for each controlling owner, or for each plain pod."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from pumice.api import keys
from pumice.api.effects import ConfirmGone, Create, Delete, Effect, Failure, Patch, Record, Together
from pumice.api.koordinator.coscheduling import gang_name
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.quotas import quota_usage
from pumice.api.kubernetes.workloads import WORKLOAD_KINDS, WORKLOADS, Workload
from pumice.api.meta import Json, Key, Kind, Object, key_of
from pumice.api.patches import as_json
from pumice.api.quantity import format_resources
from pumice.api.volcano.scheduling import MADE_GROUP_PREFIX, PodGroup
from pumice.controllers.children import BATCH, inherited_annotations, inherited_labels, refused_create
from pumice.runtime.problems import report_problem
from pumice.runtime.store import Change, Store


class PodGroupController:
    """Its keys are those of the PodGroups that it makes."""

    name = "podgroup-controller"
    kinds: tuple[Kind, ...] = (Pod, PodGroup, *WORKLOADS)

    def __init__(self, store: Store, scheduler_names: Collection[str], inherit: bool) -> None:
        self._store = store
        self._scheduler_names = scheduler_names
        self._inherit = inherit
        self._members = store.index(Pod, self._group_of)
        self._newcomers = store.index(Pod, self._group_to_join)

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        found = change.latest
        if change.kind is Pod:
            if key := self._group_of(found):
                yield key
        elif change.kind is not PodGroup:
            yield key_of(found.namespace, MADE_GROUP_PREFIX + found.uid)
        elif found.name.startswith(MADE_GROUP_PREFIX):
            yield found.key

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        if group := self._store[PodGroup].get(key):
            if group.terminating:
                return []
            return [Delete(group)] if _retired(self._workload(group)) else self._enrol(key)
        pod = next(iter((self._newcomers[key] or self._members[key]).values()), None)
        if not pod or (PodGroup, key) in self._store.unreadable:
            return []
        owner = self._workload(pod)
        if _retired(owner):
            return []
        effects: list[Effect] = []
        if not owner and (unseen := _stand_in_for_workload(pod)):
            if not self._newcomers[key]:
                return []  # The garbage collector is taking the workload apart.
            # The owner knows the gang's size, and its watch may only be lagging.
            effects.append(ConfirmGone(unseen))
        if refusal := refused_create(failure):
            effects += report_problem(pod, refusal)
        return [*effects, *_create_group(pod, owner if self._inherit else None)]

    def _enrol(self, key: Key) -> list[Effect]:
        # Guarded, so that a group which the user has named meanwhile stays.
        patches = [
            Patch(pod, {"metadata": {"annotations": _membership(pod)}}, guarded=True)
            for pod in islice(self._newcomers[key].values(), BATCH)
        ]
        return [Together(patches)] if patches else []

    def _group_of(self, pod: Pod) -> Key | None:
        if pod.spec.scheduler_name not in self._scheduler_names or pod.finished or pod.terminating:
            return None
        name, named = _group_name(pod), pod.annotations.get(keys.GROUP_NAME)
        return key_of(pod.namespace, name) if named == name or not (named or gang_name(pod)) else None

    def _group_to_join(self, pod: Pod) -> Key | None:
        return None if pod.annotations.get(keys.GROUP_NAME) else self._group_of(pod)

    def _workload(self, child: Object) -> Workload | None:
        wanted = _stand_in_for_workload(child)
        found = self._store[type(wanted)].get(wanted.key) if wanted else None
        return found if wanted and found and found.uid == wanted.uid else None


def _group_name(pod: Pod) -> str:
    return MADE_GROUP_PREFIX + (pod.controller or pod).uid


def _membership(pod: Pod) -> Json:
    solved = {keys.PROBLEM: None} if keys.PROBLEM in pod.annotations else {}
    return {keys.GROUP_NAME: _group_name(pod), **solved}


def _stand_in_for_workload(child: Object) -> Workload | None:
    if (owner := child.controller) and (kind := WORKLOAD_KINDS.get((owner.api_version, owner.kind))):
        return kind.named(child.namespace, owner.name, owner.uid)
    return None


def _retired(workload: Workload | None) -> bool:
    """A group without pods would keep its admission, and with it a part of the queue."""
    return workload is not None and not workload.wants_pods


def _whole_number(text: str) -> int | None:
    digits = text.strip().removeprefix("+")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None


def inherited_spec(pod: Pod) -> Json:
    """The priority and the network topology that a PodGroup takes from its pod."""
    spec: Json = {}
    if pod.spec.priority_class_name:
        spec["priorityClassName"] = pod.spec.priority_class_name
    if keys.TOPOLOGY_MODE in pod.annotations or keys.TOPOLOGY_HIGHEST_TIER in pod.annotations:
        spec["networkTopology"] = {"mode": pod.annotations.get(keys.TOPOLOGY_MODE, "").lower() or "hard"}
        # Whatever is no number is a tier's name, so a mistyped one makes the pod wait and say so.
        tier = pod.annotations.get(keys.TOPOLOGY_HIGHEST_TIER, "")
        if (number := _whole_number(tier)) is not None:
            spec["networkTopology"]["highestTierAllowed"] = number
        elif name := tier.strip().removeprefix("+"):
            spec["networkTopology"]["highestTierName"] = name[:253]
    return spec


def _create_group(pod: Pod, owner: Workload | None) -> list[Effect]:
    warnings: list[Effect] = []

    size = 1
    if owner and (text := owner.annotations.get(keys.GROUP_MIN_MEMBER)) is not None:
        if given := _whole_number(text):
            size = given
        else:
            message = f"Ignored {keys.GROUP_MIN_MEMBER}: {text[:40]!r} is not a whole number of at least 1"
            warnings.append(Record(owner, "Invalid", message, warning=True))
    spec: Json = {
        "minMember": size,
        "queue": pod.annotations.get(keys.QUEUE_ANNOTATION) or keys.DEFAULT_QUEUE,
    }
    with suppress(ValueError):  # The scheduler reports a request that is out of range, on the pod.
        usage = quota_usage(pod.spec)
        spec["minResources"] = format_resources({name: size * each for name, each in usage.items()})
    spec |= inherited_spec(pod)
    from_owner = owner.annotations.items() if owner else ()
    cap = owner.labels.get(keys.MAX_COOLDOWN_TIMES) if owner else None
    owners = [as_json(each) for each in pod.metadata.owner_references] if pod.controller else [pod.as_owner()]
    metadata = {
        "name": _group_name(pod),
        "namespace": pod.namespace,
        # To block an owner's deletion can take a permission on that owner, which may be of any kind.
        "ownerReferences": [each | {"blockOwnerDeletion": False} for each in owners],
        "labels": inherited_labels(pod) | ({keys.MAX_COOLDOWN_TIMES: cap} if cap else {}),
        "annotations": {key: value for key, value in from_owner if key.startswith("volcano.sh/")}
        | inherited_annotations(pod),
    }
    return [Create(PodGroup, {"metadata": metadata, "spec": spec}), *warnings]
