"""`pumice job run --dry-run` on a real API server."""

import json

from tests.support import manifests
from tests.support.plane import eventually

JOBS = "jobs.batch.volcano.sh"


def test_a_dry_run_writes_nothing_and_the_real_run_then_agrees(plane, tmp_path):
    def run(*arguments):
        return plane.pumice("job", "run", *arguments, "-n", plane.namespace)

    def save(*names):
        tasks = [manifests.task("worker", 2, gpu=8)]
        jobs = [manifests.job(name, tasks, namespace=plane.namespace) for name in names]
        (path := tmp_path / "jobs.json").write_text(json.dumps({"kind": "List", "items": jobs}))
        return path

    def versions():
        kinds = (JOBS, "podgroups.scheduling.volcano.sh", "pods", "events")
        return {o["metadata"]["uid"]: o["metadata"]["resourceVersion"] for k in kinds for o in plane.list(k)}

    plane.use_crds("pumice")
    plane.add_nodes(2, gpu=8)
    blind = run("flags", "--dry-run")
    assert blind.returncode == 4
    assert "unknown, as no scheduler has published its configuration" in blind.stdout

    plane.run_pumice()
    eventually(lambda: "pumice.dev/scheduler-configuration" in plane.kubectl("get", "queues", "-o", "json"))
    before = versions()
    both = run("-f", save("train", "tune"), "--dry-run", "-o", "json")
    found = json.loads(both.stdout)
    assert (both.returncode, found["version"]) == (0, 1)
    starts, waits = sorted(found["jobs"], key=lambda job: job["verdict"])
    assert (starts["verdict"], waits["verdict"]) == ("Starts", "Waits")
    huge = run("flags", "--dry-run", "-R", "cpu=999", "-L", "cpu=999")
    assert (huge.returncode, "would not start even if" in huge.stdout) == (3, True)
    assert "more than one Job named" in run("-f", save("train", "train"), "--dry-run").stdout
    assert versions() == before == {}

    assert run("-f", save(starts["name"])).returncode == 0
    foretold = {pod["name"]: pod["node"] for pod in starts["pods"]}
    eventually(
        lambda: {p["metadata"]["name"]: p["spec"].get("nodeName") for p in plane.list("pods")} == foretold
    )
    taken = run(starts["name"], "--dry-run")
    assert (taken.returncode, "already exists" in taken.stdout) == (255, True)
