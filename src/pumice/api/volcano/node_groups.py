"""What a Queue says of node groups: where its pods may run, and how much they may use there."""

import msgspec

from pumice.api import keys
from pumice.api.quantity import Quantity, Resources, parse_resources
from pumice.api.volcano.scheduling import Queue, QueueAffinity

_REQUIRED, _PREFERRED, _AVOIDED = 100.0, 50.0, -1.0


def group_scores(affinity: QueueAffinity, in_order: bool) -> dict[str, float]:
    """The groups that the affinity allows, each with its score."""
    wanted, unwanted = affinity.node_group_affinity, affinity.node_group_anti_affinity
    scores = dict.fromkeys(wanted.required, _REQUIRED)
    preferred = list(dict.fromkeys(wanted.preferred))
    for place, group in enumerate(preferred):
        share = 1 - place / len(preferred) if in_order else 1
        scores[group] = scores.get(group, 0) + _PREFERRED * share
    for group in unwanted.required:
        scores.pop(group, None)
    return scores | dict.fromkeys(unwanted.preferred, _AVOIDED)


def group_limits(queue: Queue) -> dict[str, Resources]:
    """By group. Raises ValueError, saying what is wrong with the annotation."""
    text = queue.annotations.get(keys.NODE_GROUP_LIMITS, "").strip() or "{}"
    try:
        written = msgspec.json.decode(text, type=dict[str, dict[str, Quantity]])
        return {group: parse_resources(quantities) for group, quantities in written.items()}
    except ValueError as error:
        raise ValueError(
            f'{keys.NODE_GROUP_LIMITS} must be JSON such as {{"a100": {{"cpu": "64"}}}} ({error})'
        ) from None
