"""`pumice simulate` on what a real API server hands out."""

import json

from tests.replay.test_command import simulate
from tests.support import manifests as m
from tests.support.plane import eventually


def test_kubectl_output_replays_the_past_and_a_snapshot_goes_on_from_the_present(plane, tmp_path):
    def submit(name, phase, **options):
        plane.create(m.job(name, [m.task("w", 2, gpu=8, **options)], namespace=plane.namespace))
        eventually(lambda: plane.get("vcjob", name).get("status", {}).get("state", {}).get("phase") == phase)

    def jobs(path):
        data = json.loads(simulate(str(path), "-o", "json").stdout)
        return {job["name"]: job for job in data["jobs"]}, data["pods"]

    plane.use_crds("pumice")
    plane.add_nodes(2, gpu=8)
    plane.start_kubelet()
    plane.run_pumice()
    submit("done", "Completed", runs_for="1s")
    submit("runs", "Running", runs_for="1h")
    submit("waits", "Pending", runs_for="2h")
    nodes = {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in plane.list("pods")}
    saved = plane.kubectl("get", "nodes,queues,vcjob,podgroups,pods", "-n", plane.namespace, "-o", "yaml")
    (tmp_path / "saved.yaml").write_text(saved)
    (tmp_path / "snapshot.json").write_text(plane.pumice("snapshot", check=True).stdout)

    past, pods = jobs(tmp_path / "saved.yaml")
    assert past["done"]["runs"] == [[0, 1]]
    assert len(pods) == 6
    present, pods = jobs(tmp_path / "snapshot.json")
    assert present.keys() == {"runs", "waits"}
    assert all(pod["node"] == nodes[pod["name"]] for pod in pods if pod["job"] == "runs")
    for found in (past, present):
        assert 3500 < found["runs"]["ended"] == found["waits"]["started"] < 3700
        assert found["waits"]["ended"] - found["waits"]["started"] == 7200
