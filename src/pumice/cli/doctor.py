"""`pumice doctor`."""

import shutil
import sys
import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pumice.api.errors import PumiceError
from pumice.api.kubernetes.names import is_namespaced_name
from pumice.cli.options import Kubeconfig, Output

if TYPE_CHECKING:
    from pumice.doctor.findings import Report

_HEADINGS = {
    "apis": "Kubernetes, CRDs and admission policies",
    "permissions": "Permissions",
    "schedulers": "Other schedulers, and Leases",
    "webhooks": "Webhooks",
    "configuration": "Configuration and flags",
    "objects": "Objects",
}
_COLOURS = {"blocker": "red", "unchecked": "magenta", "warning": "yellow", "ok": "green"}
_INDENT = " " * 13
_BLOCKED, _INCOMPLETE = 1, 3


def doctor(
    context: typer.Context,
    kubeconfig: Kubeconfig = None,
    service_account: Annotated[
        str,
        typer.Option(
            metavar="NAMESPACE/NAME",
            help="Whose permissions to check. By default that of Pumice's Deployment, or else yours.",
        ),
    ] = "",
    scheduler_conf: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Check this, in place of the ConfigMap that a scheduler mounts."),
    ] = None,
    output: Output = None,
) -> None:
    """Say what stands in the way of running Pumice on a cluster, and how to fix it. Changes nothing."""
    if service_account and not is_namespaced_name(service_account):
        raise PumiceError(f"--service-account must be NAMESPACE/NAME, not {service_account!r}.")
    # The API server stores JSON nested 10,000 deep.
    sys.setrecursionlimit(11_000)

    from pumice.api.patches import as_json
    from pumice.cli.connection import call
    from pumice.cli.output import print_data
    from pumice.doctor.examination import examine
    from pumice.doctor.findings import Severity

    judge = partial(_judge_flag, context.find_root())
    report = call(kubeconfig, "", lambda client: examine(client, judge, service_account, scheduler_conf))
    if output:
        print_data(as_json(report), output)
    else:
        _print(report)
    if report.count(Severity.BLOCKER):
        raise typer.Exit(_BLOCKED)
    if report.count(Severity.UNCHECKED):
        raise typer.Exit(_INCOMPLETE)


def _judge_flag(root: Any, name: str, value: str) -> list[str]:
    """By the parser of `pumice run` itself."""
    from pumice.cli.run_values import controllers_off
    from pumice.cli.volcano_flags import translate

    if name == "controllers":
        controllers_off([value])
    run = root.command.get_command(root, "run")
    own = {spelling.lstrip("-") for option in run.params for spelling in option.opts}
    kept, ignored = translate([f"--{name}={value}"], own)
    if kept and name not in own:
        raise PumiceError(f"--{name} is not a flag of `pumice run`.")
    return ignored


def _print(report: "Report") -> None:
    from pumice.api.text import plain
    from pumice.doctor.findings import Severity

    width = max(shutil.get_terminal_size().columns - len(_INDENT), 40) if sys.stdout.isatty() else sys.maxsize
    for section in report.sections:
        typer.secho(_HEADINGS[section.name], bold=True)
        for finding in section.findings:
            lines = textwrap.wrap(
                plain(finding.message), width, break_long_words=False, break_on_hyphens=False
            )
            if finding.count:
                more = finding.count - len(finding.examples)
                names = plain(", ".join(finding.examples)) + (f" and {more:,} more" if more else "")
                lines.append(f"{finding.count:,} found: {names}")
            # Never wrapped, so that a command can be copied.
            lines += [f"Fix: {plain(finding.fix)}"] if finding.fix else []
            label = typer.style(f"  {finding.severity}".ljust(len(_INDENT)), _COLOURS.get(finding.severity))
            typer.echo(label + f"\n{_INDENT}".join(lines))
        print()
    blockers, unchecked, warnings = map(
        report.count, (Severity.BLOCKER, Severity.UNCHECKED, Severity.WARNING)
    )
    print(f"Blockers: {blockers}. Unchecked: {unchecked}. Warnings: {warnings}.")
