"""`pumice demo`."""

from pumice.cli.up import interrupt_on_signals


def demo() -> None:
    """Watch Pumice schedule gangs on a real local control plane. Fails if the story does not happen."""
    interrupt_on_signals()

    import asyncio
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from rich.console import Console

    from pumice.local.cluster import local_cluster
    from pumice.local.demo import CONFIGURATION, GPUS, NODES, play
    from pumice.local.layout import Layout

    console = Console(markup=False, highlight=False, emoji=False)
    with TemporaryDirectory(prefix="pumice-demo-") as folder:
        (conf := Path(folder, "scheduler.yaml")).write_text(CONFIGURATION)
        with local_cluster(console, Layout(NODES, GPUS), scheduler_conf=conf) as cluster:
            console.print(
                f"Kubernetes is real. Its {NODES} nodes of {GPUS} GPUs are simulated: no container runs."
            )
            asyncio.run(play(cluster, console))
    console.print("\nThe cluster is deleted. To have one of your own to play with, run: pumice up")
