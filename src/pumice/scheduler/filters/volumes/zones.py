"""VolumeZone: a volume's zone and region labels must agree with the node's."""

from collections.abc import Iterator

import numpy as np

from pumice.api.kubernetes.storage import PersistentVolumeClaim
from pumice.scheduler.reasons import Refusal, Stage, pre_filter
from pumice.scheduler.state.nodes import Mask, Nodes
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.storage import Storage

_ZONE, _REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_SUCCESSORS = {
    "failure-domain.beta.kubernetes.io/zone": _ZONE,
    "failure-domain.beta.kubernetes.io/region": _REGION,
    _ZONE: _ZONE,
    _REGION: _REGION,
}


def zones(shape: Shape, state: State) -> Iterator[Refusal]:
    storage, nodes = state.storage, state.nodes
    elsewhere = []
    for use in shape.claims:
        # kube-scheduler does not look at the zones of ephemeral volumes.
        if use.owner or not (claim := storage.claims.get(use.key)) or storage.awaits_consumer(claim):
            continue
        if not (volume := storage.volumes.get(claim.spec.volume_name)):
            yield pre_filter(_why_no_volume(claim, storage), nodes)
            return
        for key in _SUCCESSORS:
            values = tuple(value.strip() for value in volume.labels.get(key, "").split("__"))
            if all(values):
                elsewhere.append(~_within(key, values, nodes))
    if elsewhere:
        # A node with no such label at all is taken to be in a cluster of one zone.
        zoned = nodes.grouped("zoned", lambda node: any(key in node.labels for key in _SUCCESSORS)).where(
            bool
        )
        refused = zoned & np.logical_or.reduce(elsewhere)
        yield Refusal("node(s) had no available volume zone", refused, Stage.VOLUME_ZONE)


def _within(key: str, values: tuple[str, ...], nodes: Nodes) -> Mask:
    groups = nodes.grouped(
        ("zone", key), lambda node: node.labels.get(key, node.labels.get(_SUCCESSORS[key]))
    )
    return groups.among(values)


def _why_no_volume(claim: PersistentVolumeClaim, storage: Storage) -> str:
    if claim.spec.volume_name:
        return f'persistentvolume "{claim.spec.volume_name}" not found'
    if not claim.class_name:
        return "PersistentVolumeClaim had no pv name and storageClass name"
    if claim.class_name not in storage.classes:
        return f'storageclass.storage.k8s.io "{claim.class_name}" not found'
    return "PersistentVolume had no name"
