"""What the controllers that create PodGroups and pods have in common."""

from pumice.api import keys
from pumice.api.effects import Create, Failure
from pumice.api.meta import Object

BATCH = 128
"""The most pods that one chain writes, so that a huge gang neither fills memory nor holds up small ones."""

_LABELS = (keys.PREEMPTABLE, keys.COOLDOWN_TIME)


def inherited_labels(source: Object) -> dict[str, str]:
    return {key: source.labels[key] for key in _LABELS if key in source.labels}


def inherited_annotations(source: Object) -> dict[str, str]:
    have = source.annotations
    budget = keys.JDB_MIN_AVAILABLE if keys.JDB_MIN_AVAILABLE in have else keys.JDB_MAX_UNAVAILABLE
    return {key: have[key] for key in (*_LABELS, keys.REVOCABLE_ZONE, budget) if key in have}


def refused_create(failure: Failure | None) -> str | None:
    """What to tell the user, if the API server answered a create with an error."""
    if not (failure and failure.status and isinstance(failure.request, Create)):
        return None
    kind, name = failure.request.kind.api.kind, failure.request.body["metadata"]["name"]
    return f"Cannot create {kind} {name}: {failure.message}"
