import pytest

from tests.support.cluster import Cluster

CONFIG = """
actions: enqueue, allocate
tiers: [{plugins: [{name: gang}, {name: resourcequota}, {name: predicates}]}]
"""
GPUS = "requests.nvidia.com/gpu"


def with_quota(hard, used=None, **spec):
    cluster = Cluster(CONFIG)
    cluster.add_nodes(4, gpu=8)
    identity = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "team", "namespace": "default"},
    }
    return cluster, cluster.apply(
        {**identity, "spec": {"hard": hard, **spec}, "status": {"used": used or {}}}
    )


def test_a_job_waits_for_its_quota_and_starts_as_soon_as_use_falls():
    cluster, quota = with_quota({GPUS: "16"}, {GPUS: "12"})
    job = cluster.submit("job", 2, gpu=4)
    elsewhere = cluster.submit("job", 2, gpu=4, namespace="other")
    cluster.advance("5s")
    assert (job.pods, elsewhere.running) == ([], 2)
    assert job.status["state"]["reason"] == "QuotaExceeded"
    assert job.status["state"]["message"] == (
        f'Not admitted: ResourceQuota "team" allows 16 {GPUS}; 12 {GPUS} is in use, '
        f"0 {GPUS} is admitted, and this needs 8 {GPUS}."
    )
    cluster.patch(quota, {"status": {"used": {GPUS: "8"}}})
    cluster.advance("2s")
    assert job.running == 2


@pytest.mark.parametrize("spelling", ["nvidia.com/gpu", GPUS])
def test_what_was_admitted_and_has_no_pods_yet_counts_even_after_a_restart(spelling):
    cluster, quota = with_quota({GPUS: "12"})
    spec = {"minResources": {spelling: "8"}}
    groups = [cluster.add_gang(name, 0, min_member=1, group_spec=spec) for name in "ab"]
    cluster.advance("5s")
    cluster.restart()
    cluster.advance("5s")
    assert [group.phase for group in groups] == ["Inqueue", "Pending"]
    cluster.delete(quota)
    cluster.advance("1s")
    assert groups[1].phase == "Inqueue"


def test_a_gangs_own_pods_are_not_counted_twice():
    cluster, _ = with_quota({"cpu": "4"}, {"cpu": "4"})
    gang = cluster.add_gang("bare", 2, cpu=2, group_spec={"minResources": {"cpu": "4"}})
    cluster.advance("2s")
    assert gang.running == 2


def test_pods_are_counted_and_a_scoped_quota_is_left_to_the_api_server():
    for spec, running in (({}, 0), ({"scopes": ["BestEffort"]}, 2)):
        cluster, _ = with_quota({"count/pods": "1"}, **spec)
        job = cluster.submit("job", 2)
        cluster.advance("2s")
        assert job.running == running
