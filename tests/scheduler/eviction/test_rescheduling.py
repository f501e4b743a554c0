"""Pods move from hot nodes to cold ones."""

import pytest

from pumice.api import keys
from pumice.api.effects import Delete
from tests.scheduler.test_usage import PROMETHEUS, answer, vector
from tests.support.cluster import Cluster
from tests.support.shuffle import (
    RESCHEDULING,
    config,
    crowded,
    effects,
    measure,
    on_eviction,
    shuffled,
    spare_node,
)


def test_the_least_urgent_pods_move_until_the_node_would_be_cool():
    cluster = crowded("interval: 1m,")
    cluster.add_priority_class("high", 100)
    urgent = cluster.submit("urgent", 2, cpu=2, min_available=1, priority_class="high")
    lesser = cluster.submit("lesser", 3, cpu=2, min_available=1)
    spare_node(cluster)
    cluster.advance("10m")
    assert shuffled(cluster) == []  # There are no readings yet.
    measure(cluster, hot=85, cold=5)
    cluster.advance("4m")  # The same reading moves no more.
    assert [pod.node for pod in urgent.pods] == ["hot", "hot"]
    assert sorted(pod.node for pod in lesser.pods) == ["cold", "cold", "hot"]
    assert {each.cause.plugin for each in effects(cluster) if isinstance(each, Delete)} == {"rescheduling"}
    assert len(shuffled(cluster)) == 2


@pytest.mark.parametrize(
    ("arguments", "node", "job", "loads", "moved"),
    [
        ("", {}, {}, {}, 3),
        ("", {}, {}, {"cold": 30}, 0),
        ("", {}, {}, {"hot": 50}, 0),
        ("", {"taints": ["other=team"]}, {}, {}, 0),
        ("", {"unschedulable": True}, {}, {}, 0),
        ("", {"pods": 2}, {}, {}, 2),
        ("", {}, {"nodeSelector": {"kubernetes.io/hostname": "hot"}}, {}, 0),
        ("", {}, {"min_available": 5}, {}, 1),
        ("", {}, {"min_available": 6}, {}, 0),
        ("queueSelector: [other],", {}, {}, {}, 0),
        ("labelSelector: {app: web},", {}, {}, {}, 0),
        ("queueSelector: [default], labelSelector: {app: web},", {}, {"labels": {"app": "web"}}, {}, 3),
    ],
)
def test_a_pod_moves_only_if_it_may_and_a_cold_node_would_take_it(arguments, node, job, loads, moved):
    cluster = crowded(arguments)
    cluster.submit("job", 6, **{"min_available": 1} | job)
    spare_node(cluster, **node)
    measure(cluster, **{"hot": 80, "cold": 5} | loads)
    assert len(shuffled(cluster)) == moved


def test_oversubscription_does_not_make_more_pods_move():
    cluster = crowded()
    cluster.submit("job", 8, min_available=1)
    spare_node(cluster)
    for name in ("hot", "cold"):
        extra = {keys.OVERSUBSCRIPTION_CPU: "10000"}
        cluster.patch(cluster.get("Node", name), {"metadata": {"annotations": extra}})
    measure(cluster, hot=80, cold=5)
    assert len(shuffled(cluster)) == 3


def test_a_pod_that_nothing_would_replace_is_not_moved():
    cluster = crowded()
    cluster.add_gang("bare", 6, min_member=1)
    spare_node(cluster)
    measure(cluster, hot=80, cold=5)
    assert shuffled(cluster) == []


@pytest.mark.parametrize("action", ["RestartJob", "TerminateJob"])
def test_no_job_is_restarted_or_ended_to_even_out_load(action):
    cluster = crowded()
    job = cluster.submit("job", 6, min_available=1, job_spec=on_eviction(action))
    spare_node(cluster)
    measure(cluster, hot=80, cold=5)
    assert (shuffled(cluster), job.running) == ([], 6)


def test_a_moved_pod_is_not_packed_back_onto_its_node():
    cluster = Cluster(config(f"{RESCHEDULING % ''}, {{name: binpack, arguments: {{binpack.weight: 10}}}}"))
    cluster.add_node("hot", cpu=10)
    job = cluster.submit("job", 6, min_available=1)
    spare_node(cluster)
    measure(cluster, hot=55, cold=5)
    cluster.advance("2m")
    assert sorted(pod.node for pod in job.pods) == ["cold", *["hot"] * 5]


def test_a_pod_that_heats_any_node_is_not_chased():
    cluster = crowded("interval: 1m,")
    job = cluster.submit("job")
    spare_node(cluster)
    for _ in range(10):
        measure(cluster, **{"hot": 5, "cold": 5} | {job.pods[0].node: 70})
        cluster.advance("2m")
    assert len(shuffled(cluster)) == 1


def test_an_average_that_still_holds_a_moved_pod_costs_its_node_no_other():
    cluster = Cluster(config(RESCHEDULING % "interval: 1m,") + f"metrics: {PROMETHEUS}")
    cluster.add_node("hot", cpu=10)
    cluster.submit("job", 6, min_available=1)
    spare_node(cluster)
    answer(cluster, vector(hot=(55, 1, 0), cold=(5, 1, 0)))
    cluster.advance("10m")
    assert len(shuffled(cluster)) == 1
    cluster.advance("3m")
    assert len(shuffled(cluster)) == 2
