"""`pumice check`."""

from typing import Annotated

import typer

from pumice.cli.options import Output

_COLOURS = {"error": "red", "warning": "yellow"}


def check(
    context: typer.Context,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...", help="Manifests and configurations: files, folders, or - for stdin."
        ),
    ] = None,
    scheduler_conf: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The configuration that the manifests run under: bare, in its ConfigMap, or a ready one.",
        ),
    ] = None,
    output: Output = None,
) -> None:
    """Find the mistakes in manifests and configurations, without a cluster. Exits 1 if any is an error."""
    if not files and not scheduler_conf:
        context.fail("Name a FILE, or give --scheduler-conf.")

    from pumice.api.patches import as_json
    from pumice.api.text import plain
    from pumice.check.files import check_files
    from pumice.cli.output import print_data

    report = check_files(files or [], scheduler_conf or None)
    if output:
        print_data(as_json(report), output)
    else:
        for finding in report.findings:
            severity = typer.style(finding.severity.value, _COLOURS[finding.severity])
            typer.echo(f"{plain(finding.file)}:{finding.line}: {severity}: {plain(finding.message)}")
        typer.echo(f"Files: {report.files}. Errors: {report.errors}. Warnings: {report.warnings}.")
    if report.errors:
        raise typer.Exit(1)
