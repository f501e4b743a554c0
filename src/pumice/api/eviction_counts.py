"""How often pods were evicted: an annotation on their Job, or else on their PodGroup."""

import re
from base64 import urlsafe_b64encode
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Literal, NamedTuple

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.indexes import MOST_PODS, NONE, Indexes, decode_record, encode_record
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Object, Struct
from pumice.api.volcano.batch import Job, Scope, pod_name
from pumice.api.volcano.cooldown import eviction_limit, template_settings

_ROLE = "role/"
_NUMBERED = re.compile(r"([^/]+)-(0|[1-9][0-9]{0,4})")
_WIDTH = 4
_NO_POD = "." * _WIDTH


class Count(Struct, frozen=True, array_like=True):
    evictions: int = 0
    last: tuple[str, ...] = ()
    """Digests of the UIDs that the count includes, so that trying an eviction again does not count twice."""


_NEVER = Count()


class _Series(Struct, frozen=True, array_like=True):
    """Pods named PREFIX-INDEX, at six bytes each: all of an object's annotations must fit in 256 KiB."""

    indexes: Indexes
    evictions: list[int]
    digests: str


class _Counts(Struct, frozen=True):
    version: Literal[1]
    numbered: dict[str, _Series] = {}
    others: dict[str, Count] = {}


class Loss(NamedTuple):
    """The pods with a limit that go down together, and their limits."""

    present: Sequence[tuple[Pod, int]]
    absent: Mapping[str, int]
    """By name. They count too, or pods could escape in turn."""
    witness: Pod
    """Goes down with them, and lends its UID to those that have none."""

    @property
    def limited(self) -> bool:
        return bool(self.present or self.absent)


class Tally(Struct, frozen=True, omit_defaults=False):
    """Pods with the same count and limit, for people."""

    pods: str
    evictions: int
    limit: int | None
    protected: bool


def count_key(pod: Pod) -> str:
    """A pod's name if its replacement gets the same one. Generated names share a count for each role."""
    if not pod.metadata.generate_name or (pod.controller and pod.controller.kind == "StatefulSet"):
        return pod.name
    return _ROLE + (pod.annotations.get(keys.TASK_SPEC) or pod.labels.get(keys.TASK_SPEC, ""))


def digest(pod: Pod) -> str:
    """A pod with a count of its own need only be told from its predecessor, so less will do."""
    whole = urlsafe_b64encode(blake2b(pod.uid.encode(), digest_size=6).digest()).decode()
    return whole if count_key(pod).startswith(_ROLE) else whole[:_WIDTH]


def read_counts(holder: Object) -> Mapping[str, Count]:
    """Raises ValueError."""
    text = holder.annotations.get(keys.EVICTION_COUNTS)
    return _decode(text) if text else {}


@lru_cache(maxsize=16)
def _decode(text: str) -> Mapping[str, Count]:
    stored = decode_record(text, _Counts)
    counts = dict(stored.others)
    for prefix, series in stored.numbered.items():
        digests = re.findall(f".{{{_WIDTH}}}", series.digests)
        for index, evictions, last in zip(series.indexes, series.evictions, digests, strict=True):
            counts[f"{prefix}-{index}"] = Count(evictions, () if last == _NO_POD else (last,))
    return counts


def write_counts(holder: Object, counts: Mapping[str, Count]) -> Patch:
    families: dict[str, dict[int, Count]] = defaultdict(dict)
    others = {}
    for key, count in counts.items():
        if match := _NUMBERED.fullmatch(key):
            families[match[1]][int(match[2])] = count
        else:
            others[key] = count
    numbered = {}
    for prefix, family in families.items():
        ordered = [family[index] for index in sorted(family)]
        digests = "".join(count.last[0] if count.last else _NO_POD for count in ordered)
        numbered[prefix] = _Series(_indexes(family), [count.evictions for count in ordered], digests)
    text = encode_record(_Counts(1, numbered, others))
    return Patch(holder, {"metadata": {"annotations": {keys.EVICTION_COUNTS: text}}}, guarded=True)


def evictions_of(counts: Mapping[str, Count], key: str) -> int:
    return counts.get(key, _NEVER).evictions


def counted(counts: Mapping[str, Count], pod: Pod) -> bool:
    """Whether its count includes this very pod already."""
    return digest(pod) in counts.get(count_key(pod), _NEVER).last


def uncounted(counts: Mapping[str, Count], loss: Loss) -> dict[str, int]:
    """The counts to raise, with their limits. One that includes this very pod is raised already."""
    if loss.present:
        fresh = {count_key(pod): limit for pod, limit in loss.present if not counted(counts, pod)}
        return {**fresh, **loss.absent} if fresh else {}
    lent = digest(loss.witness)[:_WIDTH]
    return {name: limit for name, limit in loss.absent.items() if lent not in counts.get(name, _NEVER).last}


def raise_counts(
    counts: Mapping[str, Count], losses: Sequence[Loss], peers: Iterable[Pod]
) -> dict[str, Count]:
    """Raise each due count by one, however many victims share it.

    An earlier eviction of `peers` under the same count may still be under way, and must not count again.
    """
    digests: dict[str, set[str]] = defaultdict(set)
    victims = (pod for loss in losses for pod, _ in loss.present)
    for pod in (*victims, *(peer for peer in peers if counted(counts, peer))):
        digests[count_key(pod)].add(digest(pod))
    for loss in losses:
        digests |= {name: {digest(loss.witness)[:_WIDTH]} for name in loss.absent}
    due = (key for loss in losses for key in uncounted(counts, loss))
    raised = {key: Count(evictions_of(counts, key) + 1, tuple(sorted(digests[key]))) for key in due}
    return {**counts, **raised}


def planned_pods(job: Job, group: Object | None = None) -> Iterator[tuple[str, int, str, int | None]]:
    """The task, index, name and limit of each pod that the Job asks for, whether it exists or not."""
    for position, (task, template) in enumerate(template_settings(job)):
        name, limit = task.get("name") or f"default{position}", eviction_limit(template, job, group)
        for index in range(min(task.get("replicas") or 0, MOST_PODS)):
            yield name, index, pod_name(job.name, name, index), limit


def absent_limits(
    job: Job, group: Object | None, scopes: Mapping[str, Scope], present: Container[str]
) -> dict[str, int]:
    """Of the Job's other pods that its policies may take down. `scopes` has those of the victims' tasks."""
    if (widest := max(scopes.values())) <= Scope.PARTITION:
        return {}
    return {
        name: limit
        for task, _, name, limit in planned_pods(job, group)
        if limit and name not in present and (widest is Scope.JOB or scopes.get(task) is Scope.TASK)
    }


def tallies(holder: Object, pods: Iterable[Pod] = (), group: Object | None = None) -> list[Tally]:
    """Of the pods that have a count or a limit. Raises ValueError."""
    counts = read_counts(holder)
    limits = dict.fromkeys(counts, eviction_limit(holder))
    if isinstance(holder, Job):
        limits = {name: limit for _, _, name, limit in planned_pods(holder, group)}
    limits |= {count_key(pod): eviction_limit(pod, holder, group) for pod in pods}
    alike: dict[tuple[str, bool, int, int | None], list[int]] = defaultdict(list)
    for key, limit in limits.items():
        if (evictions := evictions_of(counts, key)) or limit:
            match = _NUMBERED.fullmatch(key)
            alike[match[1] if match else key, bool(match), evictions, limit] += (
                [int(match[2])] if match else []
            )
    return [
        Tally(_spelt(name, indexes), evictions, limit, limit is not None and evictions >= limit)
        for (name, _, evictions, limit), indexes in alike.items()
    ]


def _spelt(name: str, indexes: list[int]) -> str:
    if name.startswith(_ROLE):
        return f"all of role {role}" if (role := name.removeprefix(_ROLE)) else "all"
    if len(indexes) > 1:
        return f"{name}-[{_indexes(indexes)}]"
    return f"{name}-{indexes[0]}" if indexes else name


def _indexes(numbers: Iterable[int]) -> Indexes:
    indexes = NONE
    for number in numbers:
        indexes |= Indexes.of(number)
    return indexes
