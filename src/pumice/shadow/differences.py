"""Turns the findings of rounds into differences: those that have held for the whole grace period."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from pumice.api.meta import Json, Key
from pumice.api.times import format_time
from pumice.core import Options
from pumice.shadow.comparison import Finding, Round, Verdict, compare
from pumice.shadow.history import History, Moment
from pumice.shadow.trials import Trials, watched_kinds

log = logging.getLogger(__name__)

VERSION = 1
MOST_LISTED = 1_000


@dataclass(frozen=True, slots=True)
class Difference:
    finding: Finding
    since: float
    reported: bool


class Shadow:
    """Reads no clock. Feed `history`, and for each round call `begin`, what that returns, and `end`."""

    def __init__(self, options: Options, grace: float, now: float) -> None:
        self.options = options
        self.kinds = watched_kinds(options)
        self.history = History(self.kinds, options.scheduler_names)
        self.totals = dict.fromkeys((*map(str, Verdict), "agreed"), 0)
        self.compared_at = 0.0
        self._problem = "It has not compared yet."
        self._grace = grace
        self._since = now
        self._trials = Trials()
        self._starts: dict[Key, Moment] = {}
        self._held: dict[tuple[Verdict, str], Difference] = {}

    @property
    def differences(self) -> list[Difference]:
        """The oldest first."""
        return [difference for difference in self._held.values() if difference.reported]

    def begin(self, now: float) -> Callable[[], Round]:
        """What it returns does the work, and may run on another thread while the history goes on."""
        starts, self._starts = {**self._starts, **self.history.take_starts()}, {}
        self.history.forget_before(min((moment.time for moment in starts.values()), default=now))
        refused = [
            held.finding.gang for (kind, _), held in self._held.items() if kind is Verdict.WOULD_NOT_START
        ]
        return partial(compare, self.history.view(now), starts, refused, self.options, self._trials)

    def end(self, result: Round, now: float) -> None:
        """`now` is the time that the round began."""
        self._starts, self.compared_at = result.undecided, now
        self._problem = ""
        found = {(finding.kind, finding.uid): finding for finding in result.findings}
        overruled = {d.finding.gang for d in self.differences if d.finding.kind is Verdict.WOULD_NOT_START}
        self.totals["agreed"] += len(set(result.agreed) - overruled)
        for key, old in self._held.items():
            if key not in found and old.reported:
                _log("No longer a difference", old.finding)
        held = {key: old for key, old in self._held.items() if key in found}
        for key, finding in found.items():
            old = held.get(key) or Difference(finding, now, False)
            since = min(old.since, now)
            held[key] = Difference(finding, since, old.reported or now - since >= self._grace)
            if held[key].reported and not old.reported:
                self.totals[finding.kind] += 1
                _log(finding.kind.replace("_", " ").capitalize(), finding, detail=finding.detail)
        self._held = held

    def interrupt(self, cause: str) -> None:
        """A round was missed, so nothing is known to have held meanwhile. What was reported stays."""
        self._problem = f"It cannot compare: {cause}"
        self._held = {
            key: held if held.reported else replace(held, since=math.inf) for key, held in self._held.items()
        }

    def counts(self) -> Counter[tuple[str, str]]:
        """Of the differences that hold now, by kind and queue."""
        return Counter((str(each.finding.kind), each.finding.queue) for each in self.differences)

    def report(self) -> Json:
        rows = [
            {
                "kind": str(each.finding.kind),
                "namespace": each.finding.namespace,
                "name": each.finding.name,
                "queue": each.finding.queue,
                "since": format_time(each.since),
                "detail": each.finding.detail,
            }
            for each in self.differences[:MOST_LISTED]
        ]
        return {
            "version": VERSION,
            "since": format_time(self._since),
            "problem": self._problem,
            "totals": dict(self.totals),
            "count": len(self.differences),
            "differences": rows,
        }


def _log(message: str, finding: Finding, **more: str) -> None:
    who = {"namespace": finding.namespace, "name": finding.name, "queue": finding.queue}
    log.info(message, extra={"fields": {"difference": str(finding.kind), **who, **more}})
