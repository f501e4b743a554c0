"""`pumice up`."""

import shlex
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from pumice.api import keys

_GUIDE = f"""
Pumice is scheduling on a real Kubernetes control plane with {{nodes}} simulated nodes of {{gpus}} GPUs.
No container runs. A pod shows as Running for as long as its annotation {keys.RUN_FOR} says
(such as "30s"; for ever without it), then ends with {keys.EXIT_CODE} (0 without it).

In another terminal:

  export KUBECONFIG={{kubeconfig}}
  export PATH={{programs}}:"$PATH"
  kubectl get nodes,queues,vcjob,pods

The dashboard is at http://{{dashboard}}/
Metrics are at http://{{address}}/metrics. Ctrl-C stops everything and deletes the cluster.
"""


def up(
    nodes: Annotated[int, typer.Option(min=0, max=5000, metavar="N", help="How many simulated nodes.")] = 4,
    gpus: Annotated[int, typer.Option(min=0, max=1024, metavar="N", help="GPUs on each node.")] = 8,
    racks: Annotated[
        int, typer.Option(min=0, metavar="N", help="Split the nodes into racks, each with a HyperNode.")
    ] = 0,
    shared_gpus: Annotated[
        bool, typer.Option("--shared-gpus", help="Nodes offer their GPUs in shares, as volcano.sh/vgpu-*.")
    ] = False,
    scheduler_conf: Annotated[
        Path | None, typer.Option(metavar="FILE", help="As for pumice run. Reloaded on change.")
    ] = None,
    descheduler_conf: Annotated[Path | None, typer.Option(metavar="FILE", help="As for pumice run.")] = None,
) -> None:
    """Run Pumice on a real local control plane with simulated GPU nodes, until Ctrl-C."""
    interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from rich.console import Console

        from pumice.controllers.descheduler.config import load_descheduler_config
        from pumice.core import Options
        from pumice.local.cluster import local_cluster
        from pumice.local.layout import Layout
        from pumice.scheduler.config import load_config, locate_config

        layout = Layout(nodes, gpus, racks, shared_gpus)
        if scheduler_conf:
            scheduler_conf = locate_config(scheduler_conf)
            load_config(scheduler_conf)  # a mistake should not cost a download and a start first
        if descheduler_conf:
            Options().with_descheduler(load_descheduler_config(descheduler_conf))
        console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        with local_cluster(
            console, layout, scheduler_conf=scheduler_conf, descheduler_conf=descheduler_conf
        ) as cluster:
            dashboard = cluster.start_dashboard()
            kubeconfig = shlex.quote(str(cluster.plane.kubeconfig))
            programs = shlex.quote(str(cluster.plane.binaries.folder))
            places = {"kubeconfig": kubeconfig, "programs": programs, "address": cluster.address}
            console.print(_GUIDE.format(nodes=nodes, gpus=gpus, dashboard=dashboard, **places))
            with cluster.log.open() as log:
                while True:
                    print(log.read(), end="", flush=True)
                    cluster.check()
                    time.sleep(0.2)
    print("\nStopped. The cluster is deleted.")


def interrupt_on_signals() -> None:
    """Have SIGTERM unwind as Ctrl-C does, and SIGINT too where a shell's `&` switched that off."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
