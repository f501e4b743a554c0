from pumice.api import keys
from pumice.runtime.problems import report_problem
from tests.support.cluster import Cluster
from tests.support.toys import idle, scripted


def test_a_problem_is_reported_once_and_withdrawn_when_it_is_mended():
    cluster = Cluster(core=scripted(lambda pod, now, failure: report_problem(pod, pod.labels.get("wrong"))))
    pod = cluster.add_pod("a", labels={"wrong": "queue"})
    cluster.advance("1m")
    cluster.restart()
    cluster.advance("1m")
    assert pod.annotations[keys.PROBLEM] == "queue"
    assert [(event.message, event.warning) for event in pod.events] == [("queue", True)]

    cluster.patch(pod, {"metadata": {"labels": {"wrong": None}}})
    cluster.advance("1m")
    assert keys.PROBLEM not in pod.annotations
    assert len(pod.events) == 1


def test_an_unreadable_object_says_so_until_it_reads():
    cluster = Cluster(core=scripted(idle))
    pod = cluster.add_pod("a", priority="high")
    cluster.advance("1m")
    assert "spec.priority" in pod.annotations[keys.PROBLEM]
    assert pod.reasons == ["Invalid"]

    cluster.stop()
    cluster.patch(pod, {"spec": {"priority": 1}})
    cluster.start()
    cluster.advance("1m")
    assert keys.PROBLEM not in pod.annotations
