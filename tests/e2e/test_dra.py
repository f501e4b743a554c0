"""Claims from templates, which the real controller manager creates and frees."""

from pumice.api import keys
from tests.support import manifests
from tests.support.devices import DRIVER, allocated, claim, device_class, exactly, resource_slice
from tests.support.plane import eventually


def test_a_job_gets_the_devices_of_one_that_is_deleted(managed_plane):
    plane = managed_plane

    def submit(name):
        task = manifests.task("w", 2, resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": "pair"}])
        plane.create(manifests.job(name, [task], namespace=plane.namespace))

    def pods(job):
        return plane.list("pods", f"{keys.JOB_NAME}={job}")

    def nodes_of(job):
        return sorted(pod["spec"].get("nodeName", "") for pod in pods(job))

    def held():
        return sorted(name for each in plane.list("resourceclaims") for name in allocated(each))

    plane.add_nodes(3)
    plane.create(device_class(config=[{"opaque": {"driver": DRIVER, "parameters": {"mode": "whole"}}}]))
    for node in ("node-1", "node-2"):
        plane.create(resource_slice(node, 3))
    pair = claim("pair", [exactly(4), exactly(2)], namespace=plane.namespace)
    plane.create(pair | {"kind": "ResourceClaimTemplate", "spec": {"spec": pair["spec"]}})
    plane.run_pumice()
    submit("first")
    eventually(lambda: nodes_of("first") == ["node-1", "node-2"])
    assert held() == ["node-1/d0", "node-1/d1", "node-2/d0", "node-2/d1"]

    submit("second")
    eventually(lambda: "3 cannot allocate all claims" in str(pods("second")))
    plane.delete("batch.volcano.sh/v1alpha1/Job", "first")
    for pod in pods("first"):
        plane.delete("pods", pod["metadata"]["name"], grace=0)
    eventually(lambda: nodes_of("second") == ["node-1", "node-2"])
    assert held() == ["node-1/d0", "node-1/d1", "node-2/d0", "node-2/d1"]
