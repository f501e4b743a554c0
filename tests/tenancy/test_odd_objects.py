import os
import random

import pytest

from pumice.api import keys
from pumice.scheduler.config import PRESETS
from tests.support import manifests
from tests.support.cluster import Cluster
from tests.tenancy.odd import MAKERS

SEEDS = int(os.environ.get("PUMICE_ODD_SEEDS", 4))
CONFIGS = [None, PRESETS["gpu-cluster"].read_text()]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # NumPy's word for an overflow


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("make", MAKERS)
def test_an_odd_object_harms_no_other(make, seed):
    cluster = Cluster(CONFIGS[seed % 2])
    cluster.add_nodes(2, gpu=8)
    cluster.add_node("spare")
    early = cluster.submit("early", 2, gpu=4)
    cluster.advance("2s")
    pods = [pod.uid for pod in early.pods]
    for manifest in make(random.Random(seed)):
        cluster.apply(manifest)
    cluster.advance("5s")
    cluster.restart()
    late = cluster.submit("late", 2, gpu=4)
    cluster.advance("2s")
    assert (early.running, late.running) == (2, 2)
    assert [pod.uid for pod in early.pods] == pods
    cluster.advance("1m")
    writes = len(cluster.writes)
    cluster.advance("2m")
    assert len(cluster.writes) - writes < 30


@pytest.mark.parametrize("config", CONFIGS, ids=["default", "gpu-cluster"])
def test_a_node_that_shrank_below_its_pods_takes_no_room_from_the_others(config):
    cluster = Cluster(config)
    cluster.add_nodes(1, gpu=8)
    old = cluster.submit("old", gpu=8)
    cluster.advance("2s")
    cluster.add_nodes(1, gpu=8)
    cluster.patch(cluster.get("Node", "node-0"), {"status": {"allocatable": {keys.GPU: "0"}}})
    new = cluster.submit("new", gpu=8)
    cluster.advance("2s")
    assert (old.nodes, new.nodes) == (["node-0"], ["node-1"])
    cluster.delete(old)
    cluster.advance("1m")
    assert cluster.scheduler.state.nodes.total[keys.GPU] == 8


def test_pods_that_name_a_node_cannot_wrap_its_books_around(cluster):
    cluster.add_nodes(1)
    for n in range(256):
        cluster.add_pod(f"huge-{n}", node="node-0", cpu=None, memory="8Ei", schedulerName="other")
    gang = cluster.add_gang("gang", cpu=None, memory="1Gi")
    cluster.patch(cluster.get("Node", "node-0"), {"status": {"allocatable": {"pods": "1000"}}})
    cluster.advance("5s")
    assert "Insufficient memory" in gang.waiting_on


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"memory": "1e999"}, "request for memory is out of range"),
        ({"memory": "9" * 5000}, "is not a quantity"),
        ({"memory": "-1"}, "is negative"),
        ({f"example.com/r{n}": 1 for n in range(2000)}, "2,001 different resources, and the limit is 64"),
    ],
)
def test_an_odd_request_is_reported_on_its_pod(cluster, extra, words):
    cluster.add_nodes(1)
    gang = cluster.add_gang("odd", extra=extra)
    cluster.advance("5s")
    assert words in gang.waiting_on


def test_a_gigantic_minimum_is_reported(cluster):
    cluster.add_nodes(1)
    gang = cluster.add_gang("odd", min_member=2**31 - 1)
    jobs = [cluster.submit(f"job-{n}", pods) for n, pods in enumerate((-1, 2**31 - 1))]
    cluster.advance("5s")
    assert gang.waiting_reason == "NotEnoughTasks"
    assert [job.status["state"]["reason"] for job in jobs] == ["Invalid", "Invalid"]


def test_an_invalid_sla_is_warned_of_once_and_on_the_job(cluster):
    cluster.add_nodes(1)
    job = manifests.job("job", [manifests.task()])
    job["metadata"]["annotations"] = {"sla-waiting-time": "soon"}
    job = cluster.apply(job)
    cluster.advance("5s")
    cluster.restart()
    cluster.advance("5s")
    warnings = [event.message for event in (*job.events, *job.group.events) if event.reason == "Invalid"]
    assert warnings == ["Ignored sla-waiting-time: 'soon' is not a duration above zero, such as 30m"]
    assert job.running == 1


def test_a_template_cannot_have_its_pods_replaced_for_ever(cluster):
    cluster.add_nodes(1)
    job = cluster.submit("job", annotations={keys.OUT_OF_SYNC: "true"})
    cluster.advance("2s")
    assert job.running == 1
