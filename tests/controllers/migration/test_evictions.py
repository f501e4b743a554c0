"""How a job evicts, and what holds it back."""

import json

import pytest

from pumice.api import keys
from pumice.api.effects import Delete, Evict
from tests.support.moves import budget, evicted, migration, outcome


def test_no_job_starts_before_it_has_passed_arbitration(cluster, web):
    cluster.apply(budget(0, app="web"))
    jobs = [cluster.apply(migration(f"web-{index}", name=f"move-{index}")) for index in range(2)]
    web.run(5)
    assert sorted(job.phase or "Pending" for job in jobs) == ["Pending", "Running"]
    assert len(cluster.list("Reservation")) == 1


@pytest.mark.parametrize("seen", [True, False])
def test_a_budget_holds_the_pod_until_it_allows_the_eviction(cluster, web, seen):
    guard = cluster.apply(budget(0 if seen else 1, app="web"))
    cluster.refuse(lambda request: 429 if isinstance(request, Evict) else None)
    job = cluster.apply(migration("web-0"))
    web.run(10)
    assert (job.phase, evicted(cluster)) == ("Running", [])
    assert [event.reason for event in job.events if event.warning] == ["Evicting"]
    assert sum(isinstance(write.effect, Evict) for write in cluster.writes) in ((0,) if seen else (3, 4))
    cluster.refuse(None)
    cluster.patch(guard, {"status": {"disruptionsAllowed": 1}})
    web.run(8)
    assert (job.phase, guard.status["disruptionsAllowed"]) == ("Succeeded", 0)


def test_evict_directly_reserves_nothing_and_the_delete_policy_passes_a_budget(cluster, web):
    cluster.apply(budget(0, app="web"))
    labels, options = {keys.EVICT_POLICY: "Delete"}, {"gracePeriodSeconds": 7}
    job = cluster.apply(migration("web-0", mode="EvictDirectly", labels=labels, deleteOptions=options))
    web.run(3)
    assert outcome(job) == ("Succeeded", None, 'Pod "default/web-0" has been evicted')
    deletes = [write.effect for write in cluster.writes if isinstance(write.effect, Delete)]
    assert ([each.grace_seconds for each in deletes], cluster.list("Reservation")) == ([7], [])


@pytest.mark.parametrize("obeyed", [True, False])
def test_a_soft_eviction_only_asks_and_is_withdrawn_if_the_job_fails(cluster, web, obeyed):
    pod = cluster.patch(
        cluster.get("Pod", "web-0"), {"metadata": {"labels": {keys.EVICT_POLICY: "SoftEviction"}}}
    )
    job = cluster.apply(migration("web-0", ttl="20s"))
    web.run(5)
    assert json.loads(pod.annotations[keys.SOFT_EVICTION])["initiator"] == "move"
    if obeyed:
        cluster.delete(pod)
    web.run(20)
    assert (job.phase, evicted(cluster)) == ("Succeeded" if obeyed else "Failed", [])
    assert keys.SOFT_EVICTION not in pod.annotations


def test_a_soft_eviction_is_withdrawn_if_the_job_is_deleted(cluster, web):
    pod = cluster.get("Pod", "web-0")
    job = cluster.apply(migration("web-0", labels={keys.EVICT_POLICY: "SoftEviction"}))
    web.run(5)
    assert keys.SOFT_EVICTION in pod.annotations
    cluster.delete(job)
    web.run(3)
    assert (keys.SOFT_EVICTION in pod.annotations, cluster.list("Reservation")) == (False, [])
