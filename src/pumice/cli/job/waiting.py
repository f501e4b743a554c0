"""`job wait` watches, because a poll could miss a short phase, or the end of a Job with a short TTL."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from enum import IntEnum

from pumice.api.errors import PumiceError
from pumice.api.times import parse_duration
from pumice.api.volcano.batch import ENDING_PHASES, FINAL_PHASES, LIVE_PHASES, Job
from pumice.cli.connection import read
from pumice.cli.following import follow
from pumice.kube.client import Client

_PHASES = {p.lower(): p for p in (*LIVE_PHASES, *ENDING_PHASES, *ENDING_PHASES.values(), *FINAL_PHASES)}


class Outcome(IntEnum):
    """The exit status. 1 and 2 would be mistaken for a crash and a wrong flag."""

    REACHED = 0
    ENDED = 3
    DELETED = 4
    TIMED_OUT = 124  # as timeout(1)


def parse_phases(text: str) -> list[str]:
    try:
        return [_PHASES[word.strip().lower()] for word in text.split(",")]
    except KeyError as error:
        raise PumiceError(f"there is no phase {error}. Choose from {', '.join(_PHASES.values())}.") from None


def parse_timeout(text: str) -> float | None:
    try:
        return parse_duration(f"{text}s" if text.isdecimal() else text) if text else None
    except ValueError as error:
        raise PumiceError(f"--timeout: {error}") from None


async def wait_for(
    client: Client, name: str, namespace: str, phases: list[str], seconds: float | None
) -> tuple[Outcome, str]:
    job = read(Job, await client.get(Job.api, name, namespace))
    try:
        async with asyncio.timeout(seconds), aclosing(_changes(client, job)) as changes:
            while job.phase not in phases and not job.finished:
                if (changed := await anext(changes, None)) is None:
                    return Outcome.DELETED, f"job {name} was deleted while {job.phase}"
                job = changed
    except TimeoutError:
        return Outcome.TIMED_OUT, f"timed out: {_describe(job)}"
    return Outcome.REACHED if job.phase in phases else Outcome.ENDED, _describe(job)


def _describe(job: Job) -> str:
    why = job.status.state.message or job.status.state.reason
    return f"job {job.name} is {job.phase}" + (f": {why}" if why else "")


async def _changes(client: Client, job: Job) -> AsyncGenerator[Job, None]:
    """Each state of this Job, not of a namesake, until it is gone."""
    async with aclosing(follow(client, Job, [job], namespace=job.namespace, name=job.name)) as changes:
        async for seen in changes:
            if isinstance(seen.object, Job):
                yield seen.object
            if seen.deleted:
                return
