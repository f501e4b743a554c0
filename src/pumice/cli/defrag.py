"""`pumice defrag`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pumice.api.errors import PumiceError
from pumice.cli.options import Kubeconfig, Master, Output

if TYPE_CHECKING:
    from pumice.defragment.search import Findings
    from pumice.defragment.settings import Settings
    from pumice.kube.client import Client

VERSION = 1
"""Of the data that `-o` prints."""


def defrag(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and move nothing.")] = False,
    descheduler_conf: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plan with this file's filters and limits.")
    ] = None,
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Move a few pods, so that a waiting gang fits room that is free but scattered."""
    from pumice.api.patches import as_json
    from pumice.api.text import plain
    from pumice.cli.connection import call
    from pumice.cli.defrag_plan import carry_out
    from pumice.cli.output import print_data

    settings = _settings(descheduler_conf)
    findings = call(kubeconfig, master, lambda client: _search(client, settings))
    plan, outcome = findings.plan, None
    if not output:
        _show(findings)
    if plan and not dry_run:
        outcome = call(kubeconfig, master, lambda client: carry_out(client, plan))
    if output:
        found = {"version": VERSION, "plan": plan, "stuck": findings.stuck, "outcome": outcome}
        print_data(as_json(found), output)
    elif outcome:
        print(plain(outcome.message))
    if (outcome and not outcome.started) or (findings.stuck and not plan):
        raise typer.Exit(1)


def _settings(path: Path | None) -> "Settings":
    """Whoever asks need not wait for `minWait`."""
    import dataclasses

    from msgspec.structs import replace

    from pumice.controllers.descheduler.config import load_descheduler_config
    from pumice.defragment.settings import Settings, settings_of

    settings = settings_of(load_descheduler_config(Path(path))) if path else Settings()
    return dataclasses.replace(settings, arguments=replace(settings.arguments, min_wait="0s"))


async def _search(client: "Client", settings: "Settings") -> "Findings":
    from pumice.api.koordinator.migration import PodMigrationJob
    from pumice.api.koordinator.reservation import Reservation
    from pumice.cli.connection import require
    from pumice.defragment.plan import FIRST_HOLD
    from pumice.defragment.search import search
    from pumice.diagnosis.reading import read_snapshot
    from pumice.diagnosis.whatif import CannotKnow

    for kind in (Reservation, PodMigrationJob):
        await require(client, kind.api)
    try:
        snapshot = await read_snapshot(client)
        if FIRST_HOLD in snapshot[Reservation]:
            raise PumiceError(f"a plan is under way; deleting Reservation {FIRST_HOLD} would call it off")
        trial = snapshot.run()
    except CannotKnow as error:
        raise PumiceError(f"no plan can be made, as {error}") from None
    return search(trial.scheduler.placement, settings, trial.server.now, most_gangs=32)


def _show(findings: "Findings") -> None:
    from pumice.api.text import plain
    from pumice.cli.output import print_table
    from pumice.scheduler.reasons import plural

    for gang in findings.stuck:
        print(plain(f"PodGroup {gang} fits the free room in total, but no allowed moves were found for it."))
    if not (plan := findings.plan):
        if not findings.stuck:
            print("No gang waits for room that is free but scattered.")
        return
    nodes = ", ".join(held.node for held in plan.holds)
    print(plain(f"PodGroup {plan.gang} can start on {nodes} after {plural(len(plan.moves), 'move')}:"))
    print_table(
        {
            "Pod": lambda move: move.key,
            "From": lambda move: move.source,
            "To": lambda move: move.target,
            "Frees": lambda move: ",".join(f"{name}={amount}" for name, amount in move.frees.items()),
        },
        plan.moves,
        indent=2,
    )
