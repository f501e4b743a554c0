"""Shared cards on a real API server. The test plays the device plugin."""

from tests.support import manifests
from tests.support.cards import ASSIGNED, REGISTER, config, overbooked, vgpu, vgpu_node
from tests.support.plane import eventually


def test_cards_ride_on_the_binding_under_the_node_lock_and_outlast_a_restart(plane, tmp_path):
    conf = tmp_path / "scheduler.conf"
    conf.write_text(config(VGPUEnable=True, NodeLockEnable=True))
    plane.use_crds("pumice")
    plane.add_nodes(1)
    slots = {"volcano.sh/vgpu-number": "20"}
    plane.patch("node", "node-0", {"status": {"capacity": slots, "allocatable": slots}}, subresource="status")
    register = vgpu_node("node-0")["metadata"]["annotations"][REGISTER]
    plane.patch("node", "node-0", {"metadata": {"annotations": {REGISTER: register}}})

    def submit(name):
        plane.create(manifests.pod(name, namespace=plane.namespace, extra=vgpu(memory=600, cores=30)))

    def served(name):
        eventually(lambda: plane.get("pod", name)["spec"]["nodeName"])
        assert plane.get("node", "node-0")["metadata"]["annotations"]["hamivgpu"]
        plane.patch("node", "node-0", {"metadata": {"annotations": {"hamivgpu": None}}})
        notes = plane.get("pod", name)["metadata"]["annotations"]
        assert (notes["volcano.sh/vgpu-node"], notes["volcano.sh/bind-phase"]) == ("node-0", "allocating")
        assert notes["volcano.sh/devices-to-allocate"] == notes[ASSIGNED]
        return notes[ASSIGNED]

    first = plane.run_pumice(f"--scheduler-conf={conf}")
    submit("one")
    assert served("one") == "node-0-0,NVIDIA,600,30:"
    assert first.stop() == 0
    second = plane.run_pumice(f"--scheduler-conf={conf}")
    submit("two")
    assert served("two") == "node-0-1,NVIDIA,600,30:"
    submit("three")
    eventually(lambda: "too few GPU cards with room" in str(plane.get("pod", "three")["status"]))
    plane.delete("pod", "one", grace=0)
    assert served("three") == "node-0-0,NVIDIA,600,30:"
    assert overbooked([plane.get("node", "node-0")], plane.list("pod")) == []
    assert "Traceback" not in first.log + second.log
