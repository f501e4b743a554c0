"""What `pumice up` simulates beyond plain GPU nodes: racks, and cards that pods share."""

from dataclasses import dataclass

import yaml

from pumice.api.errors import PumiceError
from pumice.api.keys import DISCOVERY_CONFIGMAP
from pumice.api.meta import Json
from pumice.api.volcano.topology import DISCOVERY_FILE
from pumice.local.nodes import simulated_node
from pumice.scheduler.config import DEFAULT

RACK = "pumice.dev/rack"
_CARD_TYPE = "NVIDIA-A100-SXM4-80GB"
_CARD_MEBIBYTES = 81920
_CARD_SLOTS = 10


@dataclass(frozen=True, slots=True)
class Layout:
    nodes: int
    gpus: int
    racks: int = 0
    shared_gpus: bool = False

    def __post_init__(self) -> None:
        if self.racks > self.nodes:
            raise PumiceError(f"--racks={self.racks} needs at least as many --nodes, not {self.nodes}.")
        if self.shared_gpus and not self.gpus:
            raise PumiceError("--shared-gpus needs --gpus of at least 1.")

    def node(self, number: int) -> Json:
        node = simulated_node(f"gpu-{number}", gpu=0 if self.shared_gpus else self.gpus)
        if self.racks:
            node["metadata"]["labels"][RACK] = f"rack-{number * self.racks // self.nodes}"
        if self.shared_gpus:
            card = f"{_CARD_SLOTS},{_CARD_MEBIBYTES},{_CARD_TYPE},true,hami-core"
            cards = "".join(f"GPU-{number}-{index},{card}:" for index in range(self.gpus))
            node["metadata"]["annotations"] = {"volcano.sh/node-vgpu-register": cards}
            each = {"number": _CARD_SLOTS, "memory": _CARD_MEBIBYTES, "cores": 100}
            shares = {f"volcano.sh/vgpu-{name}": str(amount * self.gpus) for name, amount in each.items()}
            for part in ("capacity", "allocatable"):
                node["status"][part] |= shares
        return node

    def scheduler_conf(self) -> str | None:
        """The default configuration with the plugins that this layout needs, if it needs any."""
        plugins: list[Json] = []
        if self.racks:
            plugins.append({"name": "network-topology-aware"})
        if self.shared_gpus:
            plugins.append({"name": "deviceshare", "arguments": {"deviceshare.VGPUEnable": True}})
        config = yaml.safe_load(DEFAULT)
        config["tiers"][-1]["plugins"] += plugins
        return yaml.safe_dump(config, sort_keys=False) if plugins else None


def rack_discovery() -> Json:
    """The ConfigMap that has Pumice make a HyperNode of each rack."""
    namespace, _, name = DISCOVERY_CONFIGMAP.partition("/")
    types = {"racks": [{"nodeLabel": RACK}, {"nodeLabel": "kubernetes.io/hostname"}]}
    source = {"source": "label", "enabled": True, "config": {"networkTopologyTypes": types}}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace},
        "data": {DISCOVERY_FILE: yaml.safe_dump({"networkTopologyDiscovery": [source]})},
    }
