"""The example extender, over real HTTP and on a real API server."""

import sys
from pathlib import Path

from pumice.local.processes import free_ports
from tests.support import manifests
from tests.support.plane import eventually, http_get

EXAMPLE = Path(__file__).parents[2] / "examples" / "extender"


def test_a_gang_waits_for_the_extender_which_writes_each_pods_node_on_it(plane, tmp_path):
    [port] = free_ports(1)
    conf = tmp_path / "scheduler.conf"
    conf.write_text((EXAMPLE / "scheduler.conf").read_text().replace("8713", str(port)))
    plane.use_crds("pumice")
    plane.add_nodes(3, gpu=8)
    pumice = plane.run_pumice(f"--scheduler-conf={conf}", "--schedule-period=100ms")
    plane.create(manifests.job("train", [manifests.task("worker", 3, gpu=8)], namespace=plane.namespace))

    [condition] = eventually(lambda: plane.get("pod", "train-worker-0")["status"]["conditions"])
    assert condition["reason"] == "BlockedByExtender"
    assert f"The extender at 127.0.0.1:{port} failed on jobReady: cannot connect" in condition["message"]
    assert http_get(pumice.address, "/healthz")[0] == 200

    plane.start(Path(sys.executable), EXAMPLE / "extender.py", f"--port={port}")
    eventually(lambda: len({pod["spec"]["nodeName"] for pod in plane.list("pods")}) == 3)
    for pod in plane.list("pods"):
        assert pod["metadata"]["annotations"]["example.com/chosen-node"] == pod["spec"]["nodeName"]
    assert pumice.stop() == 0
    assert "Traceback" not in pumice.log
