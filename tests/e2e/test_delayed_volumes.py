"""WaitForFirstConsumer claims, with the real volume controller. The test is the provisioner."""

from pumice.api import keys
from pumice.api.kubernetes.storage import SELECTED_NODE
from tests.support import manifests
from tests.support.plane import eventually
from tests.support.storage import claim, ephemeral, storage_class, volume


def test_jobs_start_once_their_local_and_provisioned_volumes_are_bound(managed_plane):
    plane = managed_plane

    def nodes_of(job):
        return sorted(pod["spec"].get("nodeName", "") for pod in plane.list("pods", f"{keys.JOB_NAME}={job}"))

    def awaiting_provisioner():
        claims = plane.list("persistentvolumeclaims")
        return [c for c in claims if SELECTED_NODE in c["metadata"].get("annotations", {})]

    plane.add_nodes(3)
    plane.create(storage_class("local", provisioner="kubernetes.io/no-provisioner"))
    plane.create(storage_class("dynamic"))
    for node in ("node-1", "node-2"):
        plane.create(volume(f"disk-{node}", node=node, storageClassName="local"))
    plane.run_pumice()
    spec = claim("", bound=False, storageClassName="dynamic")["spec"]
    shared = [{"mountPath": "/data", "volumeClaim": spec}]
    plane.create(manifests.job("slow", [manifests.task("w", 2)], namespace=plane.namespace, volumes=shared))
    (waiting,) = eventually(awaiting_provisioner)

    scratch = ephemeral()
    scratch[0]["ephemeral"]["volumeClaimTemplate"]["spec"]["storageClassName"] = "local"
    plane.create(manifests.job("local", [manifests.task("w", 2, volumes=scratch)], namespace=plane.namespace))
    eventually(lambda: nodes_of("local") == ["node-1", "node-2"])
    assert [v["status"]["phase"] for v in plane.list("persistentvolumes")] == ["Bound", "Bound"]
    assert nodes_of("slow") == ["", ""]

    node = waiting["metadata"]["annotations"][SELECTED_NODE]
    reference = {key: waiting["metadata"][key] for key in ("namespace", "name", "uid")}
    plane.create(volume("made", node=node, storageClassName="dynamic", claimRef=reference))
    eventually(lambda: nodes_of("slow") == [node, node])
