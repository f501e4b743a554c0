"""A preemption on a real API server."""

from tests.support import manifests
from tests.support.evictions import config
from tests.support.plane import eventually


def test_a_preemption_marks_its_victim_and_holds_the_room_across_a_restart(plane, tmp_path):
    conf = tmp_path / "scheduler.conf"
    conf.write_text(config())
    plane.use_crds("pumice")
    plane.add_nodes(2, gpu=8)
    plane.apply(manifests.priority_class("evicting", 100))
    pumice = plane.run_pumice(f"--scheduler-conf={conf}")
    workers = manifests.task("worker", 2, gpu=8, terminationGracePeriodSeconds=77)
    plane.create(manifests.job("low", [workers], min_available=1, namespace=plane.namespace))
    node = eventually(lambda: plane.get("pod", "low-worker-1")["spec"]["nodeName"])

    urgent = [manifests.task("worker", 1, gpu=8)]
    plane.create(manifests.job("high", urgent, priority_class="evicting", namespace=plane.namespace))
    assert (
        eventually(lambda: plane.get("pod", "low-worker-1")["metadata"]["deletionGracePeriodSeconds"]) == 77
    )
    victim = plane.get("pod", "low-worker-1")
    conditions = {condition["type"]: condition for condition in victim["status"]["conditions"]}
    assert conditions["DisruptionTarget"]["reason"] == "PreemptionByScheduler"
    assert conditions["PodScheduled"]["status"] == "True"
    [event] = eventually(lambda: plane.events(victim, "Evict"))
    assert f"Job {plane.namespace}/high takes its place" in event["message"]
    assert plane.get("pod", "high-worker-0")["status"]["nominatedNodeName"] == node

    assert pumice.stop() == 0
    second = plane.run_pumice(f"--scheduler-conf={conf}")
    plane.delete("pod", "low-worker-1", grace=0)
    assert eventually(lambda: plane.get("pod", "high-worker-0")["spec"]["nodeName"]) == node
    assert "deletionTimestamp" not in plane.get("pod", "low-worker-0")["metadata"]
    assert not plane.get("vcjob", "low")["status"].get("retryCount")
    assert "Traceback" not in pumice.log + second.log
