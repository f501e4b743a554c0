import pytest

from tests.support.cluster import Cluster
from tests.support.toys import idle, scripted


@pytest.fixture
def cluster():
    return Cluster(core=scripted(idle))


@pytest.mark.parametrize(("code", "phase"), [(None, "Succeeded"), (137, "Failed")])
def test_a_bound_pod_starts_runs_and_ends_as_its_annotations_say(cluster, code, phase):
    pod = cluster.add_pod("a", node="n", starts_after="10s", runs_for="1m", exit_code=code)
    seen = []
    for seconds in (9, 1, 59, 1):
        cluster.advance(seconds)
        seen.append(pod.phase)
    assert seen == ["Pending", "Running", "Running", phase]
    assert pod.object.status.container_statuses[0].state.terminated.exit_code == (code or 0)


def test_the_start_is_counted_from_the_bind(cluster):
    pod = cluster.add_pod("a", starts_after="10s")
    cluster.advance("1h")
    cluster.server.bind(pod.key, "n")
    cluster.advance("9s")
    assert pod.phase == "Pending"
    cluster.advance("1000h")
    assert pod.phase == "Running"
    assert pod.object.condition("PodScheduled").status == pod.object.condition("Ready").status == "True"


def test_a_deleted_pod_takes_its_time_to_stop(cluster):
    pod = cluster.add_pod("a", node="n", stops_after="20s")
    cluster.delete(pod)
    cluster.advance("19s")
    assert pod.object.terminating
    cluster.advance("1s")
    assert not pod.exists


def test_a_finalizer_keeps_a_stopped_pod(cluster):
    pod = cluster.add_pod("a", node="n")
    cluster.patch(pod, {"metadata": {"finalizers": ["example.com/keep"]}})
    cluster.delete(pod)
    cluster.advance("1m")
    assert pod.exists
    cluster.patch(pod, {"metadata": {"finalizers": None}})
    assert not pod.exists


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"runs_for": "soon"}, "run-for"), ({"runs_for": "1s", "exit_code": 256}, "exit-code")],
)
def test_a_bad_annotation_fails_the_pod_and_is_named(cluster, options, cause):
    pod = cluster.add_pod("a", node="n", **options)
    cluster.advance("1m")
    assert pod.phase == "Failed"
    assert cause in pod.status["message"]
