"""The three outcomes of a bind, half-bound gangs, and restarts."""

import pytest

from pumice.api.effects import Bind, Read
from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster


def binds_of(name, status):
    return lambda request: status if isinstance(request, Bind) and request.pod.name == name else None


def binds(cluster):
    return [write for write in cluster.writes if isinstance(write.effect, Bind)]


def test_a_bound_pod_gets_one_scheduled_event(cluster):
    cluster.add_nodes(1)
    pod = cluster.add_pod("p")
    cluster.advance("2m")
    assert [(e.source, e.reason, e.message) for e in pod.events] == [
        ("volcano", "Scheduled", "Successfully assigned default/p to node-0")
    ]


def test_a_refused_bind_frees_the_room_says_so_and_backs_off(cluster):
    cluster.add_nodes(2, gpu=1)
    cluster.refuse(binds_of("a-0", 403))
    first, second = cluster.add_gang("a", gpu=1), cluster.add_gang("b", 2, gpu=1)
    cluster.advance(0.5)
    assert (first.bound, second.bound) == (0, 2)
    cluster.add_nodes(1, gpu=1)
    cluster.advance("1m")
    assert first.waiting_reason == "SchedulerError"
    assert 'Binding pod "a-0" to node "node-2" failed' in first.waiting_on
    assert len(binds(cluster)) < 15
    cluster.refuse(None)
    cluster.advance(10)
    assert first.bound == 1


def test_a_bind_whose_reply_is_lost_is_not_repeated(cluster):
    cluster.add_nodes(1, gpu=1)
    cluster.inject(Faults(watch_lag=2))
    cluster.refuse(binds_of("a-0", 0))
    first = cluster.add_gang("a", gpu=1)
    cluster.advance(10)
    assert (first.bound, len(binds(cluster))) == (1, 1)
    assert first.pods[0].reasons.count("Scheduled") == 1


@pytest.mark.parametrize("status", [409, 503])
def test_a_bind_in_doubt_keeps_its_room_until_a_read_settles_it(cluster, status):
    cluster.add_nodes(1, gpu=1)
    cluster.refuse(lambda request: 503 if isinstance(request, Read) else binds_of("a-0", status)(request))
    first, second = cluster.add_gang("a", gpu=1), cluster.add_gang("b", gpu=1)
    cluster.advance("2m")
    assert (first.bound, second.bound) == (0, 0)
    cluster.refuse(None)
    cluster.advance(15)
    assert first.bound + second.bound == 1


def test_a_half_bound_gang_keeps_its_room_and_is_completed(cluster):
    cluster.add_nodes(2, gpu=1)
    cluster.refuse(binds_of("a-1", 403))
    gang, rival = cluster.add_gang("a", 2, gpu=1), cluster.add_gang("b", gpu=1)
    cluster.advance(45)
    cluster.refuse(None)
    cluster.advance("2m")
    assert (gang.running, rival.bound) == (2, 0)


def test_a_gang_that_stays_half_bound_is_released_after_a_minute(cluster):
    cluster.add_nodes(2, gpu=1)
    cluster.refuse(binds_of("g-1", 403))
    gang = cluster.add_gang("g", 2, gpu=1)
    first = gang.pods[0]
    cluster.advance(59)
    assert gang.bound == 1
    cluster.advance(7)
    assert gang.bound == 0
    assert first.events[-1].reason == "Evict"
    assert "had only 1 of its 2 pods bound for 1m" in first.events[-1].message


def test_a_gang_is_half_bound_without_a_role_however_many_workers_it_has(cluster):
    cluster.add_nodes(1)
    cluster.refuse(binds_of("g-0", 403))
    pods = [{"role": "ps"}] + [{"role": "worker"}] * 3
    gang = cluster.add_gang("g", pods, min_member=2, group_spec={"minTaskMember": {"ps": 1, "worker": 1}})
    cluster.advance(59)
    assert gang.bound == 3
    cluster.advance(7)
    assert gang.bound == 0


def test_a_half_bound_gang_does_not_wait_for_ever_on_a_pod_that_never_leaves(cluster):
    cluster.add_nodes(2, gpu=1)
    stuck = cluster.add_pod("stuck", gpu=1, node="node-1", stops_after="never", schedulerName="other")
    cluster.delete(stuck)
    gang = cluster.add_gang("g", [{"node": "node-0"}, {}], gpu=1)
    cluster.advance(5)
    cluster.restart()
    cluster.advance(59)
    assert gang.bound == 1
    cluster.advance(7)
    assert gang.bound == 0


@pytest.mark.parametrize(
    "critical", [{"namespace": "kube-system"}, {"priority_class": "system-node-critical"}]
)
def test_conformance_spares_critical_pods_of_a_half_bound_gang(cluster, critical):
    cluster.invariants.enabled.discard("gangs")
    cluster.add_nodes(1)
    cluster.refuse(binds_of("g-1", 403))
    gang = cluster.add_gang("g", 2, **critical)
    cluster.advance("3m")
    assert gang.running == 1


@pytest.mark.parametrize("write", range(1, 25, 2))
def test_a_crash_at_any_write_leaves_no_gang_half_bound(write):
    cluster = Cluster(faults=Faults(crash_after_write=write))
    cluster.add_nodes(4, gpu=1)
    jobs = [cluster.submit(name, 3, gpu=1, runs_for="10s") for name in "ab"]
    cluster.advance(40)
    assert cluster.simulation.crashes == 1
    assert [job.phase for job in jobs] == ["Completed", "Completed"]


def test_after_a_restart_a_half_bound_gang_goes_before_a_more_urgent_one(cluster):
    cluster.add_nodes(2, gpu=1)
    cluster.add_priority_class("high", 100)
    cluster.advance(1)
    cluster.stop()
    urgent = cluster.add_gang("a", gpu=1, priority_class="high")
    half = cluster.add_gang("b", [{"node": "node-0"}, {}], gpu=1)
    cluster.start()
    cluster.advance(1)
    assert (half.bound, urgent.bound) == (2, 0)


def test_a_gang_that_lost_every_member_must_be_whole_anew_after_a_restart(cluster):
    cluster.add_nodes(1)
    gang = cluster.add_gang("g", 2)
    cluster.advance(5)
    for pod in gang.pods:
        cluster.delete(pod)
    cluster.advance(5)
    cluster.stop()
    cluster.add_pod("alone", group="g", node="node-0")
    cluster.start()
    cluster.advance(66)
    assert gang.bound == 0


def test_the_back_off_starts_afresh_once_binds_have_gone_well(cluster):
    cluster.add_nodes(1)
    cluster.refuse(binds_of("a-0", 403))
    gang = cluster.add_gang("a")
    cluster.advance("1m")
    cluster.refuse(binds_of("late", 403))
    cluster.advance("1m")
    cluster.add_pod("late", group="a")
    cluster.advance(0.5)
    assert gang.bound == 1
    cluster.refuse(None)
    cluster.advance(1)
    assert gang.bound == 2
