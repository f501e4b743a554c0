"""Creates the PodMigrationJobs, or rehearses them, and tells how they end."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from enum import IntEnum

from pumice.api.errors import PumiceError
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.node import Node
from pumice.api.meta import Json
from pumice.api.times import parse_duration
from pumice.cli.connection import read, require
from pumice.cli.migrate.choice import Choice, Move, Request, choose
from pumice.cli.migrate.progress import Progress, changes, latest_step, say
from pumice.kube.client import Client, typed

_CORDON = {"spec": {"unschedulable": True}}
_SLACK = 30
"""Seconds beyond the ttl, after which no controller can be running."""


class Outcome(IntEnum):
    """The exit status. 1 and 2 would be mistaken for a crash and a wrong flag."""

    MOVED = 0
    FAILED = 3
    TIMED_OUT = 124  # as timeout(1)
    INTERRUPTED = 130


def parse_ttl(text: str) -> float:
    try:
        seconds = parse_duration(f"{text}s" if text.isdecimal() else text)
    except ValueError as error:
        raise PumiceError(f"--ttl: {error}") from None
    if seconds < 1:
        raise PumiceError("--ttl must be at least 1s")
    return seconds


class Command:
    def __init__(self, request: Request, ttl: float) -> None:
        self._request = request
        self._ttl = ttl
        self._moves: Sequence[Move] = ()
        self._cordoned = False

    async def run(self, client: Client) -> Outcome:
        choice = await self._choose(client)
        self._moves = choice.moves
        if (node := self._request.node) and choice.moves:
            # Or the room that one pod leaves would go to the next, or to a member of its own gang.
            await client.patch(Node.api, node, _CORDON)
            self._cordoned = True
            say(f"Cordoned node {node}.")
        for move in choice.moves:
            verb = "following" if move.job else "created"
            if not move.job:
                move.job = read(
                    PodMigrationJob, await client.create(PodMigrationJob.api, move.manifest(self._ttl))
                )
            say(f"{move.title}: {verb} PodMigrationJob {move.job.name}")
        with suppress(TimeoutError), Progress(choice.moves) as progress:
            patience = self._ttl + _SLACK
            async with asyncio.timeout(patience), aclosing(changes(client, choice.moves)) as changed:
                async for move in changed:
                    progress.show(move)
        return _sum_up(choice, "Moved")

    async def rehearse(self, client: Client) -> Outcome:
        from pumice.diagnosis.reading import read_snapshot
        from pumice.diagnosis.rehearsal import Rehearsal
        from pumice.diagnosis.whatif import CannotKnow

        choice = await self._choose(client)
        cordon: list[Json] = []
        if (node := self._request.node) and choice.moves:
            cordon.append(typed(Node.api, {"metadata": {"name": node}, **_CORDON}))
            say(f"Would cordon node {node}.")
        try:
            rehearsal = Rehearsal((await read_snapshot(client)).trial(cordon))
            names = [m.job.name if m.job else rehearsal.add(m.manifest(self._ttl)) for m in choice.moves]
            rehearsal.run()
        except CannotKnow as obstacle:
            raise PumiceError(f"The moves cannot be tried on a copy of the cluster: {obstacle}.") from None
        for move, name in zip(choice.moves, names, strict=True):
            move.job = job = rehearsal.job(name)
            if not job or job.phase != "Succeeded":
                verdict = "would wait" if job and not job.finished else "would not move"
                say(f"{move.title}: {verdict}: {latest_step(job)}")
                continue
            for pod in move.pods:
                source, target = pod.spec.node_name or "no node", rehearsal.node_of(pod.key) or "another node"
                say(f"{pod.key}: would move from {source} to {target}")
        return _sum_up(choice, "Would move")

    def say_what_goes_on(self) -> None:
        jobs = [move.job for move in self._moves if move.job and not move.job.finished]
        if jobs:
            say("The moves that have not ended go on without this command. Run it again to follow them.")
        # Deleting any other would take the room from a pod that has left already.
        if names := " ".join(job.name for job in jobs if not job.evicting):
            say(f"To stop those that have evicted nothing yet: kubectl delete podmigrationjob {names}")
        if self._cordoned:
            say(f"The node stays cordoned. To use it again: kubectl uncordon {self._request.node}")

    async def _choose(self, client: Client) -> Choice:
        await require(client, PodMigrationJob.api)
        await require(client, Reservation.api)
        choice = await choose(client, self._request)
        for pod, reason in choice.skipped:
            say(f"{pod.key}: skipped: {reason}")
        for pod, reason in choice.refused:
            say(f"{pod.key}: cannot move: {reason}")
        return choice


def _sum_up(choice: Choice, verb: str) -> Outcome:
    left = [move for move in choice.moves if not (move.job and move.job.phase == "Succeeded")]
    total = sum(len(move.pods) for move in choice.moves) + len(choice.refused)
    moved = total - sum(len(move.pods) for move in left) - len(choice.refused)
    say(f"{verb} {moved} of {total} pod{'s' * (total != 1)}." if total else "There is no pod to move.")
    if choice.refused or not all(_out_of_time(move.job) for move in left):
        return Outcome.FAILED
    return Outcome.TIMED_OUT if left else Outcome.MOVED


def _out_of_time(job: PodMigrationJob | None) -> bool:
    return job is not None and (not job.finished or job.status.reason == "Timeout")
