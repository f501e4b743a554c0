"""The features that affect placement and that Pumice lacks. What needs one waits, and is never misplaced."""

from collections.abc import Callable

from pumice.api.scheduling import NetworkTopology, PodGroupSpec
from pumice.scheduler.state.shapes import Shape

POD_FEATURES: dict[str, Callable[[Shape], object]] = {
    "resource claims": lambda shape: shape.spec.resource_claims,
    "MIG": lambda shape: shape.ask and shape.ask.filters.mode == "mig",
    "Ascend vNPUs": lambda shape: any(
        name.startswith("huawei.com/") and name.endswith(("-memory", "-core")) for name in shape.request
    ),
}

GROUP_FEATURES: dict[str, Callable[[PodGroupSpec], object]] = {
    "a hard networkTopology": lambda spec: _hard(spec.network_topology),
    "a hard networkTopology in subGroupPolicy": lambda spec: any(
        _hard(policy.network_topology) for policy in spec.sub_group_policy
    ),
}


def unsupported_in_pod(shape: Shape) -> str | None:
    features = [name for name, used in POD_FEATURES.items() if used(shape)]
    if not features and shape.ask and not shape.ask.served:
        return (
            f'The pod uses shared GPUs, which need the plugin "deviceshare" with {shape.ask.sharing}: true.'
        )
    return _sentence("pod", features)


def unsupported_in_group(spec: PodGroupSpec) -> str | None:
    return _sentence("PodGroup", [name for name, used in GROUP_FEATURES.items() if used(spec)])


def _hard(topology: NetworkTopology | None) -> bool:
    return topology is not None and topology.mode != "soft"


def _sentence(subject: str, features: list[str]) -> str | None:
    return (
        f"The {subject} uses {' and '.join(features)}, which Pumice does not support." if features else None
    )
