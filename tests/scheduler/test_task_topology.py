from collections import Counter

import pytest

from pumice.api import keys
from pumice.scheduler.config import DEFAULT
from pumice.scheduler.plugins.task_topology.room import Room
from tests.support import manifests
from tests.support.cluster import Cluster

CONFIG = DEFAULT + "      - {name: task-topology, arguments: {task-topology.weight: 10}}\n"


@pytest.fixture
def cluster():
    cluster = Cluster(CONFIG)
    cluster.add_nodes(4, gpu=8)
    return cluster


def notes(together=None, apart=None, order=None):
    given = {keys.TASK_AFFINITY: together, keys.TASK_ANTI_AFFINITY: apart, keys.TASK_ORDER: order}
    return {key: text for key, text in given.items() if text}


def submit(cluster, annotations, ps=2, workers=4, gpu=1, **options):
    least = {"min_available": 0} if "min_available" in options else {}
    tasks = [manifests.task("ps", ps, **least), manifests.task("worker", workers, gpu=gpu, **least)]
    job = manifests.job("train", tasks, **options)
    job["metadata"]["annotations"] = annotations
    handle = cluster.apply(job)
    cluster.advance("10s")
    return handle


def layout(job):
    """The first letters of the roles on each node."""
    roles = {}
    for pod in job.pods:
        if pod.node:
            roles[pod.node] = roles.get(pod.node, "") + pod.annotations[keys.TASK_SPEC][0]
    return sorted(roles.values())


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        (notes("ps,worker"), ["ppwwww"]),
        (notes("ps,worker", "ps"), ["pww", "pww"]),
        (notes(" ps , worker ;", "ps;", "worker, ps"), ["pww", "pww"]),
        (notes("worker;ps", "ps,worker"), ["pp", "wwww"]),
        (notes("ps,worker", "ps;worker"), ["pw", "pw", "w", "w"]),
    ],
)
def test_tasks_go_together_and_apart_as_a_job_says(cluster, annotations, expected):
    job = submit(cluster, annotations)
    assert (layout(job), job.annotations.get(keys.COOLDOWN_WARNINGS)) == (expected, None)


def test_a_bucket_starts_where_all_of_it_fits():
    cluster = Cluster(CONFIG.replace("- name: nodeorder", ""))
    cluster.add_nodes(2, gpu=8)
    cluster.add_pod("other", node="node-0", gpu=4, cpu=32)
    assert layout(submit(cluster, notes("ps,worker"), gpu=2)) == ["ppwwww"]


def test_the_wishes_never_keep_a_gang_from_starting(cluster):
    job = submit(cluster, notes("ps,worker", "ps"), ps=6, workers=8, gpu=4)
    assert job.running == 14
    assert sorted(roles.count("p") for roles in layout(job)) == [1, 1, 2, 2]


def test_a_podgroups_late_pods_join_and_avoid_those_that_run(cluster):
    gang = cluster.add_gang("train", [{"role": "ps", "node": "node-2"}])
    cluster.patch(gang, {"metadata": {"annotations": notes("ps,worker", "ps")}})
    cluster.advance("5s")
    cluster.restart()
    for index, role in enumerate(["worker", "ps", "worker"]):
        cluster.add_pod(f"late-{index}", group="train", role=role)
        cluster.advance("5s")
    assert layout(gang) == ["pw", "wp"]


@pytest.mark.parametrize(("order", "first"), [("a,b", "a"), ("b,a", "b"), ("b", "b")])
def test_the_task_order_says_who_gets_scarce_room(cluster, order, first):
    gang = cluster.add_gang("train", [{"role": role} for role in "abababab"], min_member=1, gpu=8)
    cluster.patch(gang, {"metadata": {"annotations": notes(order=order)}})
    cluster.advance("5s")
    assert Counter(layout(gang)) == {first: 4}


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        (notes("ps,wroker", "ps"), 'the Job has no such task; did you mean "worker"?'),
        (notes("ps worker", "ps"), "it is not a task name"),
        (notes(None, "ps", "ps,worker,ps"), 'a second "ps"'),
        (notes("ps", "ps"), "the anti-affinity says the opposite"),
        (notes("ps," * 300, "ps"), "more than 256 names"),
    ],
)
def test_a_mistake_is_told_once_on_the_job_and_the_rest_holds(cluster, annotations, words):
    job = submit(cluster, annotations)
    [event] = [event for event in job.events + job.group.events if event.reason == "Invalid"]
    assert words in event.message
    assert event.message == job.annotations[keys.COOLDOWN_WARNINGS]
    assert (job.running, len(set(job.nodes[:2]))) == (6, 2)


def test_a_mistake_on_a_podgroup_is_told_until_it_is_mended(cluster):
    gang = cluster.add_gang("train")
    for text, told in (("[ps]", True), ("ps", False)):
        cluster.patch(gang, {"metadata": {"annotations": notes(text)}})
        cluster.advance("5s")
        assert (keys.COOLDOWN_WARNINGS in gang.annotations) == told


def test_the_room_that_is_remembered_follows_the_nodes(cluster):
    room = Room(cluster.scheduler.state)

    def pods_of(gpus):
        return sorted(filter(None, room.pods_of({keys.GPU: gpus}).tolist()))

    cluster.advance("1s")
    assert pods_of(2.0) == [4, 4, 4, 4]
    submit(cluster, {}, ps=0, workers=1, gpu=3)
    assert pods_of(2.0) == [2, 4, 4, 4]
    assert pods_of(1.0) == [5, 8, 8, 8]
