"""A namespace's queue takes the place of `default`."""

import pytest

from pumice.api import keys
from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster


def namespace(name, queue=None):
    metadata = {"name": name, "annotations": {keys.QUEUE_ANNOTATION: queue}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


@pytest.mark.parametrize("seed", range(10))
def test_no_group_is_admitted_to_default_first_even_if_the_namespace_is_seen_late(seed):
    cluster = Cluster(faults=Faults.everything(seed))
    cluster.apply(namespace("default"))
    cluster.add_nodes(1)
    cluster.add_queue("other")
    cluster.advance("1m")
    cluster.apply(namespace("lab", "research"))
    gang = cluster.add_gang("gang", 2, namespace="lab")
    job, pod = cluster.submit("job", namespace="lab"), cluster.add_pod("solo", namespace="lab")
    chosen = cluster.add_gang("chosen", namespace="lab", queue="other")
    cluster.advance("2m")
    assert (gang.bound, job.bound, pod.bound, chosen.running) == (0, 0, 0, 1)
    cluster.add_queue("research")
    cluster.advance("3m")
    assert (gang.running, job.running, pod.running) == (2, 1, 1)
    queues = [group.spec["queue"] for group in (gang, job.group, pod.group, chosen)]
    assert queues == ["research", "research", "research", "other"]


def test_an_admitted_group_stays_where_it_is(cluster):
    cluster.add_nodes(1)
    cluster.add_queue("research")
    gangs = []
    for index, queue in enumerate((None, "research", "default")):
        cluster.apply(namespace("lab", queue))
        gangs.append(cluster.add_gang(f"gang{index}", namespace="lab"))
        cluster.advance("5s")
        cluster.restart()
    cluster.advance("5s")
    assert [gang.spec["queue"] for gang in gangs] == ["default", "research", "default"]
