import pytest

from tests.controllers.descheduling.scene import cluster_with, migrate, replica_set


@pytest.mark.parametrize(
    ("wanted", "held", "pending", "fits"), [(1, 64, "Deferred", False), (100, 1, "Infeasible", True)]
)
def test_node_fit_counts_a_resized_pod_as_the_scheduler_does(wanted, held, pending, fits):
    cluster = cluster_with(nodeFit=True, maxMigratingPerWorkload=2, skipCheckExpectedReplicas=True)
    pod = replica_set(cluster, "web", [0, 0])[0]
    others = replica_set(cluster, "other", [1, 2])
    cluster.advance(5)
    for other in others:
        [container] = other.spec["containers"]
        status = {
            "containerStatuses": [{"name": container["name"], "resources": {"requests": {"cpu": held}}}],
            "conditions": [{"type": "PodResizePending", "status": "True", "reason": pending}],
        }
        resized = container | {"resources": {"requests": {"cpu": wanted}}}
        cluster.patch(other, {"spec": {"containers": [resized]}, "status": status})
    job = migrate(cluster, pod)
    cluster.advance(2)
    assert (job.phase != "Failed") == fits
