"""Whenever Pumice dies, a migration ends as it would have: no room leaks and no pod is evicted twice."""

import pytest

from pumice.api import keys
from pumice.api.eviction_counts import read_counts
from pumice.api.kubernetes.pod import Pod
from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster
from tests.support.moves import Workload, evicted, migration, training

STORIES = ("ReplicaSet", "StatefulSet", "gang", "no room")


def play(story, faults, seconds=12):
    """Gives the cluster, and the numbers of the writes that the migration took."""
    cluster = Cluster()
    if story == "gang":
        policies = [{"event": "PodEvicted", "action": "RestartJob"}]
        cap = {keys.MAX_COOLDOWN_TIMES: "1"}
        owner = training(cluster, pods=2, nodes=4, wish="gang", policies=policies, annotations=cap)
        run, sources = cluster.advance, [pod.uid for pod in owner.pods]
    else:
        cluster.add_nodes(1 if story == "no room" else 2, gpu=8)
        web = Workload(cluster, story.replace("no room", "StatefulSet"), gpu=4, stops_after="2s")
        web.run(2)
        owner, run, sources = web.handle, web.run, [web.handle.pods[0].uid] * (story != "no room")
    first, stopped = len(cluster.writes) + 1, set()

    def note(stored, deleted):
        if stored.kind is Pod and (deleted or stored.object.terminating):
            stopped.add(stored.object.uid)

    cluster.server.watchers.append(note)
    cluster.inject(faults)
    job = cluster.apply(migration(owner.pods[0].name, ttl="5s" if story == "no room" else "20m"))
    run(seconds)
    cluster.inject()
    run(seconds // 2)

    assert (stopped, owner.running) == (set(sources), 2)
    kept = cluster.list("Reservation")
    if story == "no room":
        assert (job.status["reason"], kept) == ("Timeout", [])
    else:
        assert (job.phase, [each.phase for each in kept]) == ("Succeeded", ["Succeeded"] * len(sources))
    if story == "gang":
        assert owner.status.get("retryCount", 0) == 0
        assert [count.evictions for count in read_counts(owner.object).values()] == [1, 1]
    return cluster, range(first, len(cluster.writes) + 1)


@pytest.mark.parametrize("when", ["crash_before_write", "crash_after_write"])
@pytest.mark.parametrize("story", STORIES)
def test_a_crash_at_any_write_leaks_no_room_and_evicts_no_pod_twice(story, when):
    for write in play(story, Faults())[1]:
        cluster, _ = play(story, Faults(**{when: write}))
        assert cluster.simulation.crashes == 1
        assert len(evicted(cluster)) == len(set(evicted(cluster)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("story", STORIES)
def test_lag_lost_replies_and_crashes_together_change_nothing(story, seed):
    play(story, Faults.everything(seed), seconds=120)
