"""Searches for the smallest changes with which the subject starts. Each one reported has been run."""

from collections.abc import Iterable

from pumice.api.meta import Object, Struct
from pumice.diagnosis import candidates
from pumice.diagnosis.candidates import Ladder
from pumice.diagnosis.changes import Changes, RaiseQuota, in_words
from pumice.diagnosis.subject import gang_of, has_started, starts
from pumice.diagnosis.whatif import Snapshot, Trial
from pumice.scheduler.reasons import Reason

MOST_TRIALS = 40


class Remedy(Struct, frozen=True):
    summary: str
    changes: Changes
    """All of them are needed together."""


class Search:
    def __init__(self, subject: Object, snapshot: Snapshot, most_trials: int = MOST_TRIALS) -> None:
        self.trials = 0
        self.cut_short = False
        """The trials ran out, so a remedy may be missing, or larger than it has to be."""
        self._subject = subject
        self._snapshot = snapshot
        self._most_trials = most_trials
        self._known: dict[str, bool] = {}

    def remedies(self, trial: Trial, queue: str) -> list[Remedy]:
        """`trial` is the cluster as it is."""
        gang = gang_of(self._subject, trial)
        first = () if gang and gang.whole else candidates.queue_changes(queue, trial)
        if first:
            trial = self._run(first)
        found = [first] if first and starts(self._subject, trial) else self._beyond(first, trial)
        return [Remedy(in_words(changes), changes) for changes in map(self._pruned, found) if changes]

    def _pruned(self, changes: Changes) -> Changes:
        """Not every configuration holds a queue to its ancestors' capabilities."""
        for needless in [change for change in changes if isinstance(change, RaiseQuota)][1:]:
            if self._works(rest := tuple(change for change in changes if change is not needless)):
                changes = rest
        return changes

    def _beyond(self, first: Changes, trial: Trial) -> list[Changes]:
        if not (gang := gang_of(self._subject, trial)):
            return []
        blocker = trial.scheduler.waitlist.blockers.get(gang)
        fewer = None if has_started(gang) else candidates.fewer_workers(gang, trial)
        if blocker and blocker.reason is Reason.TOO_FEW:
            return [self._least(first, fewer)]
        if not blocker or blocker.reason not in (Reason.UNSCHEDULABLE, Reason.QUOTA):
            return []
        quota = candidates.more_quota(gang, self._subject, trial)
        uncordoning = candidates.uncordoning(gang, trial)
        nodes = candidates.more_nodes(gang, trial)
        found = [self._least(first, fewer), by_quota := self._least(first, quota)]
        if not by_quota:
            found += [self._room(first, [uncordoning], quota), self._room(first, nodes, quota)]
        return found

    def _room(self, first: Changes, ladders: Iterable[Ladder | None], quota: Ladder | None) -> Changes:
        """By the first ladder that helps: alone if it can, or else with more quota."""
        for ladder in filter(None, ladders):
            if alone := self._least(first, ladder):
                return alone
            if quota and (ample := self._least((*first, *quota.rung(quota.top)), ladder)):
                return self._least((*first, ample[-1]), quota) or ample
        return ()

    def _least(self, given: Changes, ladder: Ladder | None) -> Changes:
        """A rung that works while the one below does not: strides out from the guess, then halves."""
        if not ladder:
            return ()

        def works(n: int) -> bool:
            return self._works((*given, *ladder.rung(n)))

        probe = min(max(ladder.guess, 1), ladder.top)
        if downwards := works(probe):
            fails, holds = 0, probe
        elif works(ladder.top):
            fails, holds = probe, ladder.top
        else:
            return ()
        stride = 1
        while holds - fails > 1:
            middle = (fails + holds) // 2
            probe = max(holds - stride, middle) if downwards else min(fails + stride, middle)
            fails, holds = (fails, probe) if works(probe) else (probe, holds)
            stride *= 4
        return (*given, *ladder.rung(holds))

    def _works(self, changes: Changes) -> bool:
        if (key := repr(sorted(map(repr, changes)))) not in self._known:
            if self.trials >= self._most_trials:
                self.cut_short = True
                return False
            self._known[key] = starts(self._subject, self._run(changes))
        return self._known[key]

    def _run(self, changes: Changes) -> Trial:
        self.trials += 1
        return self._snapshot.run(edit for change in changes for edit in change.edits(self._snapshot))
