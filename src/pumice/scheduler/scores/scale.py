"""Scores are scaled over the feasible nodes alone."""

import numpy as np

from pumice.scheduler.state.nodes import Mask, Scores


def of_highest(raw: Scores, feasible: Mask) -> Scores | None:
    highest = (raw * feasible).max()
    return np.floor(100 * raw / highest) if highest else None


def of_range(raw: Scores, feasible: Mask) -> Scores | None:
    among = raw.take(np.flatnonzero(feasible))
    lowest, highest = among.min(), among.max()
    return np.floor(100 * (raw - lowest) / (highest - lowest)) if highest > lowest else None
