"""Short stories, played on a local cluster. Each fails unless it really happened."""

from rich.console import Console

from pumice.kube.client import connect
from pumice.local.cluster import LocalCluster
from pumice.local.demo.scenes import competing_gangs, eviction_cap, failure_policies, migration, pending_job
from pumice.local.demo.stage import Scene, Stage

NODES, GPUS = 4, 8
SCENES: tuple[Scene, ...] = (competing_gangs, failure_policies, pending_job, eviction_cap, migration)
CONFIGURATION = """\
actions: enqueue, allocate, preempt, backfill
tiers:
  - plugins:
      - name: priority
      - {name: gang, enablePreemptable: false}
      - name: conformance
      - name: cdp
  - plugins:
      - {name: drf, enablePreemptable: false}
      - name: predicates
      - name: nodeorder
      - name: binpack
"""


async def play(cluster: LocalCluster, console: Console) -> None:
    async with connect(cluster.plane.kubeconfig) as client:
        for number, scene in enumerate(SCENES, start=1):
            console.print(f"\n{number}. {scene.TITLE}", style="bold")
            async with Stage(cluster, client, console, f"scene-{number}") as stage:
                await scene.play(stage)
