"""`jobEnqueueable` and `jobEnqueued`. A gang is set aside while the extender is asked for its vote."""

import logging
from collections.abc import Callable

from pumice.api.volcano.scheduling import PodGroup
from pumice.runtime.errands import Errand, Until
from pumice.scheduler.plugins.extender.arguments import Verb
from pumice.scheduler.plugins.extender.caller import Caller, Failed
from pumice.scheduler.plugins.extender.payloads import Payloads
from pumice.scheduler.plugins.extender.replies import Reply, VoteReply
from pumice.scheduler.plugins.extender.sessions import Sessions
from pumice.scheduler.protocols import Vote
from pumice.scheduler.reasons import Blocker, Never, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.waiting.quarantine import failed_with

log = logging.getLogger(__name__)


class Admission:
    def __init__(
        self,
        state: State,
        caller: Caller,
        payloads: Payloads,
        sessions: Sessions,
        refuse: Callable[[Gang, str], Blocker],
    ) -> None:
        self._state = state
        self._caller = caller
        self._payloads = payloads
        self._sessions = sessions
        self._refuse = refuse
        self._asked: dict[Gang, tuple[PodGroup, Vote | str] | None] = {}
        self._answers: dict[Gang, tuple[PodGroup, Vote | str | Blocker]] = {}

    def vote(self, gang: Gang) -> Vote | Blocker:
        if not gang.group or not self._caller.has(Verb.ENQUEUEABLE):
            return Vote.ABSTAIN
        about, answer = self._answers.get(gang, (None, ""))
        if about and (about.uid, about.spec) == (gang.group.uid, gang.group.spec):
            if isinstance(answer, str):
                answer = self._refuse(gang, f"Not admitted. {answer}")
                self._answers[gang] = about, answer  # One cycle may ask twice.
            return answer
        if gang not in self._asked:
            self._asked[gang] = None
            self._state.errands.start(self._ask(gang, gang.group))
        self._state.asking[gang] = None
        return Blocker(Reason.EXTENDER, f"Not admitted. {self._caller.name} has yet to vote.", Never())

    def announce(self, gang: Gang, group: PodGroup) -> Errand[None]:
        since = self._state.errands.now
        with (yield from self._sessions.join()):
            yield from self._caller.ask(
                Verb.ENQUEUED, lambda: {"job": self._payloads.job(gang, gang.group or group)}, Reply, since
            )

    def _ask(self, gang: Gang, group: PodGroup) -> Errand[None]:
        caller, since = self._caller, self._state.errands.now
        try:
            with (yield from self._sessions.join()) as failed:
                reply = failed or (
                    yield from caller.ask(
                        Verb.ENQUEUEABLE, lambda: {"job": self._payloads.job(gang, group)}, VoteReply, since
                    )
                )
        except Exception as error:
            # Every gang that was asked about later waits for this answer.
            log.exception("Could not ask the extender about %s", gang.key)
            reply = Failed(failed_with(error).message)
        answer: Vote | str
        if isinstance(reply, Failed):
            answer = Vote.ABSTAIN if caller.ignorable else reply.message
        elif reply.status < 0:
            answer = f"{caller.name} voted against it ({Verb.ENQUEUEABLE})."
        else:
            answer = Vote.PERMIT if reply.status else Vote.ABSTAIN
        self._asked[gang] = group, answer
        # In the order of asking, or a quick reply would let a gang jump its queue.
        given = []
        while self._asked and (ready := self._asked[first := next(iter(self._asked))]):
            del self._asked[first]
            self._answers[first] = ready
            given.append(first)
            self._state.asking.pop(first, None)
            if self._state.gangs.get(first.key) is first:
                self._state.woken[first] = None
        # They are for the cycle of this step alone.
        yield Until(lambda: False, 0)
        for each in given:
            self._answers.pop(each, None)
