import pytest

from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.scheduling import PodGroup
from pumice.simulator.server import ApiServer
from tests.support import manifests


@pytest.fixture
def server():
    return ApiServer(0)


def owned(manifest, *owners):
    manifest["metadata"]["ownerReferences"] = [owner.object.as_owner() for owner in owners]
    return manifest


def test_kinds_that_pumice_does_not_know_are_stored_and_collected(server):
    group = server.apply(manifests.pod_group("g", 1))
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"generateName": "w-"}, "size": 3}
    first, second = server.apply(owned(widget, group)), server.apply(widget)
    assert list(server[first.kind]) == [first.object.key, second.object.key]
    assert first.document["size"] == 3
    server.delete(PodGroup, "default/g")
    assert not server[first.kind]


@pytest.mark.parametrize(
    ("propagation", "owner_stays", "child_leaves"),
    [("Background", False, True), ("Foreground", True, True), ("Orphan", False, False)],
)
def test_deleting_an_owner_propagates_as_asked(server, propagation, owner_stays, child_leaves):
    server.apply(owned(manifests.pod("a", node="n"), server.apply(manifests.pod_group("g", 1))))
    server.delete(PodGroup, "default/g", propagation=propagation)
    assert bool(server[PodGroup]) is owner_stays
    assert server[Pod]["default/a"].object.terminating is child_leaves
    server.delete(Pod, "default/a", grace=0)
    assert not server[PodGroup]


def test_a_child_goes_with_its_last_owner_even_if_it_is_created_too_late(server):
    owners = [server.apply(manifests.pod_group(name, 1)) for name in "gh"]
    server.apply(owned(manifests.pod("a"), *owners))
    server.delete(PodGroup, "default/g")
    assert server[Pod]
    server.delete(PodGroup, "default/h")
    server.create(Pod, owned(manifests.pod("late"), *owners))
    assert not server[Pod]


def test_a_saved_pod_is_loaded_as_it_was(server):
    saved = manifests.pod("a", node="n", priority=7, priorityClassName="elsewhere")
    saved["metadata"] |= {"uid": "u", "ownerReferences": [{"kind": "ReplicaSet", "uid": "not-saved"}]}
    pod = server.apply({**saved, "status": {"phase": "Running", "startTime": None}}).object
    assert (pod.uid, pod.spec.priority, pod.status.phase, pod.terminating) == ("u", 7, "Running", False)


def test_neither_a_manifest_nor_an_earlier_version_changes_with_the_stored_object(server):
    manifest = manifests.pod("a")
    first = server.apply(manifest)
    server.bind("default/a", "n", annotations={"x": "y"})
    assert manifest == manifests.pod("a")
    assert ("nodeName" in first.document["spec"], first.document["metadata"]["annotations"]) == (False, {})
