"""The other spellings of a gang: scheduler-plugins' PodGroups and labels, and Koordinator's annotations."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from hashlib import sha256
from typing import ClassVar

import msgspec

from pumice.api import keys
from pumice.api.kubernetes.names import is_dns_label
from pumice.api.meta import Api, Object, Struct
from pumice.api.quantity import ResourceList
from pumice.api.times import positive_duration

GROUP_PREFIX = "pumice-gang-"
"""Of the Volcano PodGroups that stand for such gangs."""
MOST_GANGS_TOGETHER = 64

_COUNT = re.compile(r"\+?[0-9]{1,9}")


class ForeignGroupSpec(Struct, frozen=True):
    min_member: int = 0
    min_resources: ResourceList = {}


class ForeignGroup(Object, frozen=True):
    spec: ForeignGroupSpec = ForeignGroupSpec()


class XPodGroup(ForeignGroup, frozen=True):
    api: ClassVar[Api] = Api("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", optional=True)


class SigsPodGroup(ForeignGroup, frozen=True):
    api: ClassVar[Api] = Api("scheduling.sigs.k8s.io/v1alpha1", "PodGroup", "podgroups", optional=True)


FOREIGN_GROUPS: dict[str, type[ForeignGroup]] = {
    keys.X_POD_GROUP: XPodGroup,
    keys.SIGS_POD_GROUP: SigsPodGroup,
}
"""By the label with which a pod names one."""


def gang_name(pod: Object) -> str | None:
    """None too for a pod that names a Volcano PodGroup of its own."""
    labels, notes = pod.metadata.labels, pod.metadata.annotations
    if (own := notes.get(keys.GROUP_NAME)) and not own.startswith(GROUP_PREFIX):
        return None
    return (
        labels.get(keys.X_POD_GROUP)
        or labels.get(keys.SIGS_POD_GROUP)
        or labels.get(keys.OLD_GANG_NAME)
        or notes.get(keys.GANG_NAME, "").strip()
        or None
    )


@lru_cache(maxsize=4096)
def object_name(gang: str) -> str:
    """A gang's name may be any text. The dot keeps a digest from meeting a plain name."""
    if is_dns_label(gang):
        return gang
    words = re.findall("[a-z0-9]+", gang[:40].lower())
    return f"{'-'.join(words) or 'x'}.{sha256(gang.encode()).hexdigest()[:12]}"


def group_name(gang: str) -> str:
    return GROUP_PREFIX + object_name(gang)


def min_available(pod: Object) -> int | None:
    """Raises ValueError."""
    for key, given in ((keys.OLD_GANG_MIN_AVAILABLE, pod.labels), (keys.GANG_MIN_AVAILABLE, pod.annotations)):
        if (text := given.get(key)) is not None:
            if not _COUNT.fullmatch(text.strip()):
                raise ValueError(f"{key} is {text[:40]!r}, and must be a whole number")
            return int(text)
    return None


def bound_together(annotations: Mapping[str, str], namespace: str) -> set[str]:
    """The names of the gangs in `groups`. With no namespace, any one will do. Raises ValueError."""
    if not (text := annotations.get(keys.GANG_GROUPS, "").strip()):
        return set()
    try:
        entries = msgspec.json.decode(text, type=list[str] | None) or []
    except msgspec.DecodeError:
        raise ValueError(
            f'{keys.GANG_GROUPS} is {text[:40]!r}, and must be a JSON list such as ["team/ps", "team/worker"]'
        ) from None
    if len(entries) > MOST_GANGS_TOGETHER:
        raise ValueError(f"{keys.GANG_GROUPS} lists more than {MOST_GANGS_TOGETHER} gangs")
    names = set()
    for entry in entries:
        home, _, name = entry.strip().partition("/")
        if not (home and name):
            raise ValueError(f"{keys.GANG_GROUPS} lists {entry[:80]!r}, which is not NAMESPACE/NAME")
        if home != (namespace := namespace or home):
            raise ValueError(
                f"{keys.GANG_GROUPS} lists {entry[:80]!r}, and Pumice cannot bind gangs of different "
                "namespaces together"
            )
        names.add(name)
    return names


def ignored_settings(annotations: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each key whose value is wrong or cannot be honoured, and why. The gang is safe to run without it."""
    for key, text in annotations.items():
        word, wanted = text.strip(), ""
        if key == keys.GANG_TOTAL_NUMBER and not _COUNT.fullmatch(word):
            wanted = "a whole number"
        elif key == keys.GANG_WAITING_TIME and not positive_duration(word):
            wanted = "a duration above zero, such as 10m"
        elif key == keys.GANG_MODE and word not in ("", "Strict", "NonStrict"):
            wanted = '"Strict" or "NonStrict"'
        elif key == keys.GANG_MATCH_POLICY and word == "only-waiting":
            yield key, f"{key} is 'only-waiting', but in Pumice members that run count towards the minimum"
        elif key == keys.GANG_MATCH_POLICY and word not in ("", "once-satisfied", "waiting-and-running"):
            wanted = '"once-satisfied" or "waiting-and-running"'
        if wanted:
            yield key, f"{key} is {text[:40]!r}, and must be {wanted}"
