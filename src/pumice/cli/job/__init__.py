"""`pumice job`. Flags are declared here; the modules beside this one are imported when a command runs."""

from pathlib import Path
from typing import Annotated

import typer

from pumice.api import keys
from pumice.api.text import plain
from pumice.cli.group import group
from pumice.cli.names import completer, one_name
from pumice.cli.options import AllNamespaces, InQueue, Kubeconfig, Master, Namespace, Output
from pumice.cli.output import print_data, print_list

app = group("job", "Run, inspect, suspend, resume, delete and wait for Jobs.")

Name = Annotated[
    str | None, typer.Argument(metavar="NAME", help="Or use --name.", autocompletion=completer("job"))
]
NameFlag = Annotated[
    str, typer.Option("--name", "-N", metavar="NAME", help="The Job's name.", autocompletion=completer("job"))
]
_RESOURCES = "cpu=1000m,memory=100Mi"


@app.command()
def run(
    name: Name = None,
    flag: NameFlag = "",
    filename: Annotated[
        Path | None,
        typer.Option("--filename", "-f", metavar="FILE", help="Jobs as YAML or JSON; - is standard input."),
    ] = None,
    image: Annotated[str, typer.Option("--image", "-i", metavar="IMAGE", help="The image.")] = "busybox",
    minimum: Annotated[int, typer.Option("--min", "-m", metavar="N", help="Pods that start together.")] = 1,
    replicas: Annotated[int, typer.Option("--replicas", "-r", metavar="N", help="Pods in all.")] = 1,
    requests: Annotated[str, typer.Option("--requests", "-R", metavar="LIST", help="Per pod.")] = _RESOURCES,
    limits: Annotated[str, typer.Option("--limits", "-L", metavar="LIST", help="Per pod.")] = _RESOURCES,
    scheduler: Annotated[
        str, typer.Option("--scheduler", "-S", metavar="NAME", help="The schedulerName.")
    ] = keys.DEFAULT_SCHEDULER,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="By default the file's, else default.")
    ] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say when and where it would start and whom it would evict.")
    ] = False,
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Create a Job of one task from flags, or the Jobs in a file."""
    from pumice.api.volcano.batch import Job
    from pumice.cli.connection import call
    from pumice.cli.job.submit import from_flags, submit
    from pumice.cli.manifest_file import from_file

    if filename:
        jobs = from_file(Job.api, filename, namespace)
    else:
        chosen = one_name(name, flag, "job name cannot be left blank")
        jobs = [from_flags(chosen, namespace, image, minimum, replicas, requests, limits, scheduler)]
    if dry_run:
        from pumice.cli.job.dry_run import dry_run as foretell

        raise typer.Exit(call(kubeconfig, master, lambda client: foretell(client, jobs, output)))
    call(kubeconfig, master, lambda client: submit(client, jobs, output))


@app.command("list")
def list_jobs(
    queue: InQueue = "",
    scheduler: Annotated[
        str, typer.Option("--scheduler", "-S", metavar="NAME", help="Only those with this schedulerName.")
    ] = "",
    selector: Annotated[str, typer.Option(metavar="TEXT", help="Only those with this in their name.")] = "",
    no_estimate: Annotated[
        bool, typer.Option("--no-estimate", help="Do not work out when waiting Jobs will start.")
    ] = False,
    namespace: Namespace = "default",
    all_namespaces: AllNamespaces = False,
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """List Jobs, with an estimated start for those that wait."""
    from pumice.cli.connection import call
    from pumice.cli.job.table import Row, columns, job_rows, with_estimates
    from pumice.kube.client import Client

    async def read(client: Client) -> list[Row]:
        rows = await job_rows(client, "" if all_namespaces else namespace, queue, scheduler, selector)
        return rows if no_estimate else await with_estimates(client, rows)

    rows = call(kubeconfig, master, read)
    print_list(columns(rows, all_namespaces), rows, output, Row.as_data)


@app.command()
def view(
    name: Name = None,
    flag: NameFlag = "",
    namespace: Namespace = "default",
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Show a Job with its restarts, delayed actions and events."""
    from pumice.cli.connection import call
    from pumice.cli.job.report import gather, print_report

    chosen = one_name(
        name, flag, "job name (specified by --name or -N) is mandatory to view a particular job"
    )
    report = call(kubeconfig, master, lambda client: gather(client, chosen, namespace))
    if output:
        print_data(report, output)
    else:
        print_report(report)


@app.command()
def suspend(
    name: Name = None,
    flag: NameFlag = "",
    namespace: Namespace = "default",
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Stop a Job's pods and keep the Job, as Aborted."""
    chosen = one_name(name, flag, "job name is mandatory to suspend a particular job")
    _command(kubeconfig, master, chosen, namespace, "AbortJob")


@app.command()
def resume(
    name: Name = None,
    flag: NameFlag = "",
    namespace: Namespace = "default",
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Start a suspended Job again."""
    chosen = one_name(name, flag, "job name is mandatory to resume a particular job")
    _command(kubeconfig, master, chosen, namespace, "ResumeJob")


def _command(kubeconfig: Path | None, master: str, name: str, namespace: str, action: str) -> None:
    from pumice.api.volcano.batch import Job
    from pumice.cli.connection import call, send_command

    call(kubeconfig, master, lambda client: send_command(client, Job, name, namespace, action))


@app.command()
def delete(
    name: Name = None,
    flag: NameFlag = "",
    namespace: Namespace = "default",
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Delete a Job and its pods."""
    from pumice.api.volcano.batch import Job
    from pumice.cli.connection import call

    chosen = one_name(name, flag, "job name is mandatory to delete a particular job")
    call(kubeconfig, master, lambda client: client.delete(Job.api, chosen, namespace))
    print(f"delete job {chosen} successfully")


@app.command()
def wait(
    name: Name = None,
    flag: NameFlag = "",
    phase: Annotated[
        str, typer.Option("--phase", "-p", metavar="LIST", help="Any of these phases, separated by commas.")
    ] = "Completed",
    timeout: Annotated[
        str, typer.Option("--timeout", "-t", metavar="DURATION", help="Such as 90s or 2h. By default, none.")
    ] = "",
    namespace: Namespace = "default",
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Wait until a Job is in a phase.

    Exits with 0 once it is, 3 if it ends in another phase, 4 if it is deleted, and 124 at the timeout.
    """
    from pumice.cli.connection import call
    from pumice.cli.job.waiting import parse_phases, parse_timeout, wait_for

    chosen = one_name(name, flag, "job name is mandatory to wait for a particular job")
    phases, seconds = parse_phases(phase), parse_timeout(timeout)
    outcome, message = call(kubeconfig, master, lambda c: wait_for(c, chosen, namespace, phases, seconds))
    print(plain(message))
    raise typer.Exit(outcome)
