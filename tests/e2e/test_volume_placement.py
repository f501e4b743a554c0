"""The real kube-scheduler is the judge of why a pod cannot have its volumes."""

from pumice.api.kubernetes.storage import SELECTED_NODE
from tests.support import manifests
from tests.support.plane import eventually
from tests.support.storage import ZONE, claim, csi_node, ephemeral, mounts, storage_class, volume

CASES = {
    "missing": mounts("missing"),
    "unbound": mounts("unbound"),
    "unbound-and-missing": mounts("unbound", "missing"),
    "lost": mounts("lost"),
    "leaving": mounts("leaving"),
    "no-volume": mounts("no-volume"),
    "local": mounts("local"),
    "zonal": mounts("zonal"),
    "local-and-zonal": mounts("zonal", "local"),
    "exclusive": mounts("exclusive"),
    "too-many": mounts("one", "two", "three"),
    "no-match": mounts("no-match"),
    "no-match-and-local": mounts("no-match", "local"),
    "wrong-zone": mounts("wrong-zone"),
    "no-capacity": mounts("no-capacity"),
    "selected": mounts("selected"),
    "scratch": ephemeral(),
    "stranger": ephemeral(),
}
SCHEDULERS = ("default-scheduler", "volcano")


def test_pods_wait_for_their_volumes_with_kube_schedulers_words(plane):
    plane.use_crds("pumice")

    def create(manifest):
        if "namespace" in manifest["metadata"]:
            manifest["metadata"]["namespace"] = plane.namespace
        return plane.create(manifest)

    def message(name):
        conditions = plane.get("pods", name)["status"].get("conditions")
        return conditions and conditions[0]["message"]

    for name, limit in (("n0", 1), ("n1", 2), ("n2", 2)):
        create(manifests.node(name, labels={ZONE: "a"}))
        plane.patch("nodes", name, {"spec": {"taints": None}})
        create(csi_node(name, limit))
    create(volume("local", node="gone"))
    create(volume("zonal", labels={ZONE: "b__c"}))
    plain = ("one", "two", "three", "leaving")
    for name in (*plain, "exclusive"):
        create(volume(name))
    for name in (*plain, "local", "zonal", "lost", "no-volume"):
        create(claim(name))
    create(claim("exclusive", mode="ReadWriteOncePod"))
    create(claim("unbound", bound=False))
    elsewhere = [{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]
    for name, fields in {
        "no-match": {"provisioner": "kubernetes.io/no-provisioner"},
        "wrong-zone": {"allowedTopologies": elsewhere},
        "no-capacity": {"provisioner": "full.example.com"},
        "selected": {"provisioner": "full.example.com"},
    }.items():
        create(storage_class(name, **fields))
        create(claim(name, bound=False, storageClassName=name))
    driver = {
        "kind": "CSIDriver",
        "metadata": {"name": "full.example.com"},
        "spec": {"storageCapacity": True},
    }
    create({"apiVersion": "storage.k8s.io/v1"} | driver)
    plane.patch("persistentvolumeclaims", "selected", {"metadata": {"annotations": {SELECTED_NODE: "n1"}}})
    plane.patch("persistentvolumeclaims", "lost", {"status": {"phase": "Lost"}}, subresource="status")
    plane.patch("persistentvolumeclaims", "leaving", {"metadata": {"finalizers": ["example.com/keep"]}})
    plane.delete("persistentvolumeclaims", "leaving")
    create(manifests.pod("holder", node="n0", schedulerName="other", volumes=mounts("exclusive")))
    for scheduler in SCHEDULERS:
        create(claim(f"stranger-{scheduler}-scratch", bound=False))
        for case, volumes in CASES.items():
            create(manifests.pod(f"{case}-{scheduler}", schedulerName=scheduler, volumes=volumes))

    arguments = (f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0")
    plane.start(plane.control.binaries.kube_scheduler, *arguments)
    plane.run_pumice()
    theirs, ours = {}, {}
    for case in CASES:
        said = eventually(lambda case=case: message(f"{case}-default-scheduler"))
        # What follows the sentence is about resource claims and preemption.
        theirs[case] = said.partition(". ")[0].removesuffix(".").replace("default-scheduler", "volcano") + "."
        ours[case] = eventually(lambda case=case: message(f"{case}-volcano"))
    assert ours == theirs

    create(volume("missing", node="n2"))
    create(claim("missing"))
    assert eventually(lambda: plane.get("pods", "missing-volcano")["spec"].get("nodeName")) == "n2"
