"""A gang starts whole or not at all."""

import pytest

from tests.support import manifests


def test_a_gang_waits_until_all_of_it_fits(cluster):
    cluster.add_nodes(2, gpu=8)
    cluster.add_gang("tuning", gpu=8, runs_for="5m")
    cluster.advance("1m")
    training = cluster.add_gang("training", 2, gpu=8)
    cluster.advance("3m")
    assert training.bound == 0
    cluster.advance("61s")
    assert training.running == 2


def test_a_gang_that_does_not_fit_leaves_the_room_to_one_that_does(cluster):
    cluster.add_nodes(2, gpu=8)
    large, small = cluster.add_gang("a-large", 3, gpu=8), cluster.add_gang("b-small", 2, gpu=8)
    cluster.advance(1)
    assert (large.bound, small.bound) == (0, 2)


def test_pods_beyond_the_minimum_start_as_room_comes(cluster):
    cluster.add_nodes(3, gpu=1)
    gang = cluster.add_gang("elastic", 5, min_member=2, gpu=1)
    cluster.advance(5)
    assert (gang.running, gang.phase) == (3, "Running")
    assert "3 Insufficient nvidia.com/gpu" in gang.waiting_on
    cluster.add_nodes(1, gpu=1)
    cluster.advance()
    assert gang.bound == 4


def test_a_gang_waits_for_its_last_pod_to_be_created(cluster):
    cluster.add_nodes(1)
    gang = cluster.add_gang("g", 2, min_member=3)
    cluster.advance(5)
    assert (gang.bound, gang.waiting_reason) == (0, "NotEnoughTasks")
    assert gang.waiting_on == 'PodGroup "g" has 2 usable pods, and needs 3 (minMember).'
    cluster.add_pod("last", group="g")
    cluster.advance()
    assert gang.bound == 3


def test_a_gated_pod_holds_its_gang_back_until_the_gate_is_lifted(cluster):
    cluster.add_nodes(1)
    gang = cluster.add_gang("g", [{}, {"schedulingGates": [{"name": "example.com/wait"}]}])
    cluster.advance(5)
    assert gang.bound == 0
    assert 'Pod "g-1" waits: it is gated by example.com/wait.' in gang.waiting_on
    cluster.patch(gang.pods[1], {"spec": {"schedulingGates": None}})
    cluster.advance()
    assert gang.bound == 2


def test_each_role_gets_its_minimum_before_any_gets_more(cluster):
    cluster.add_nodes(1, cpu=3)
    pods = [{"role": "worker"}] * 4 + [{"role": "ps"}]
    gang = cluster.add_gang("g", pods, min_member=3, group_spec={"minTaskMember": {"ps": 1, "worker": 2}})
    cluster.advance(1)
    assert [pod.name for pod in gang.pods if pod.node] == ["g-0", "g-1", "g-4"]


def test_spare_workers_do_not_make_up_for_a_missing_role(cluster):
    cluster.add_nodes(1)
    gang = cluster.add_gang("g", 3, role="worker", min_member=2, group_spec={"minTaskMember": {"ps": 1}})
    cluster.advance(5)
    assert gang.bound == 0
    assert 'has 0 usable pods of task "ps", and needs 1 (minTaskMember)' in gang.waiting_on


def test_role_minimums_that_exceed_the_gangs_are_ignored(cluster):
    cluster.add_nodes(1)
    gang = cluster.add_gang("g", 2, role="worker", group_spec={"minTaskMember": {"ps": 1, "worker": 2}})
    cluster.advance(1)
    assert gang.bound == 2


@pytest.mark.parametrize("sizes", [(30, 50), (50, 30)])
@pytest.mark.parametrize("nodes", [(53, 31), (31, 53)])
def test_a_gang_of_mixed_sizes_fits_in_any_order(cluster, sizes, nodes):
    for cpu in nodes:
        cluster.add_nodes(1, cpu=cpu)
    job = cluster.submit("mixed", tasks=[manifests.task(n, cpu=c) for n, c in zip("ab", sizes, strict=True)])
    cluster.advance(5)
    assert job.running == 2


def test_a_member_does_not_take_the_only_node_that_another_can_use(cluster):
    cluster.add_node("special", cpu=5, labels={"disk": "fast"})
    cluster.add_node("plain", cpu=4)
    gang = cluster.add_gang("g", [{"cpu": 4}, {"cpu": 3, "nodeSelector": {"disk": "fast"}}])
    cluster.advance(1)
    assert gang.nodes == ["plain", "special"]


def test_a_gang_makes_its_minimum_without_a_pod_that_fits_nowhere(cluster):
    cluster.add_nodes(2, cpu=4)
    gang = cluster.add_gang("g", [{"cpu": 5}, {}, {}], min_member=2)
    cluster.advance(1)
    assert [bool(pod.node) for pod in gang.pods] == [False, True, True]


def _promise_terminating_room(cluster):
    cluster.add_nodes(2, gpu=1)
    old = cluster.add_gang("old", gpu=1, stops_after="20s")
    cluster.advance(1)
    gang = cluster.add_gang("g", 2, gpu=1)
    cluster.delete(old.pods[0])
    cluster.advance(5)
    return gang


def test_room_is_held_for_a_gang_while_terminating_pods_leave(cluster):
    gang = _promise_terminating_room(cluster)
    late = cluster.add_gang("late", gpu=1)
    cluster.advance(5)
    assert (gang.bound, late.bound) == (0, 0)
    assert "Room is held for it" in gang.waiting_on
    cluster.advance(11)
    assert (gang.bound, late.bound) == (2, 0)


def test_a_pod_that_changes_its_group_gives_up_the_room_held_for_it(cluster):
    gang = _promise_terminating_room(cluster)
    other = cluster.apply(manifests.pod_group("other", 1))
    cluster.patch(gang.pods[0], {"metadata": {"annotations": {"scheduling.k8s.io/group-name": "other"}}})
    cluster.advance(1)
    assert other.bound == 1


def test_more_pods_than_one_cycle_places_are_all_bound_at_once(cluster):
    cluster.add_nodes(3, cpu=100)
    gang = cluster.add_gang("many", 250, min_member=1)
    idle = cluster.add_gang("idle", 2, cpu=None)
    cluster.advance()
    assert (gang.bound, idle.bound) == (250, 2)


def test_freed_room_wakes_only_as_much_of_a_backlog_as_could_be_admitted(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.add_priority_class("urgent", 100)
    cluster.submit("first", gpu=8, runs_for="30s")
    cluster.advance(5)
    backlog = [cluster.submit(f"j{index:02}", gpu=2) for index in range(20)]
    backlog.append(cluster.submit("urgent", gpu=2, priority_class="urgent"))
    cluster.advance(5)
    tried = {gang: gang.failures for gang in cluster.scheduler.state.gangs.values() if not gang.admitted}
    cluster.advance(30)
    assert [job.name for job in backlog if job.running] == ["j00", "j01", "j02", "urgent"]
    assert [gang.failures - before for gang, before in tried.items() if not gang.admitted] == [0] * 17
