"""Each invariant fails for a scheduler that breaks it, and only then."""

import pytest

from pumice.api.effects import Bind, Delete, WakeAt
from pumice.simulator.faults import Faults
from pumice.simulator.invariants import Violation
from tests.support.cluster import Cluster
from tests.support.toys import bind_blindly, scripted

SKIP = {"labels": {"skip": ""}}


def blind_cluster(decide=bind_blindly, faults=None, **node):
    cluster = Cluster(core=scripted(decide), faults=faults)
    cluster.add_nodes(1, **node)
    return cluster


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"gpu": 1}, "2 nvidia.com/gpu, of 1"),
        ({"gpu": 0}, "1 nvidia.com/gpu, of 0"),
        ({"pods": 1}, "2 pods, of 1"),
    ],
)
@pytest.mark.parametrize("faults", [None, Faults(watch_lag=2, write_delay=1)])
def test_overbooking_a_node_is_caught(node, message, faults):
    cluster = blind_cluster(faults=faults, **{"gpu": 8, **node})
    cluster.add_gang("g", 2, gpu=1, min_member=1)
    with pytest.raises(Violation, match=f"Node node-0 to {message}"):
        cluster.advance("1m")


def test_a_terminating_pod_holds_its_room_and_a_finished_one_does_not():
    cluster = blind_cluster(gpu=1)
    cluster.add_pod("done", gpu=1, runs_for="1s")
    cluster.advance("2s")
    leaving = cluster.add_pod("leaving", gpu=1, stops_after="30s")
    cluster.advance("1s")
    cluster.delete(leaving)
    cluster.add_pod("early", gpu=1)
    with pytest.raises(Violation, match="default/early"):
        cluster.advance()


def test_pods_of_other_schedulers_count_but_are_not_held_against_pumice():
    cluster = blind_cluster(gpu=1)
    cluster.add_pod("foreign", gpu=2, node="node-0")
    cluster.add_pod("needs-no-gpu")
    cluster.advance("1s")
    cluster.add_pod("ours", gpu=1)
    with pytest.raises(Violation, match=r"3 nvidia\.com/gpu"):
        cluster.advance()


def test_pumice_is_not_blamed_for_what_it_could_not_have_seen_yet():
    cluster = blind_cluster(faults=Faults(watch_lag=2), gpu=1)
    cluster.add_pod("foreign", gpu=1, node="node-0")
    racing = cluster.add_pod("racing", gpu=1)
    cluster.advance("10s")
    assert racing.node
    cluster.add_pod("late", gpu=1)
    with pytest.raises(Violation, match="default/late"):
        cluster.advance("10s")


def test_a_bind_past_the_capability_of_a_queue_is_caught():
    cluster = blind_cluster()
    cluster.add_queue("team", capability={"cpu": "10"})
    cluster.add_gang("fits", 2, cpu=5, queue="team")
    cluster.add_gang("elsewhere", 1, cpu=5)
    cluster.advance("1s")
    cluster.add_gang("over", 1, cpu="1m", queue="team")
    with pytest.raises(Violation, match="Queue team to 10001m cpu, of 10"):
        cluster.advance()


def test_without_faults_half_a_gang_is_caught_at_once():
    cluster = blind_cluster()
    cluster.add_gang("g", [{}, SKIP])
    with pytest.raises(Violation, match="gang default/g is half bound: 1 pods, for 0s"):
        cluster.advance()


def test_a_gang_that_lacks_a_role_is_half_bound():
    cluster = blind_cluster()
    members = [{"role": "worker"}, {"role": "worker"}, {"role": "ps", **SKIP}]
    cluster.add_gang("g", members, min_member=2, group_spec={"minTaskMember": {"ps": 1, "worker": 1}})
    with pytest.raises(Violation, match="half bound"):
        cluster.advance()


def refuse_second_member(request):
    return 403 if isinstance(request, Bind) and request.pod.name == "g-1" else None


def test_after_a_refused_bind_half_a_gang_is_caught_once_its_release_is_overdue():
    cluster = blind_cluster()
    cluster.refuse(refuse_second_member)
    cluster.add_gang("g", 2)
    cluster.advance("90s")
    with pytest.raises(Violation, match="half bound"):
        cluster.advance("10s")


def test_half_a_gang_that_is_released_in_time_is_no_violation():
    def release(pod, now, failure):
        if pod.spec.node_name and not pod.terminating:
            return [Delete(pod) if now >= pod.created + 60 else WakeAt(pod.created + 60)]
        return bind_blindly(pod, now, failure)

    cluster = blind_cluster(release)
    cluster.refuse(refuse_second_member)
    gang = cluster.add_gang("g", 2)
    cluster.advance("10m")
    assert gang.bound == 0


def test_a_gang_may_lose_a_member_but_must_start_whole_again_after_losing_all():
    cluster = blind_cluster()
    gang = cluster.add_gang("g", 2)
    cluster.advance("1s")
    for pod in gang.pods:
        cluster.delete(pod)
        cluster.advance("10m")
    cluster.add_pod("g-0", group="g")
    with pytest.raises(Violation, match="half bound"):
        cluster.advance()
