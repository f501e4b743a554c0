"""Follows PodMigrationJobs. A pipe gets a line for each step; a terminal gets them in place."""

import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.text import plain
from pumice.cli.following import follow
from pumice.cli.migrate.choice import Move
from pumice.kube.client import Client


def say(line: str) -> None:
    print(plain(line), flush=True)


def latest_step(job: PodMigrationJob | None) -> str:
    if not job:
        return "its PodMigrationJob was deleted"
    if job.phase == "Aborted":
        return "its PodMigrationJob was aborted"
    if job.spec.paused and not job.finished:
        return f"its PodMigrationJob {job.name} is paused (spec.paused)"
    status = job.status
    if status.reason == "Timeout":
        waits = (found.message for found in status.conditions if found.status == "False")
        return f"Timeout: {next(waits, '') or status.message}"
    return ": ".join(filter(None, (status.reason or status.status, status.message))) or job.phase


class Progress:
    def __init__(self, moves: Sequence[Move]) -> None:
        self._moves = moves
        self._said: dict[str, str] = {}
        self._spinner = Spinner("dots")
        self._live = Live(console=Console(), transient=True, get_renderable=self._table)

    def __enter__(self) -> Self:
        if sys.stdout.isatty():
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, move: Move) -> None:
        job = move.job
        if job and job.phase == "Succeeded":
            line = _landing(move, job)
        elif not job or job.finished:
            line = f"failed: {latest_step(job)}"
        elif self._live.is_started:
            return
        else:
            line = latest_step(job)
        if self._said.get(move.title) != line:
            self._said[move.title] = line
            say(f"{move.title}: {line}")

    def _table(self) -> Table:
        table = Table.grid(padding=(0, 1))
        for move in self._moves:
            if (job := move.job) and not job.finished:
                table.add_row(self._spinner, Text(plain(f"{move.title}: {latest_step(job)}")))
        return table


def _landing(move: Move, job: PodMigrationJob) -> str:
    pod, successor = move.pods[0], job.status.pod_ref
    if len(move.pods) > 1:
        return "moved"
    renamed = f", as {successor.name}" if successor and successor.name != pod.name else ""
    return (
        f"moved from {pod.spec.node_name or 'no node'} to {job.status.node_name or 'another node'}{renamed}"
    )


async def changes(client: Client, moves: Sequence[Move]) -> AsyncGenerator[Move, None]:
    """Keep each move's job current until all have ended; a deleted one becomes None."""
    unfinished = {move.job.uid: move for move in moves if move.job}
    async with aclosing(follow(client, PodMigrationJob, [move.job for move in moves if move.job])) as jobs:
        while unfinished:
            seen = await anext(jobs)
            if move := unfinished.get(seen.object.uid):
                move.job = (
                    seen.object if isinstance(seen.object, PodMigrationJob) and not seen.deleted else None
                )
                if not move.job or move.job.finished:
                    del unfinished[seen.object.uid]
                yield move
