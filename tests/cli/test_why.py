"""The installed `pumice why` on a real API server."""

import json

from tests.support import manifests
from tests.support.plane import eventually


def test_why_checks_remedies_for_an_admin_and_gives_the_recorded_reason_to_a_tenant(plane):
    def why(*arguments):
        return plane.pumice("why", *arguments, "-n", plane.namespace, check=True).stdout

    def state():
        return plane.get("jobs.batch.volcano.sh", "train").get("status", {}).get("state", {})

    plane.use_crds("pumice")
    plane.add_nodes(2, gpu=8)
    plane.start_kubelet()
    plane.run_pumice()
    plane.create(manifests.job("train", [manifests.task("worker", 3, gpu=8)], namespace=plane.namespace))
    recorded = eventually(lambda: "nvidia.com/gpu" in state().get("message", "") and state()["message"])

    text = why("train")
    assert 'Place: 1 of 1 waiting in queue "default"' in text
    assert "  - starts now with 2 workers\n  - needs 1 more node like node-0\n" in text

    plane.kubectl("create", "serviceaccount", "tenant")
    plane.kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods,jobs.batch.volcano.sh")
    plane.kubectl(
        "create", "rolebinding", "reader", "--role=reader", "--serviceaccount", f"{plane.namespace}:tenant"
    )
    token = plane.kubectl("create", "token", "tenant").strip()
    text = why("train", "-k", plane.control.write_kubeconfig("tenant", {"token": token}))
    assert recorded in text
    assert "no remedy was checked: you may not list queues" in text

    found = json.loads(why("vcjob/train", "-o", "json"))
    assert (found["version"], found["checked"]) == (1, True)
    plane.patch("jobs.batch.volcano.sh", "train", found["remedies"][0]["changes"][0]["patch"])
    eventually(lambda: state()["phase"] == "Running")
    assert "is Running, and does not wait" in why("train")

    missing = plane.pumice("why", "pod/train", "-n", plane.namespace)
    assert missing.returncode == 1
    assert 'there is no Pod "train"' in missing.stderr
