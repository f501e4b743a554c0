"""The installed `pumice why` on a real API server."""

import json

from tests.support import manifests
from tests.support.plane import eventually


def test_why_checks_remedies_for_an_admin_and_gives_the_recorded_reason_to_a_tenant(plane):
    def why(*arguments):
        return plane.pumice("why", *arguments, "-n", plane.namespace, check=True).stdout

    def submit(name, pods, **spec):
        tasks = [manifests.task("worker", pods, gpu=8)]
        plane.create(manifests.job(name, tasks, namespace=plane.namespace, **spec))

    def job_list(*arguments):
        return plane.pumice("job", "list", *arguments, "-n", plane.namespace, check=True).stdout

    def state():
        return plane.get("jobs.batch.volcano.sh", "train").get("status", {}).get("state", {})

    plane.use_crds("pumice")
    plane.add_nodes(2, gpu=8)
    plane.start_kubelet()
    plane.run_pumice()
    submit("train", 3, runningEstimate="2h")
    recorded = eventually(lambda: "nvidia.com/gpu" in state().get("message", "") and state()["message"])

    text = why("train")
    assert "Estimated start: unknown, as it would not start even if all that runs had ended." in text
    assert 'Place: 1 of 1 waiting in queue "default"' in text
    assert "  - starts now with 2 workers\n  - needs 1 more node like node-0\n" in text

    plane.kubectl("create", "serviceaccount", "tenant")
    plane.kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods,jobs.batch.volcano.sh")
    plane.kubectl(
        "create", "rolebinding", "reader", "--role=reader", "--serviceaccount", f"{plane.namespace}:tenant"
    )
    token = plane.kubectl("create", "token", "tenant").strip()
    tenant = plane.control.write_kubeconfig("tenant", {"token": token})
    assert "unknown   you may not list queues" in job_list("-k", tenant)
    text = why("train", "-k", tenant)
    assert recorded in text
    assert "no remedy was checked: you may not list queues" in text

    found = json.loads(why("vcjob/train", "-o", "json"))
    assert (found["version"], found["checked"]) == (1, True)
    plane.patch("jobs.batch.volcano.sh", "train", found["remedies"][0]["changes"][0]["patch"])
    eventually(lambda: state()["phase"] == "Running")
    assert "is Running, and does not wait" in why("train")

    submit("next", 1)
    running, waiting = sorted(
        json.loads(job_list("-o", "json"))["items"], key=lambda job: "estimatedStart" in job
    )
    assert "estimatedStart" not in running
    assert 7000 < waiting["estimatedStart"]["seconds"] <= 7200
    assert f", at {waiting['estimatedStart']['time']}\n" in why("next")
    assert job_list().splitlines()[0].split()[-3:] == ["RetryCount", "StartsIn", "Note"]
    assert job_list("--no-estimate").splitlines()[0].endswith("RetryCount")

    missing = plane.pumice("why", "pod/train", "-n", plane.namespace)
    assert missing.returncode == 1
    assert 'there is no Pod "train"' in missing.stderr
