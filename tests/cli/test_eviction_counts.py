"""The cap on a real API server, as kubectl and the installed command show it."""

import json

from pumice.api import keys
from pumice.local.demo import CONFIGURATION
from tests.support import manifests
from tests.support.plane import eventually


def test_counts_outlive_kubectl_apply_are_shown_and_can_be_reset(plane, tmp_path):
    def pumice(*words):
        return plane.pumice(*words, f"-n={plane.namespace}", check=True).stdout

    def running(name):
        return plane.get("vcjob", name).get("status", {}).get("running")

    def rival(name):
        tasks = [manifests.task(gpu=8)]
        plane.create(manifests.job(name, tasks, namespace=plane.namespace, priority_class=plane.namespace))

    plane.use_crds("pumice")
    (conf := tmp_path / "scheduler.yaml").write_text(CONFIGURATION)
    plane.add_nodes(1, gpu=8)
    plane.start_kubelet()
    plane.run_pumice(f"--scheduler-conf={conf}")
    plane.create(manifests.priority_class(plane.namespace, 100))
    low = manifests.job("low", [manifests.task(pods=2, gpu=4)], namespace=plane.namespace)
    low["metadata"]["annotations"] = {keys.MAX_COOLDOWN_TIMES: "1"}
    plane.kubectl("apply", "-f", "-", stdin=json.dumps(low))
    eventually(lambda: running("low") == 2)
    rival("first")
    eventually(lambda: running("first") == 1)
    plane.patch("pod", "first-worker-0", {"metadata": {"annotations": {keys.RUN_FOR: "0s"}}})
    eventually(lambda: not running("first") and running("low") == 2)

    low["metadata"]["annotations"]["team"] = "vision"
    plane.kubectl("apply", "-f", "-", stdin=json.dumps(low))
    rival("second")
    eventually(lambda: keys.MAX_COOLDOWN_TIMES in json.dumps([pod["status"] for pod in plane.list("pod")]))
    rows = [{"pods": "low-worker-[0-1]", "evictions": 1, "limit": 1, "protected": True}]
    assert json.loads(pumice("job", "view", "low", "-o", "json"))["evictions"] == rows
    assert json.loads(pumice("why", "pod/low-worker-1", "-o", "json"))["evictions"] == rows
    assert "low-worker-[0-1] 1 1 yes" in " ".join(pumice("job", "view", "low").split())
    assert "/low:\n  low-worker-[0-1]: evicted 1, limit 1" in pumice("why", "second")

    plane.kubectl("annotate", "vcjob", "low", f"{keys.EVICTION_COUNTS}-", f"-n={plane.namespace}")
    eventually(lambda: running("second") == 1)
