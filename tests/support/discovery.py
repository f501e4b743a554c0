"""The ConfigMap that configures the discovery of HyperNodes."""

import yaml


def label_source(**types):
    """Each type lists its label keys from the widest, without the hostname."""
    levels = {
        name: [{"nodeLabel": key} for key in (*labels, "kubernetes.io/hostname")]
        for name, labels in types.items()
    }
    return {"source": "label", "enabled": True, "config": {"networkTopologyTypes": levels}}


def discovery_configmap(*sources, namespace="volcano-system", text=None):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "volcano-controller-configmap", "namespace": namespace},
        "data": {"volcano-controller.conf": text or yaml.safe_dump({"networkTopologyDiscovery": [*sources]})},
    }
