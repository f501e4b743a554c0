"""From the plan to the claimant's start: nominations, deletions, and what may go wrong between."""

import itertools

import pytest

from pumice.api.effects import Delete, Patch
from pumice.simulator.faults import Faults
from tests.support.evictions import Scene


def nominations(gang):
    return [pod.status.get("nominatedNodeName") for pod in gang.pods]


def test_only_the_room_that_is_needed_is_taken_and_it_is_held_across_a_restart(scene):
    scene.add_nodes(4, gpu=8)
    low = scene.low("low", 32, gpu=1, min_member=1, stops_after="20s")
    high = scene.high(2, gpu=4)
    assert (low.running, high.running) == (24, 0)
    assert "Room is held" in high.waiting_on
    assert all(nominations(high))

    scene.restart()
    thief = scene.low("thief", gpu=1)
    scene.advance("20s")
    assert (low.running, high.running, thief.running) == (24, 2, 0)
    scene.assert_quiet()


def test_a_job_of_eleven_loses_one_pod_and_no_retry(scene):
    scene.add_nodes(1, cpu=11)
    elastic = scene.submit("elastic", 11, min_available=1, queue="a")
    scene.advance(5)
    high = scene.high(cpu=1, wait=60)
    assert (elastic.running, high.running, len(scene.victims)) == (10, 1, 1)
    assert not elastic.status.get("retryCount")
    scene.assert_quiet()


def test_a_job_that_restarts_on_eviction_spends_no_retry(scene):
    scene.add_nodes(2, gpu=8)
    spec = {"maxRetry": 1, "policies": [{"event": "PodEvicted", "action": "RestartJob"}]}
    job = scene.submit("job", 2, gpu=8, queue="a", job_spec=spec)
    scene.advance(5)
    high = scene.high(gpu=8, runs_for="1m", wait=30)
    assert (high.running, job.running) == (1, 0)
    scene.advance("3m")
    assert (job.running, job.status.get("retryCount", 0)) == (2, 0)


def test_a_victim_is_marked_and_told_who_takes_its_place(scene):
    scene.add_nodes(1, gpu=8)
    low = scene.low("low", gpu=8, stops_after="90s", terminationGracePeriodSeconds=90)
    [pod] = low.pods
    high = scene.high(gpu=8, wait=80)
    assert pod.object.condition("DisruptionTarget").reason == "PreemptionByScheduler"
    [event] = [event for event in pod.events if event.reason == "Evict"]
    assert f"because of {scene.action}: PodGroup default/high takes its place, as " in event.message
    assert "Evict" in low.reasons
    assert pod.manifest["metadata"]["deletionGracePeriodSeconds"] == 90
    assert (high.bound, scene.victims) == (0, ["low-0"])
    scene.advance(15)
    assert high.bound == 1


def test_no_second_round_is_taken_while_the_first_terminates(scene):
    scene.add_nodes(3, gpu=8)
    scene.low("low", 3, gpu=8, min_member=1, stops_after="1h", terminationGracePeriodSeconds=600)
    scene.high(gpu=8, wait="3m")
    scene.restart()
    scene.advance("3m")
    assert len(scene.victims) == 1


def test_the_room_is_released_when_the_claimant_leaves(scene):
    scene.add_nodes(1, gpu=8)
    scene.low("low", gpu=8, stops_after="20s")
    high = scene.high(2, gpu=4)
    scene.delete(high.pods[0])
    other = scene.low("other", gpu=8)
    assert nominations(high) == [None]
    scene.advance(30)
    assert other.running == 1


@pytest.mark.parametrize(
    ("action", "when"), [("preempt", "crash_after_write"), ("gangreclaim", "crash_before_write")]
)
def test_a_crash_at_any_write_costs_no_further_victim(action, when):
    for count in itertools.count(1):
        scene = Scene(action)
        scene.add_nodes(3, gpu=8)
        job = scene.submit("low", 3, gpu=8, min_available=1, queue="a", stops_after="10s")
        scene.advance(5)
        write = len(scene.writes) + count
        scene.inject(Faults(**{when: write}))
        high = scene.high(2, gpu=8, wait=30)
        assert (high.running, job.running, len(scene.victims)) == (2, 1, 2), count
        assert not job.status.get("retryCount")
        if len(scene.writes) < write:
            break


def test_a_namesake_of_the_victim_is_not_deleted_in_its_place():
    scene = Scene("preempt")
    scene.add_nodes(1, gpu=8)
    [pod] = scene.low("low", gpu=8).pods

    def swap(request):
        if isinstance(request, Delete):
            scene.refuse(None)
            scene.delete(pod, grace=0)
            scene.add_pod(pod.name, group="low")

    scene.refuse(swap)
    assert (scene.high(gpu=8).bound, pod.running) == (1, 1)


@pytest.mark.parametrize("status", [403, 503])
def test_a_refused_deletion_is_explained_and_lets_nobody_past_the_capability(status):
    scene = Scene("preempt")
    scene.add_nodes(4, gpu=8)
    scene.add_queue("a", capability={"nvidia.com/gpu": "8"})
    low = scene.low("low", gpu=8)
    other = scene.low("other", gpu=4)
    scene.refuse(lambda request: status if isinstance(request, Delete) else None)
    high = scene.high(gpu=4, wait=12)
    assert (low.running, high.bound, other.bound, nominations(high)) == (1, 0, 0, [None])
    assert ("refusal to delete" if status == 403 else "Evicting pods for it failed") in high.waiting_on
    scene.refuse(None)
    scene.advance(70)
    assert (low.running, high.running, other.running) == (0, 1, 1)


def test_another_victim_is_found_for_one_that_cannot_be_deleted(scene):
    scene.add_nodes(2, gpu=8)
    scene.low("low", 2, gpu=8, min_member=1)
    scene.refuse(
        lambda request: 403 if isinstance(request, Delete) and request.target.name == "low-1" else None
    )
    assert (scene.high(gpu=8).bound, scene.victims) == (1, ["low-0"])


def test_nothing_is_evicted_until_the_nominations_are_stored():
    scene = Scene("preempt")
    scene.add_nodes(1, gpu=8)
    scene.low("low", gpu=8)
    scene.refuse(lambda r: 503 if isinstance(r, Patch) and "nominatedNodeName" in str(r.body) else None)
    scene.high(gpu=8, wait=60)
    assert scene.victims == []
