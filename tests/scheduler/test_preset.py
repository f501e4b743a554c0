from pathlib import Path

import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.scheduler.config import PRESETS, load_config, locate_config, preset
from pumice.scheduler.reports.configuration import publishable
from tests.support.cluster import Cluster


@pytest.fixture
def cluster():
    cluster = Cluster(PRESETS["gpu-cluster"].read_text())
    cluster.add_nodes(4, gpu=8)
    cluster.add_priority_class("urgent", 100)
    return cluster


def test_a_team_gets_its_share_back_and_urgent_work_goes_first(cluster):
    for name in ("vision", "speech"):
        cluster.add_queue(name, deserved={keys.GPU: 16})
    borrowers = [cluster.submit(f"vision-{index}", 2, gpu=8, queue="vision") for index in range(2)]
    cluster.advance("1m")
    assert [job.running for job in borrowers] == [2, 2]

    entitled = cluster.submit("speech", 2, gpu=8, queue="speech")
    cluster.advance("2m")
    assert (entitled.running, sorted(job.running for job in borrowers)) == (2, [0, 2])

    equal = cluster.submit("equal", 2, gpu=8, queue="speech")
    cluster.advance("5m")
    assert (entitled.running, equal.running) == (2, 0)

    urgent = cluster.submit("urgent", 2, gpu=8, queue="speech", priority_class="urgent")
    cluster.advance("2m")
    assert (urgent.running, entitled.running, sum(job.running for job in borrowers)) == (2, 0, 2)


def test_queues_without_deserved_use_what_is_idle_and_yield_only_to_the_entitled(cluster):
    cluster.add_queue("other")
    cluster.add_queue("paying", deserved={keys.GPU: 8})
    elastic = cluster.submit("elastic", 4, min_available=1, gpu=8)
    cluster.advance("1m")
    equals = [cluster.submit(f"in-{queue}", gpu=8, queue=queue) for queue in ("default", "other")]
    cluster.advance("5m")
    assert [job.running for job in (elastic, *equals)] == [4, 0, 0]

    paying = cluster.submit("paying", gpu=8, queue="paying")
    urgent = cluster.submit("urgent", gpu=8, priority_class="urgent")
    cluster.advance("2m")
    assert [job.running for job in (elastic, paying, urgent)] == [2, 1, 1]


def test_small_jobs_are_packed_onto_one_node(cluster):
    jobs = [cluster.submit(f"small-{index}", gpu=1) for index in range(8)]
    cluster.advance("5s")
    assert [node for job in jobs for node in job.nodes] == jobs[0].nodes * 8 != []


def test_a_big_gang_starts_under_a_stream_of_small_jobs(cluster):
    big = None
    for index in range(16):
        cluster.submit(f"small-{index}", gpu=8, runs_for="12m")
        cluster.advance("5m")
        big = big or cluster.submit("big", 4, gpu=8)
    assert big.running == 4


def test_the_gate_counts_room_against_a_parents_capability(cluster):
    cluster.add_queue("lab", capability={keys.GPU: 8})
    gangs = []
    for name in "ab":
        cluster.add_queue(name, parent="lab")
        gate = {"schedulingGates": [{"name": keys.QUEUE_GATE}], "nodeSelector": {"pool": "absent"}}
        gangs.append(cluster.add_gang(name, gpu=8, queue=name, **gate))
    cluster.advance("5s")
    assert ["schedulingGates" in gang.pods[0].spec for gang in gangs] == [False, True]


def test_the_name_means_the_ready_configuration_unless_a_file_has_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = Path("gpu-cluster")
    assert load_config(locate_config(name)) == preset("gpu-cluster")
    assert not publishable(preset("gpu-cluster"), ["volcano"]).withheld
    name.write_text("actions: allocate")
    assert load_config(locate_config(name)).actions == ("allocate",)
    with pytest.raises(PumiceError, match="there is gpu-cluster"):
        preset("gpu")


def test_a_deleted_job_leaves_no_deadline_behind(cluster):
    job = cluster.submit("brief", 1, gpu=8)
    cluster.advance("1m")
    cluster.delete(job)
    cluster.advance("1m")
    assert cluster.scheduler.keeper.due() is None
