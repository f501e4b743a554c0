"""VolumeBinding: each claim must be usable, and its volume within reach of the node."""

from collections.abc import Iterator

from pumice.api.kubernetes.storage import PersistentVolumeClaim
from pumice.scheduler.filters.node_rules import selected
from pumice.scheduler.reasons import Refusal, Stage, pre_filter
from pumice.scheduler.state.shapes import ClaimUse, Shape
from pumice.scheduler.state.state import State

_NO_VOLUME = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"


def binding(shape: Shape, state: State) -> Iterator[Refusal]:
    storage = state.storage
    for use in shape.claims:
        if problem := _unusable(use, storage.claims.get(use.key)):
            yield pre_filter(problem, state.nodes)
            return
    claims = [storage.claims[use.key] for use in shape.claims]
    if any(not claim.bound and not storage.awaits_consumer(claim) for claim in claims):
        yield pre_filter("pod has unbound immediate PersistentVolumeClaims", state.nodes)
    else:
        yield from _out_of_reach([claim for claim in claims if claim.bound], state)


def _unusable(use: ClaimUse, claim: PersistentVolumeClaim | None) -> str | None:
    named = f'persistentvolumeclaim "{use.name}"'
    if not claim:
        return (
            f"waiting for ephemeral volume controller to create the {named}"
            if use.owner
            else f"{named} not found"
        )
    if claim.status.phase == "Lost":
        return f'{named} bound to non-existent persistentvolume "{claim.spec.volume_name}"'
    if claim.terminating:
        return f"{named} is being deleted"
    if use.owner and not (claim.controller and claim.controller.uid == use.owner.uid):
        return f"PVC {use.key} was not created for pod {use.owner.key} (pod is not owner)"
    return None


def _out_of_reach(claims: list[PersistentVolumeClaim], state: State) -> Iterator[Refusal]:
    """A node is counted for the first volume that fails on it."""
    reaching = state.nodes.present
    for claim in claims:
        if not (volume := state.storage.volumes.get(claim.spec.volume_name)):
            yield Refusal(_NO_VOLUME, reaching, Stage.VOLUME_BINDING)
            return
        if required := volume.spec.node_affinity.required:
            refused = reaching & ~selected(required, state.nodes)
            yield Refusal(
                "node(s) didn't match PersistentVolume's node affinity", refused, Stage.VOLUME_BINDING
            )
            reaching = reaching & ~refused
