"""Evict the pods that plugins name, by the clock and for no other gang's sake."""

import logging
from typing import Any

from pumice.scheduler.action import Action, Cycle
from pumice.scheduler.eviction.round import Round
from pumice.scheduler.placing.placement import Placement

log = logging.getLogger(__name__)


class Shuffle(Action):
    """Evict the pods that `tdm` and `rescheduling` name, unless something protects them."""

    def __init__(self, arguments: Any) -> None:
        super().__init__(arguments)
        self._lapses: dict[str, float | None] = {}

    def deadlines(self, placement: Placement) -> list[float]:
        rounds = (plugin.next_round() for plugin in placement.tiers.shufflers.values())
        # The end of a cooldown starts no round, but a simulation must not skip or stop before it.
        return [time for time in (*rounds, *self._lapses.values()) if time is not None]

    def run(self, cycle: Cycle) -> None:
        self._lapses = {name: time for name, time in self._lapses.items() if time and time > cycle.now}
        for name, plugin in cycle.placement.tiers.shufflers.items():
            if (due := plugin.next_round()) is None or due > cycle.now:
                continue
            round = Round(cycle.placement, name, cycle.now)
            try:
                with cycle.placement.plan.attempt() as attempt:
                    plugin.name_victims(round)
                    attempt.keep()
            except Exception:
                # No awake gang is to blame, and a restart would only meet the same pods.
                log.exception('Plugin "%s" failed to name victims', name)
                continue
            round.carry_out()
            self._lapses[name] = round.lapse
