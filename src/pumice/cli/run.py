"""`pumice run`."""

import gc
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.times import parse_duration
from pumice.cli.options import Kubeconfig


def run(
    kubeconfig: Kubeconfig = None,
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
        str,
        typer.Option(metavar="false", help="Only false is supported: run one replica.", show_default=False),
    ] = "false",
) -> None:
    """Run the scheduler and the controllers against a cluster."""
    if leader_elect.lower() not in ("false", "f", "0"):
        raise PumiceError(
            f"--leader-elect={leader_elect} is not supported: Pumice has no leader election. "
            "Run one replica, with --leader-elect=false."
        )
    inherit = _boolean(inherit_owner_annotations, "--inherit-owner-annotations")
    period = _period(schedule_period)
    if not re.fullmatch(r"([a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*)?", discovery_configmap):
        raise PumiceError(f"--discovery-configmap must be NAMESPACE/NAME, not {discovery_configmap!r}.")
    _tune_interpreter()

    import logging

    import uvloop

    from pumice.controllers.descheduler.config import load_descheduler_config
    from pumice.core import COMPONENTS, Options
    from pumice.live.endpoints import listen
    from pumice.live.reload import ConfigFile
    from pumice.live.service import serve
    from pumice.scheduler.config import default_config, locate_config

    chosen = _split([components], "--components")
    if unknown := [name for name in chosen if name not in COMPONENTS]:
        raise PumiceError(f"--components has no {unknown[0]!r}. Choose from {', '.join(COMPONENTS)}.")
    names = _split(scheduler_name or [keys.DEFAULT_SCHEDULER], "--scheduler-name")
    file = ConfigFile(locate_config(scheduler_conf)) if scheduler_conf else None
    config = file.config if file else default_config()
    options = Options(config, names, chosen, inherit, period, discovery_configmap=discovery_configmap)
    if descheduler_conf:
        options = options.with_descheduler(load_descheduler_config(descheduler_conf))

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    with listen(listen_address) as listener:
        gc.freeze()
        uvloop.run(serve(options, kubeconfig, file, listener))


def _boolean(value: str, flag: str) -> bool:
    """Spelt as for Volcano's flags: `--flag=false`."""
    if value.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise PumiceError(f"{flag} must be true or false, not {value!r}.")
    return value.lower() in ("true", "t", "1")


def _period(value: str) -> float:
    try:
        seconds = parse_duration(value.strip())
    except ValueError as error:
        raise PumiceError(f"--schedule-period: {error}.") from None
    if seconds < 0.01:
        raise PumiceError(f"--schedule-period must be at least 10ms, not {value}.")
    return seconds


def _split(values: list[str], flag: str) -> tuple[str, ...]:
    names = (name.strip() for value in values for name in value.split(","))
    if found := tuple(dict.fromkeys(name for name in names if name)):
        return found
    raise PumiceError(f"{flag} needs at least one name.")


def _tune_interpreter() -> None:
    # NumPy would start a spinning thread for each of the node's cores, for arrays too small to share out.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The cache is large and has no cycles, so frequent collections would only walk it.
    gc.set_threshold(50_000, 20, 20)
    # While the core decides, the event loop waits this long for the interpreter after every system call.
    sys.setswitchinterval(0.001)
    # The API server stores JSON nested 10,000 deep, and one such object must not spoil a whole list.
    sys.setrecursionlimit(11_000)
