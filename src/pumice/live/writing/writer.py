"""Runs chains of effects against the API server, and reports how far each got."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from pumice.api.effects import (
    Bind,
    Call,
    Chain,
    Create,
    Evict,
    Failure,
    Lane,
    Patch,
    ReadAll,
    Record,
    Request,
    Result,
    effects_of,
)
from pumice.kube.client import Client
from pumice.kube.errors import ApiError, EvictionRefused
from pumice.live.writing.calls import Calls
from pumice.live.writing.complaints import Complaints
from pumice.live.writing.events import Events
from pumice.live.writing.lanes import Lanes
from pumice.live.writing.requests import perform


class Writer:
    def __init__(self, client: Client, report: Callable[[Result], None]) -> None:
        self.lanes = Lanes()
        self.events = Events(client, self.lanes)
        self.binds = Counter(bound=0, failed=0)
        self._client = client
        self.fence: Callable[[], Awaitable[None]] | None = None
        """Awaited before each call to an extender. Requests to the API server have the client's gates."""
        self._calls = Calls()
        self._calling: set[asyncio.Task[None]] = set()
        self._report = report
        self._complaints = Complaints()
        self._chains: set[asyncio.Task[None]] = set()

    def start(self, chains: Iterable[Chain]) -> None:
        for chain in chains:
            task = asyncio.create_task(self._run(chain))
            self._chains.add(task)
            task.add_done_callback(self._chains.discard)

    async def close(self, patience: float) -> int:
        """Finish the chains and events under way if time allows. Returns how many were left unfinished."""
        for task in self._calling:
            task.cancel()  # No core is left to hear the answer.
        try:
            async with asyncio.timeout(patience):
                if self._chains:
                    await asyncio.wait(self._chains)
                await self.events.flush()
        except TimeoutError:
            return len(self._chains) + self.events.unwritten
        finally:
            for task in self._chains:
                task.cancel()
            await self.lanes.close()
            await self._calls.close()
        return 0

    async def _run(self, chain: Chain) -> None:
        result = Result(chain)
        source = chain.component.partition("/")[0]
        for step in chain.steps:
            sent, calls = [], []
            for effect in effects_of(step):
                if isinstance(effect, Record):
                    self.events.record(source, effect)
                elif isinstance(effect, Call):
                    calls.append(asyncio.create_task(self._call(effect, result)))
                else:
                    done = self.lanes.submit(_lane(effect), partial(perform, self._client, effect, result))
                    sent.append((effect, done))
            if calls:
                self._calling.update(calls)
                await asyncio.wait(calls)
                self._calling.difference_update(calls)
            # Wait for all, also after a failure: the core must not decide while one is still under way.
            for request, done in sent:
                error = await done
                if isinstance(request, Bind):
                    self.binds["failed" if error else "bound"] += 1
                if error:
                    failure = self._failure(request, error)
                    result.failure = result.failure or failure
            if result.failure:
                break
        self._report(result)

    async def _call(self, call: Call, result: Result) -> None:
        if self.fence:
            await self.fence()
        result.replies[call] = await self._calls.make(call)

    def _failure(self, request: Request, error: Exception) -> Failure:
        status = error.status if isinstance(error, ApiError) else 0
        # These two only mean that the cache was behind.
        if status not in (404, 409) and not isinstance(error, EvictionRefused):
            self._complaints.log(_describe(request), error, private=_private(request))
        return Failure(request, status, str(error))


def _private(request: Request) -> bool:
    """Whether it carries a Secret or a pod's environment, or a refusal may quote one."""
    return isinstance(request, Create) or (isinstance(request, Patch) and "spec" in request.body)


def _lane(request: Request) -> Lane:
    if isinstance(request, Bind):
        return Lane.BIND
    return request.lane if isinstance(request, Patch) else Lane.CONTROL


def _describe(request: Request) -> str:
    match request:
        case Bind():
            return "bind a Pod"
        case Create():
            return f"create a {request.kind.api.kind}"
        case Evict():
            return "evict a Pod"
        case ReadAll():
            return f"list {request.kind.api.resource}"
        case _:
            verb = {"Patch": "patch", "Delete": "delete"}.get(type(request).__name__, "read")
            return f"{verb} a {request.target.api.kind}"
