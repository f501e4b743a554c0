"""The places where a manifest can ask for a network topology."""

from collections.abc import Iterator
from contextlib import suppress

from pumice.api import keys
from pumice.api.mistakes import FieldPath
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import NetworkTopology, PodGroup
from pumice.check.manifests import Manifest


def topologies(manifest: Manifest) -> Iterator[tuple[FieldPath, NetworkTopology | None]]:
    found = manifest.object
    if isinstance(found, Job | PodGroup):
        yield ("spec", "networkTopology"), found.spec.network_topology
    if isinstance(found, PodGroup):
        for position, policy in enumerate(found.spec.sub_group_policy):
            yield ("spec", "subGroupPolicy", position, "networkTopology"), policy.network_topology
    elif isinstance(found, Job):
        with suppress(ValueError):
            for position, task in enumerate(found.spec.tasks()):
                path = ("spec", "tasks", position, "partitionPolicy", "networkTopology")
                yield path, task.partition_policy.network_topology if task.partition_policy else None
    else:
        for place, metadata in manifest.fields.metadata.items():
            notes = metadata.get("annotations", {})
            given = [key for key in (keys.TOPOLOGY_MODE, keys.TOPOLOGY_HIGHEST_TIER) if key in notes]
            if given and keys.GROUP_NAME not in notes and (*place[:-1], "spec") in manifest.fields.pod_specs:
                yield (
                    (*place, "annotations", given[0]),
                    NetworkTopology(notes.get(keys.TOPOLOGY_MODE, "").lower()),
                )
