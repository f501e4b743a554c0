"""VolumeRestrictions: a ReadWriteOncePod claim serves one pod in the whole cluster."""

from collections.abc import Iterator

from pumice.scheduler.reasons import Refusal, Stage, pre_filter
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


def restrictions(shape: Shape, state: State) -> Iterator[Refusal]:
    in_use = False
    for use in shape.claims:
        if use.owner:
            continue
        if not (claim := state.storage.claims.get(use.key)):
            yield pre_filter(f'persistentvolumeclaim "{use.name}" not found', state.nodes)
            return
        in_use |= "ReadWriteOncePod" in claim.spec.access_modes and use.key in state.storage.mounts
    if in_use:
        yield Refusal(_IN_USE, state.nodes.present, Stage.VOLUME_RESTRICTIONS)
