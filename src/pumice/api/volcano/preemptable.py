"""`volcano.sh/preemptable`, as an annotation or else a label. Whatever is not true means false."""

from pumice.api import keys
from pumice.api.meta import Object

_TRUE = ("1", "t", "true")


def says_preemptable(source: Object) -> bool | None:
    text = source.annotations.get(keys.PREEMPTABLE, source.labels.get(keys.PREEMPTABLE))
    return None if text is None else text.strip().lower() in _TRUE


def preemptable(pod: Object, group: Object | None) -> bool:
    """The pod's word goes before its PodGroup's."""
    for source in filter(None, (pod, group)):
        if (word := says_preemptable(source)) is not None:
            return word
    return True
