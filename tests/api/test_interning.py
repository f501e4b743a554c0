import msgspec

from pumice.api import interning
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import decode


def pod(name, cpu="1", **parts):
    volumes = [
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "scratch", "emptyDir": {}},
        {"name": f"token-{name}", "projected": {}},
    ]
    spec = {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}], "volumes": volumes}
    body = {"metadata": {"name": name, "labels": {"app": "trainer"}}, "spec": spec, **parts}
    return decode(Pod, msgspec.json.encode(body))


def test_pods_share_the_parts_in_which_they_are_equal_and_no_others():
    first, sibling, larger = pod("a"), pod("b"), pod("c", cpu="2")
    assert first.labels is sibling.labels is larger.labels
    assert first.spec.containers is sibling.spec.containers
    assert first.spec.volumes is sibling.spec.volumes
    assert larger.spec.containers[0].resources.requests == {"cpu": "2"}


def test_a_quantity_beyond_64_bits_decodes():
    assert pod("a", cpu=10**30).spec.containers[0].resources.requests == {"cpu": 10**30}
    node = decode(Node, msgspec.json.encode({"status": {"allocatable": {"cpu": 10**30}}}))
    assert node.status.allocatable == {"cpu": 10**30}


def test_only_what_is_never_read_is_dropped():
    types = ["Initialized", "Ready", "PodScheduled", "DisruptionTarget"]
    found = pod("a", status={"conditions": [{"type": type, "status": "True"} for type in types]})
    assert [volume.name for volume in found.spec.volumes] == ["data", "scratch"]
    assert [condition.type for condition in found.status.conditions] == types[1:]


def test_parts_are_kept_for_as_long_as_an_object_has_them(monkeypatch):
    monkeypatch.setattr(interning, "_table", interning._Table())
    monkeypatch.setattr(interning._table, "sweep_at", 50)
    monkeypatch.setattr(interning, "_FEWEST_TO_SWEEP", 50)
    kept = pod("kept")
    for cpu in range(2, 500):
        pod("passing", cpu=str(cpu))
    assert len(interning._table.parts) <= 50
    assert pod("late").spec.containers is kept.spec.containers
