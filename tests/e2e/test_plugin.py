"""The example plugin, installed by pip and run by `pumice run`."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import manifests
from tests.support.plane import eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
NEEDS = "example.com/min-gpu-memory"


def test_the_installed_example_places_explains_fails_closed_and_outlives_a_bad_reload(plane, tmp_path):
    source, target = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "site"
    # The build backend is a pinned development dependency, so this needs no index.
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, f"--target={target}", source], check=True, timeout=120)
    plane.use_crds("pumice")
    for memory in ("16000", "80000", "40000"):
        plane.add_nodes(1, prefix=f"gpu{memory}", labels={"nvidia.com/gpu.memory": memory})
    config = source / "scheduler.conf"
    running = plane.run_pumice(f"--scheduler-conf={config}", env={"PYTHONPATH": target})

    def submit(name, needs):
        plane.create(manifests.pod(name, namespace=plane.namespace, annotations={NEEDS: needs}))

    def node_of(name):
        return eventually(lambda: plane.get("pod", name)["spec"]["nodeName"])

    def waits(name, reason):
        def message():
            [condition] = plane.get("pod", name)["status"]["conditions"] or [{}]
            return condition["reason"] == reason and condition["message"]

        return eventually(message)

    for name, needs in {"typo": "lots", "huge": "90000", "medium": "30000"}.items():
        submit(name, needs)
    assert node_of("medium") == "gpu40000-0"
    assert waits("huge", "Unschedulable") == "0/3 nodes are available: 3 node(s) had too little GPU memory."
    assert 'Plugin "gpu-memory" failed: ValueError' in waits("typo", "SchedulerError")
    assert running.log.count("Traceback") == 1

    config.write_text(config.read_text().replace("weight: 2", "weight: heavy"))
    eventually(lambda: 'argument weight of plugin "gpu-memory"' in running.log)
    plane.patch("pod", "typo", {"metadata": {"annotations": {NEEDS: "50000"}}})
    assert node_of("typo") == "gpu80000-0"
