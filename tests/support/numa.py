"""Numatopologies as an exporter would write them, and Guaranteed pods."""

from pumice.api import keys

CONFIG = """
actions: enqueue, allocate, preempt, backfill
tiers:
  - plugins: [{name: priority}, {name: gang, enablePreemptable: false}]
  - plugins: [{name: predicates}, {name: numa-aware}]
"""


def numatopology(name, policy, sizes=(8, 8), *, free=None, holders=(), cpu_manager="static", **spec):
    """CPUs are numbered through one NUMA node after another. `holders` pairs pods' UIDs with their CPUs."""
    places = [(numa, core) for numa, size in enumerate(sizes) for core in range(size)]
    return {
        "apiVersion": "nodeinfo.volcano.sh/v1alpha1",
        "kind": "Numatopology",
        "metadata": {"name": name},
        "spec": {
            "policies": {"CPUManagerPolicy": cpu_manager, "TopologyManagerPolicy": policy},
            "numares": {"cpu": {"allocatable": f"0-{len(places) - 1}" if free is None else free}},
            "cpuDetail": {
                str(cpu): {"numa": numa, "socket": numa, "core": core}
                for cpu, (numa, core) in enumerate(places)
            },
            "podAllocations": [
                {"uid": uid, "containerAllocations": [{"name": "c0", "allocations": {"cpu": cpus}}]}
                for uid, cpus in holders
            ],
            **spec,
        },
    }


def guaranteed(*cpus, policy=None):
    """Options for a pod that has a container for each number."""
    containers = [
        {"name": f"c{n}", "image": "trainer", "resources": {"limits": {"cpu": str(cpu), "memory": "1Gi"}}}
        for n, cpu in enumerate(cpus)
    ]
    return {"containers": containers, "annotations": {keys.NUMA_POLICY: policy} if policy else {}}
