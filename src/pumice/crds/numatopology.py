"""Numatopology: a node's CPUs by NUMA node, as Volcano's resource exporter reports them."""

from pumice.api.volcano.numa import Numatopology
from pumice.crds.definition import Definition
from pumice.crds.schema import integer, list_of, map_of, record, string

_CPU = record(
    None,
    {
        "numa": integer("Its NUMA node.", minimum=0, format=None),
        "socket": integer("Its socket.", minimum=0, format=None),
        "core": integer("Its core within the socket.", minimum=0, format=None),
    },
)

_RESOURCE = record(
    None,
    {
        "allocatable": string("For cpu, those that no container has to itself, such as 0-3,8."),
        "capacity": integer("How many there are in all.", format=None),
    },
)

_CONTAINER = record(
    None,
    {
        "name": string("The container's name."),
        "allocations": map_of("What it has, by resource. For cpu, a list such as 4-7.", string()),
    },
)

_POD = record(
    None,
    {
        "uid": string("The pod's UID."),
        "namespace": string("The pod's namespace."),
        "name": string("The pod's name."),
        "containerAllocations": list_of("What each of its containers has.", _CONTAINER),
    },
)

_SPEC = record(
    "What the kubelet's managers have given out, and by which rules.",
    {
        "policies": map_of("The kubelet's CPUManagerPolicy and TopologyManagerPolicy.", string()),
        "resReserved": map_of("What the kubelet keeps for the system, by resource.", string()),
        "numares": map_of("What is left, by resource.", _RESOURCE),
        "cpuDetail": map_of("Where each CPU is, by its number.", _CPU),
        "podAllocations": list_of("The pods that have resources to themselves.", _POD),
    },
)

DEFINITION = Definition(
    api=Numatopology.api,
    short_names=["numatopo"],
    schema=record("The NUMA nodes of the node that has the same name.", {"spec": _SPEC}),
)
