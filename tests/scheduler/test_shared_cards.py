import pytest

from tests.support.cards import ASSIGNED, config, vgpu, vgpu_node
from tests.support.cluster import Cluster


def shared(*nodes, **arguments):
    cluster = Cluster(config(VGPUEnable=True, **arguments))
    for node in nodes or [vgpu_node("a")]:
        cluster.apply(node)
    return cluster


def add(cluster, name, extra, **options):
    pod = cluster.add_pod(name, extra=extra, **options)
    cluster.advance(3)
    return pod


def test_a_binding_carries_what_the_device_plugin_reads():
    cluster = shared()
    notes = add(cluster, "p", vgpu(2, memory=300, cores=25)).annotations
    assert (
        notes[ASSIGNED] == notes["volcano.sh/devices-to-allocate"] == "a-0,NVIDIA,300,25:a-1,NVIDIA,300,25:"
    )
    assert (notes["volcano.sh/vgpu-node"], notes["volcano.sh/bind-phase"]) == ("a", "allocating")
    assert (
        int(notes["volcano.sh/vgpu-time"])
        == int(notes["volcano.sh/bind-time"])
        == pytest.approx(cluster.now, abs=4)
    )
