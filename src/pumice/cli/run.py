"""`pumice run`."""

import gc
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.names import is_namespaced_name
from pumice.cli.options import Kubeconfig, Master
from pumice.cli.volcano_flags import boolean

# Described in docs/running.md, to keep --help short.
_RARE = typer.Option(hidden=True)


def run(
    ctx: typer.Context,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
    scheduler_conf: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Actions and plugins, in Volcano's format. Reloaded on change. Or gpu-cluster, a ready one.",
        ),
    ] = None,
    descheduler_conf: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Descheduling and the limits of migration, in Koordinator's format."
        ),
    ] = None,
    shadow: Annotated[
        str,
        typer.Option(
            metavar="[true|false]",
            help="Write nothing, and report where the live scheduler decides differently.",
        ),
    ] = "false",
    shadow_grace: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="How long a difference must hold to be reported. [default: 90s]"
        ),
    ] = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"Serve pods with this schedulerName; repeatable. [default: {keys.DEFAULT_SCHEDULER}]",
        ),
    ] = None,
    listen_address: Annotated[
        str, typer.Option(metavar="[HOST]:PORT", help="Where to serve /healthz, /readyz and /metrics.")
    ] = ":8080",
    components: Annotated[
        str, typer.Option(metavar="LIST", help="What to run in this process, separated by commas.")
    ] = "scheduler,controllers",
    inherit_owner_annotations: Annotated[
        str,
        typer.Option(metavar="true|false", help="Whether a workload's annotations reach its pods' PodGroup."),
    ] = "true",
    schedule_period: Annotated[
        str, typer.Option(metavar="DURATION", help="How soon an extender that refused is asked again.")
    ] = "1s",
    discovery_configmap: Annotated[
        str,
        typer.Option(
            metavar="NAMESPACE/NAME", help="Says which node labels make HyperNodes. Empty for no discovery."
        ),
    ] = keys.DISCOVERY_CONFIGMAP,
    leader_elect: Annotated[
        str, typer.Option(metavar="true|false", help="Act only while holding Volcano's Leases.")
    ] = "true",
    leader_elect_resource_namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Where the Leases are.")
    ] = "volcano-system",
    leader_elect_resource_name: Annotated[str, _RARE] = "",
    leader_elect_lease_duration: Annotated[str, _RARE] = "15s",
    leader_elect_renew_deadline: Annotated[str, _RARE] = "10s",
    leader_elect_retry_period: Annotated[str, _RARE] = "2s",
    lock_object_namespace: Annotated[str, _RARE] = "",
    controllers: Annotated[list[str] | None, _RARE] = None,
    default_queue: Annotated[str, _RARE] = keys.DEFAULT_QUEUE,
    node_selector: Annotated[list[str] | None, _RARE] = None,
    priority_class: Annotated[str, _RARE] = "true",
    kube_api_qps: Annotated[float, _RARE] = 0,
    kube_api_burst: Annotated[int, _RARE] = 0,
    enable_healthz: Annotated[str, _RARE] = "false",
    healthz_address: Annotated[str, _RARE] = ":11251",
    tls_cert_file: Annotated[Path | None, _RARE] = None,
    tls_private_key_file: Annotated[Path | None, _RARE] = None,
    log_format: Annotated[str, typer.Option(metavar="text|json", help="How to write the log.")] = "text",
    verbosity: Annotated[int, typer.Option("-v", "--v", metavar="LEVEL", help="4 or more logs details.")] = 0,
    version: Annotated[bool, typer.Option("--version", hidden=True)] = False,
) -> None:
    """Run the scheduler and the controllers against a cluster. Takes the flags of Volcano's too."""
    if version:
        from importlib import metadata

        print("pumice", metadata.version("pumice"))
        return
    if discovery_configmap and not is_namespaced_name(discovery_configmap):
        raise PumiceError(f"--discovery-configmap must be NAMESPACE/NAME, not {discovery_configmap!r}.")
    shadows = boolean(shadow, "--shadow")
    # Whoever meant to start a shadow must not get a second scheduler.
    if shadow_grace is not None and not shadows:
        raise PumiceError("--shadow-grace needs --shadow.")
    _tune_interpreter()

    import logging

    import uvloop
    from dateutil.tz import tzlocal

    from pumice.cli import run_values as values
    from pumice.cli.connection import context_of
    from pumice.controllers.descheduler.config import load_descheduler_config
    from pumice.core import Options
    from pumice.live import logs
    from pumice.live.reload import ConfigFile
    from pumice.live.service import Access, serve, until_signalled
    from pumice.scheduler.config import default_config, locate_config

    chosen = values.components(components)
    names = values.split(scheduler_name or [keys.DEFAULT_SCHEDULER], "--scheduler-name")
    election = values.terms(
        chosen,
        leader_elect_resource_name,
        lock_object_namespace or leader_elect_resource_namespace,
        (leader_elect_lease_duration, leader_elect_renew_deadline, leader_elect_retry_period),
    )
    grace = values.duration("90s" if shadow_grace is None else shadow_grace, "--shadow-grace")
    rate_limit = values.rate_limit(kube_api_qps, kube_api_burst)
    file = ConfigFile(locate_config(scheduler_conf)) if scheduler_conf else None
    config = file.config if file else default_config()
    options = Options(
        config,
        names,
        chosen,
        boolean(inherit_owner_annotations, "--inherit-owner-annotations"),
        values.duration(schedule_period, "--schedule-period"),
        discovery_configmap=discovery_configmap,
        without_controllers=values.controllers_off(controllers or ["*"]),
        default_queue=values.object_name(default_queue, "--default-queue"),
        node_selector=values.node_selector(node_selector or []),
        priority_classes=boolean(priority_class, "--priority-class"),
        time_zone=tzlocal(),
    )
    if descheduler_conf:
        options = options.with_descheduler(load_descheduler_config(descheduler_conf))

    logs.configure(log_format, verbosity)
    for line in ctx.meta["ignored"]:
        logging.getLogger(__name__).info(line)
    with ExitStack() as stack:
        health = healthz_address if boolean(enable_healthz, "--enable-healthz") else None
        listeners = values.listeners(stack, listen_address, health, tls_cert_file, tls_private_key_file)
        elects = boolean(leader_elect, "--leader-elect")
        access = Access(context_of(kubeconfig, master), election if elects else None, rate_limit)
        if shadows:
            from pumice.shadow.service import serve_shadow

            service = serve_shadow(options, access, file, listeners, grace)
        else:
            service = serve(options, access, file, listeners)
        gc.freeze()
        try:
            uvloop.run(until_signalled(service))
        except PumiceError as error:
            # It is the log's last line, and may quote a URL or a credential plugin.
            raise PumiceError(logs.hide_secrets(str(error))) from None


def _tune_interpreter() -> None:
    # While the core decides, the event loop waits this long for the interpreter after every system call.
    sys.setswitchinterval(0.001)
    # The API server stores JSON nested 10,000 deep, and one such object must not spoil a whole list.
    sys.setrecursionlimit(11_000)
