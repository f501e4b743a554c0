"""A cluster whose free GPUs are scattered."""

from pumice.controllers.migration.settings import MigrationSettings

MIGRATION = MigrationSettings(skip_check_expected_replicas=True)


def scatter(cluster, *layout, **options):
    """One 8-GPU node for each list, running a one-pod Job `n<node>-<position>` for each number of GPUs."""
    nodes = cluster.add_nodes(len(layout), gpu=8, unschedulable=True)
    for index, (node, sizes) in enumerate(zip(nodes, layout, strict=True)):
        cluster.patch(node, {"spec": {"unschedulable": False}})
        jobs = [cluster.submit(f"n{index}-{at}", gpu=gpus, **options) for at, gpus in enumerate(sizes)]
        cluster.advance("1s")
        assert all(job.running for job in jobs)
        cluster.patch(node, {"spec": {"unschedulable": True}})
    for node in nodes:
        cluster.patch(node, {"spec": {"unschedulable": False}})
    cluster.advance("1s")
