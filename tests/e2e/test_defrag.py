"""`pumice defrag` on a real API server, with no descheduler configured."""

import json

import pytest

from pumice.api import keys
from tests.support import manifests
from tests.support.plane import PUMICE, eventually
from tests.support.proxy import Proxy, Refuse


def test_defrag_shows_a_plan_and_then_starts_the_gang(plane):
    plane.use_crds("pumice")
    plane.add_nodes(1, gpu=8)
    plane.start_kubelet()
    pumice = plane.run_pumice()

    def submit(name, gpu, **options):
        plane.create(manifests.job(name, [manifests.task(gpu=gpu, **options)], namespace=plane.namespace))

    def where():
        pods = plane.list("pods")
        return {
            pod["metadata"]["name"]: pod["status"]["phase"] == "Running" and pod["spec"]["nodeName"]
            for pod in pods
        }

    submit("small", 2, annotations={keys.EVICT: "true"})
    eventually(lambda: where() == {"small-worker-0": "node-0"})
    plane.add_nodes(1, gpu=8)
    submit("fixed", 4, nodeSelector={"kubernetes.io/hostname": "node-1"})
    eventually(lambda: where().get("fixed-worker-0"))
    assert "No gang waits" in plane.pumice("defrag", check=True).stdout
    submit("big", 8)
    eventually(lambda: "big-worker-0" in where())

    found = json.loads(plane.pumice("defrag", "--dry-run", "-o", "json", check=True).stdout)
    assert found["version"] == 1
    assert [(m["pod"], m["source"], m["target"]) for m in found["plan"]["moves"]] == [
        ("small-worker-0", "node-0", "node-1")
    ]
    assert not plane.list("reservations")

    done = plane.pumice("defrag", check=True)
    assert "cpu=1,nvidia.com/gpu=2" in done.stdout
    assert done.stdout.endswith("The gang has started.\n")
    assert "Node node-0: held" in done.stderr
    eventually(
        lambda: where() == {"small-worker-0": "node-1", "fixed-worker-0": "node-1", "big-worker-0": "node-0"}
    )
    assert not plane.list("reservations", keys.DEFRAGMENT)
    assert "Traceback" not in pumice.log


@pytest.mark.parametrize("status", [503, 410])
def test_defrag_outlasts_a_broken_watch_and_learns_how_the_plan_ended(plane, status):
    plane.use_crds("pumice")
    plane.add_nodes(2, gpu=8)
    plane.start_kubelet()
    plane.run_pumice()

    def submit(name, gpu, **options):
        plane.create(manifests.job(name, [manifests.task(gpu=gpu, **options)], namespace=plane.namespace))
        eventually(lambda: plane.get("pod", f"{name}-worker-0"))

    def runs(name):
        return plane.get("pod", f"{name}-worker-0")["status"]["phase"] == "Running"

    submit("fixed", 4, nodeSelector={"kubernetes.io/hostname": "node-1"})
    eventually(lambda: runs("fixed"))
    plane.patch("node", "node-1", {"spec": {"unschedulable": True}})
    submit("small", 2, annotations={keys.EVICT: "true"})
    eventually(lambda: runs("small"))
    plane.patch("node", "node-1", {"spec": {"unschedulable": False}})
    submit("big", 8)

    with Proxy(plane.control) as proxy:
        proxy.spoil = lambda request: Refuse(status) if request.is_watch else None
        kubeconfig = proxy.kubeconfig(
            plane.control.write_kubeconfig("operator", {"token": plane.control.token})
        )
        command = plane.start(PUMICE, "defrag", f"--kubeconfig={kubeconfig}")
        eventually(lambda: runs("big") and not plane.list("reservations", keys.DEFRAGMENT))
        proxy.spoil = lambda request: None
        assert command.process.wait(30) == 0, command.log
    assert any(request.fault for request in proxy.log)
    assert "The gang has started." in command.log
