"""Builders of storage manifests."""

DRIVER = "disk.example.com"
ZONE = "topology.kubernetes.io/zone"
_SIZE = {"storage": "1Gi"}


def volume(name, *, node=None, labels=None, **fields):
    spec = {
        "capacity": _SIZE,
        "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": DRIVER, "volumeHandle": name},
        **fields,
    }
    if node:
        term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}


def claim(name, *, bound=True, mode="ReadWriteOnce", **spec):
    """A bound claim's volume has the same name."""
    metadata = {"name": name, "namespace": "default"}
    if bound:
        metadata["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        spec["volumeName"] = name
    spec = {"accessModes": [mode], "resources": {"requests": _SIZE}} | spec
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def storage_class(name, mode="WaitForFirstConsumer", **fields):
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    return head | {"provisioner": DRIVER, "volumeBindingMode": mode} | fields


def csi_node(name, limit):
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": name}}
    return head | {"spec": {"drivers": [{"name": DRIVER, "nodeID": name, "allocatable": {"count": limit}}]}}


def mounts(*claims):
    return [{"name": f"v{n}", "persistentVolumeClaim": {"claimName": name}} for n, name in enumerate(claims)]


def ephemeral():
    template = {"spec": claim("", bound=False)["spec"]}
    return [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}]
