"""The first pod of a self-affine series decides the domain for all, so it may need several tries."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pumice.scheduler.placing.placer import Fit, Placer
from pumice.scheduler.state.gangs import total_request
from pumice.scheduler.state.nodes import Mask
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.state.terms import Selector

MOST_HOMES = 32
"""Each try costs as much as placing the series."""


def affine_to(task: Task) -> Selector | None:
    terms = task.shape.terms
    return terms.affinity[0].selector if terms and terms.affinity else None


def homes(series: Sequence[Task], placer: Placer, fit: Fit) -> Iterator[Mask]:
    """The domains that have room for the whole series, those with the most usable nodes first."""
    terms, nodes, soon = series[0].shape.terms, placer.nodes, fit is Fit.SOON
    assert terms
    domains = max((nodes.label(term.topology_key) for term in terms.affinity), key=lambda d: len(d.code_of))
    size = len(domains.code_of)
    roomy, usable = np.arange(size) > 0, np.zeros(len(nodes), np.bool_)
    samples = {task.shape: task for task in series}
    for shape, count in Counter(task.shape for task in series).items():
        copies = placer.copies_by_node(shape, soon)
        for refusal in placer.filter(samples[shape]):
            if not refusal.arrivals_help:
                copies[refusal.nodes] = 0
        roomy &= np.bincount(domains.codes, copies, size) >= count
        usable |= copies > 0
    for name, amount in total_request(series).items():
        # The margin covers the rounding of sums of bytes.
        roomy &= np.bincount(domains.codes, nodes.room(name, soon) * usable, size) >= amount * (1 - 1e-9)
    codes = np.flatnonzero(roomy)
    breadth = np.bincount(domains.codes, usable, size)[codes]
    for code in codes[np.argsort(-breadth, kind="stable")][:MOST_HOMES]:
        yield domains.codes == code
