"""InterPodAffinity: the pod's own required terms, and the anti-affinity of pods already on nodes."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from pumice.scheduler.reasons import Refusal, Stage
from pumice.scheduler.state.census import Census
from pumice.scheduler.state.nodes import Mask
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.state.terms import Term

_AFFINITY = "node(s) didn't match pod affinity rules"
_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
_EXISTING = "node(s) didn't satisfy existing pods anti-affinity rules"


def pod_affinity(task: Task, state: State) -> Iterator[Refusal]:
    neighbours = state.neighbours
    own: list[tuple[str, Census]] = []
    if terms := task.shape.terms:
        if terms.affinity:
            yield Refusal(
                _AFFINITY, ~_allowed(task, terms.affinity, state), Stage.POD_AFFINITY, arrivals_help=True
            )
        own = [(key, pods) for selector, key, _ in terms.anti_affinity if (pods := neighbours[selector].pods)]
    if own:
        yield Refusal(_ANTI_AFFINITY, _near_any(own, state), Stage.POD_ANTI_AFFINITY)
    existing = [
        (key, pods) for found in neighbours.matching(task.pod) for key, pods in found.repelled.items() if pods
    ]
    if existing:
        yield Refusal(_EXISTING, _near_any(existing, state), Stage.EXISTING_ANTI_AFFINITY)


def _allowed(task: Task, terms: tuple[Term, ...], state: State) -> Mask:
    neighbours, selector = state.neighbours, terms[0].selector
    if neighbours.founds_series(task):
        masks = [state.nodes.label(term.topology_key).codes > 0 for term in terms]
        masks.append(neighbours.homes.get(selector, state.nodes.present))
    else:
        masks = [_near(term.topology_key, neighbours[selector].pods, state) for term in terms]
    return reduce(np.logical_and, masks)


def _near_any(found: list[tuple[str, Census]], state: State) -> Mask:
    return reduce(np.logical_or, [_near(key, pods, state) for key, pods in found])


def _near(key: str, pods: Census, state: State) -> Mask:
    domains = state.nodes.label(key)
    return (pods.by(domains, state.neighbours.soon) > 0).take(domains.codes)
