"""The features that affect placement and that Pumice lacks. What needs one waits, and is never misplaced."""

from collections.abc import Callable

from pumice.scheduler.state.shapes import Shape

POD_FEATURES: dict[str, Callable[[Shape], object]] = {
    "MIG": lambda shape: shape.ask and shape.ask.filters.mode == "mig",
    "Ascend vNPUs": lambda shape: any(
        name.startswith("huawei.com/") and name.endswith(("-memory", "-core")) for name in shape.request
    ),
}


def unsupported_in_pod(shape: Shape) -> str | None:
    features = [name for name, used in POD_FEATURES.items() if used(shape)]
    if not features and shape.ask and not shape.ask.served:
        return (
            f'The pod uses shared GPUs, which need the plugin "deviceshare" with {shape.ask.sharing}: true.'
        )
    return f"The pod uses {' and '.join(features)}, which Pumice does not support." if features else None
