"""Nodes and pods with shared GPU cards, and a check of the cards that reads only what the API server has."""

from collections import Counter

from tests.support import manifests

REGISTER = "volcano.sh/node-vgpu-register"
ASSIGNED = "volcano.sh/vgpu-ids-new"


def config(actions="enqueue, allocate, backfill", **arguments):
    listed = ", ".join(f"deviceshare.{name}: {value}" for name, value in arguments.items())
    return f"""
actions: {actions}
tiers:
  - plugins: [{{name: priority}}, {{name: gang, enablePreemptable: false}}, {{name: conformance}}]
  - plugins:
      - name: predicates
      - name: proportion
      - {{name: deviceshare, arguments: {{{listed}}}}}
"""


def vgpu_node(name, cards=2, *, memory=1000, slots=10, model="A100", mode="hami-core", sick=(), **options):
    """Its cards are `<name>-0` and so on. Of the vGPU resources it lists only the number."""
    node = manifests.node(name, extra={"volcano.sh/vgpu-number": cards * slots}, **options)
    entries = (
        f"{name}-{n},{slots},{memory},NVIDIA-{model},{str(n not in sick).lower()},{mode}:"
        for n in range(cards)
    )
    node["metadata"]["annotations"] = {REGISTER: "".join(entries)}
    return node


def vgpu(number=1, memory=None, cores=None, percentage=None):
    """For `extra`."""
    asked = {"number": number, "memory": memory, "cores": cores, "memory-percentage": percentage}
    return {f"volcano.sh/vgpu-{name}": amount for name, amount in asked.items() if amount is not None}


def overbooked(nodes, pods):
    """Takes whole documents. Terminating pods count, and finished ones do not."""
    memory, cores, slots = Counter(), Counter(), Counter()
    for pod in pods:
        if pod["spec"].get("nodeName") and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed"):
            for entry in filter(None, pod["metadata"]["annotations"][ASSIGNED].replace(";", "").split(":")):
                card, _, taken, busy = entry.split(",")
                assert card.startswith(pod["spec"]["nodeName"] + "-")
                memory[card] += int(taken)
                cores[card] += int(busy)
                slots[card] += 1
    entries = [entry for node in nodes for entry in node["metadata"]["annotations"][REGISTER].split(":")]
    cards = [entry.split(",") for entry in entries if entry]
    return [c for c, n, size, *_ in cards if memory[c] > int(size) or cores[c] > 100 or slots[c] > int(n)]
