"""Telling a node that stays hot from one with a short peak."""

from dataclasses import dataclass

from pumice.api.times import parse_duration
from pumice.controllers.descheduler.plugins.shared.arguments import Positive
from pumice.controllers.migration.settings import Count, Section


class AnomalyCondition(Section, frozen=True):
    timeout: str = "1m"
    consecutive_abnormalities: Positive = 5
    consecutive_normalities: Count = 3

    def __post_init__(self) -> None:
        if parse_duration(self.timeout) <= 0:
            raise ValueError("timeout must be above zero")


@dataclass(slots=True)
class Streak:
    last_hot: float
    hot: int = 0
    cool: int = 0
    anomalous_until: float | None = None


class Anomalies:
    def __init__(self, condition: AnomalyCondition, memory: float) -> None:
        self._condition = condition
        self._memory = memory
        self._streaks: dict[str, Streak] = {}

    def confirm(self, hot: set[str], now: float) -> set[str]:
        """Note which nodes are hot in this round, and give those that have been so for long enough."""
        condition = self._condition
        if condition.consecutive_abnormalities == 1:
            return hot
        for name, streak in list(self._streaks.items()):
            streak.cool = 0 if name in hot else streak.cool + 1
            if streak.anomalous_until is None:
                over = streak.cool > 0
            else:
                over = now > streak.anomalous_until or streak.cool > condition.consecutive_normalities
            if over or now - streak.last_hot > self._memory:
                del self._streaks[name]
        for name in hot:
            streak = self._streaks.setdefault(name, Streak(now))
            streak.hot, streak.last_hot = streak.hot + 1, now
            if streak.anomalous_until is None and streak.hot > condition.consecutive_abnormalities:
                streak.anomalous_until = now + parse_duration(condition.timeout)
        return {name for name in hot if self._streaks[name].anomalous_until is not None}
