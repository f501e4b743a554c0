"""`pumice demo`."""

from pumice.cli.up import interrupt_on_signals


def demo() -> None:
    """Watch Pumice schedule gangs on a real local control plane. Fails if the story does not happen."""
    interrupt_on_signals()

    import asyncio

    from rich.console import Console

    from pumice.local.cluster import local_cluster
    from pumice.local.demo import GPUS, NODES, play

    console = Console(markup=False, highlight=False, emoji=False)
    with local_cluster(console, nodes=NODES, gpus=GPUS) as cluster:
        console.print(
            f"Kubernetes is real. Its {NODES} nodes of {GPUS} GPUs are simulated: no container runs."
        )
        asyncio.run(play(cluster, console))
    console.print("\nThe cluster is deleted. To have one of your own to play with, run: pumice up")
