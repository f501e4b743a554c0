"""Makes the calls, a bounded number at a time, and turns whatever goes wrong into a sentence."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass

import msgspec

from pumice.api.effects import Call, NoReply, Together
from pumice.api.meta import Json
from pumice.runtime.errands import Errand, Errands, Turns
from pumice.scheduler.plugins.extender.arguments import ExtenderArguments, Verb
from pumice.scheduler.plugins.extender.replies import R, Reply, read_reply

AT_ONCE = 16
_SILENCES = 3
_LONGEST_QUOTE = 300


@dataclass(frozen=True, slots=True)
class Failed:
    message: str


class Caller:
    def __init__(self, arguments: ExtenderArguments, errands: Errands, on: Callable[[Verb], bool]) -> None:
        self.name = f"The extender at {arguments.address}"
        self.ignorable = arguments.ignorable
        self._urls = {verb: url for verb in Verb if (url := arguments.url(verb))}
        self._timeout = arguments.timeout
        self._errands = errands
        self._on = on
        self._turns = Turns(AT_ONCE)
        self._waves = Turns(1)
        """For several calls at once. One that had to wait for a connection would use up its timeout."""
        self._silences: dict[Verb, deque[tuple[float, Failed]]] = defaultdict(lambda: deque(maxlen=_SILENCES))

    def has(self, *verbs: Verb) -> bool:
        return any(verb in self._urls and self._on(verb) for verb in verbs)

    def ask(self, verb: Verb, body: Callable[[], Json], type: type[R], since: float) -> Errand[R | Failed]:
        return (yield from self.ask_each(verb, lambda: [body()], 1, type, since))[0]

    def ask_each(
        self, verb: Verb, bodies: Callable[[], Iterable[Json]], count: int, type: type[R], since: float
    ) -> Errand[list[R | Failed]]:
        """Work that began at `since` and has seen the verb go unanswered again and again waits no more."""
        with (yield from self._waves.take()) if count > 1 else nullcontext(), (yield from self._turns.take()):
            silences = self._silences[verb]
            if len(silences) == _SILENCES and silences[0][0] >= since:
                return [silences[-1][1]] * count
            url, read = self._urls[verb], type is not Reply
            calls = [Call(url, msgspec.json.encode(body), self._timeout, read) for body in bodies()]
            result = yield [Together(calls)]
        replies = [result.replies[call] for call in calls]
        answers = [self._read(verb, reply, type) for reply in replies]
        if all(isinstance(reply, NoReply) and not reply.status for reply in replies):
            assert isinstance(answers[0], Failed)
            silences.append((self._errands.now, answers[0]))
        else:
            silences.clear()
        return answers

    def _read(self, verb: Verb, reply: bytes | NoReply, type: type[R]) -> R | Failed:
        try:
            if isinstance(reply, NoReply):
                raise ValueError(reply.why)
            return read_reply(reply, type)
        except ValueError as error:
            return Failed(f"{self.name} failed on {verb}: {quoted(str(error))}.")


def quoted(words: str) -> str:
    """The extender's words, fit to stand in a condition."""
    line = " ".join(words[: 2 * _LONGEST_QUOTE].split()).rstrip(".")
    return line if len(line) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE]}…"
