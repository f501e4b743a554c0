"""Claims that wait for their first consumer. The tests act as the volume controller and the provisioner."""

import pytest

from pumice.api.effects import Patch
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.storage import SELECTED_NODE, PersistentVolume
from pumice.scheduler.config import DEFAULT, parse_config
from tests.support.storage import DRIVER, ZONE, claim, csi_node, mounts, storage_class, volume

STATIC = {"provisioner": "kubernetes.io/no-provisioner"}
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"


def with_arguments(text):
    return DEFAULT.replace("name: predicates", f"{{name: predicates, arguments: {{{text}}}}}")


def start(cluster, nodes=3, **fields):
    cluster.add_nodes(nodes, gpu=8)
    cluster.apply(storage_class("late", **fields))


def offer(cluster, name, node=None, size="1Gi", phase="Available", **fields):
    manifest = volume(name, node=node, **{"storageClassName": "late", "capacity": {"storage": size}} | fields)
    return cluster.apply(manifest | {"status": {"phase": phase}})


def ask(cluster, name, size="1Gi", **spec):
    resources = {"requests": {"storage": size}}
    return cluster.apply(claim(name, bound=False, storageClassName="late", resources=resources, **spec))


def gang_with_claims(cluster, names, **options):
    for name in dict.fromkeys(names):
        ask(cluster, name)
    return cluster.add_gang("g", [{"volumes": mounts(name)} for name in names], **options)


def reserved(cluster):
    volumes = cluster.list("PersistentVolume")
    return {v.spec["claimRef"]["name"]: v.name for v in volumes if "claimRef" in v.spec}


def selected(cluster, name):
    return cluster.get("PersistentVolumeClaim", name).annotations.get(SELECTED_NODE)


def complete(cluster, name, volume_name):
    done = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    cluster.patch(claim(name), {"metadata": done, "spec": {"volumeName": volume_name}})


def provision(cluster, name, node):
    offer(cluster, f"made-{name}", node, phase="Bound")
    complete(cluster, name, f"made-{name}")


def test_members_take_the_smallest_volumes_one_each_and_bind_when_all_are_bound(cluster):
    start(cluster, **STATIC)
    for name, size in (("big", "9Gi"), ("small", "1Gi"), ("middle", "2Gi"), ("tiny", "1Mi")):
        offer(cluster, name, "node-1", size)
    gang = gang_with_claims(cluster, "ab")
    cluster.advance(1)
    assert reserved(cluster) == {"a": "small", "b": "middle"}
    complete(cluster, "a", "small")
    cluster.advance(1)
    assert gang.bound == 0
    complete(cluster, "b", "middle")
    cluster.advance()
    assert [pod.node for pod in gang.pods] == ["node-1", "node-1"]


@pytest.mark.parametrize(
    "flaw",
    [
        {"size": "1Mi"},
        {"phase": "Released"},
        {"storageClassName": "other"},
        {"accessModes": ["ReadOnlyMany"]},
        {"volumeMode": "Block"},
        {"volumeAttributesClassName": "gold"},
        {"labels": {"tier": "slow"}},
        {"node": "gone"},
        {"claimRef": {"namespace": "default", "name": "other"}},
        {"claimRef": {"namespace": "default", "name": "a", "uid": "earlier"}},
    ],
)
def test_a_volume_that_does_not_suit_is_passed_over_until_one_comes_that_does(cluster, flaw):
    start(cluster, **STATIC)
    offer(cluster, "bad", **{"labels": {"tier": "fast"}} | flaw)
    ask(cluster, "a", selector={"matchLabels": {"tier": "fast"}})
    gang = cluster.add_gang("g", volumes=mounts("a"))
    cluster.advance(5)
    assert gang.pods[0].waiting_on == f"0/3 nodes are available: 3 {NO_VOLUME}."
    good = offer(cluster, "good", labels={"tier": "fast"})
    cluster.advance()
    assert good.spec["claimRef"]["name"] == "a"


def test_a_gang_that_is_short_of_a_volume_takes_none(cluster):
    start(cluster, **STATIC)
    offer(cluster, "only")
    gang = gang_with_claims(cluster, "ab")
    cluster.advance(5)
    assert NO_VOLUME in gang.waiting_on
    ask(cluster, "c")
    cluster.add_gang("other", volumes=mounts("c"))
    cluster.advance()
    assert reserved(cluster) == {"c": "only"}


def test_the_claims_of_one_pod_need_a_volume_each_on_one_node(cluster):
    start(cluster, **STATIC)
    for name, node in (("x", "node-0"), ("y", "node-2"), ("z", "node-2")):
        offer(cluster, name, node)
    for name in "ab":
        ask(cluster, name)
    cluster.add_gang("g", volumes=mounts("a", "b"))
    cluster.advance()
    assert reserved(cluster) == {"a": "y", "b": "z"}


def test_members_that_share_a_claim_go_where_it_will_be(cluster):
    start(cluster)
    gang = gang_with_claims(cluster, "aaa")
    cluster.advance(1)
    provision(cluster, "a", None)
    cluster.advance()
    assert [pod.node for pod in gang.pods] == [selected(cluster, "a")] * 3


def test_members_that_share_a_claim_pass_over_a_better_node_that_holds_only_some(cluster):
    cluster.add_node("roomy", cpu=1000, gpu=4)
    start(cluster, 1)
    gang_with_claims(cluster, "aa", gpu=4)
    cluster.advance()
    assert selected(cluster, "a") == "node-0"


def test_a_gang_whose_volume_is_taken_from_it_moves_to_another(cluster):
    start(cluster, **STATIC)
    first, second = offer(cluster, "x", "node-0"), offer(cluster, "y", "node-1")
    gang = gang_with_claims(cluster, "a")
    cluster.advance(1)
    cluster.patch(first, {"spec": {"claimRef": {"name": "other", "uid": "other"}}})
    cluster.advance(1)
    assert 'lost persistentvolume "x"' in gang.pods[0].waiting_on
    cluster.advance(10)
    assert second.spec["claimRef"]["name"] == "a"


def test_a_gang_with_a_pod_to_spare_starts_without_the_one_whose_volume_failed(cluster):
    start(cluster)
    gang = gang_with_claims(cluster, "ab", min_member=1)
    cluster.advance(1)
    cluster.patch(claim("a"), {"metadata": {"annotations": {SELECTED_NODE: None}}})
    cluster.advance(1)
    assert gang.bound == 0
    provision(cluster, "b", None)
    cluster.advance()
    assert [bool(pod.node) for pod in gang.pods] == [False, True]


@pytest.mark.parametrize(("reach", "bound"), [(None, 3), ("node-0", 0)])
def test_a_read_write_many_claim_is_shared_across_nodes_if_its_volume_reaches_them(cluster, reach, bound):
    start(cluster)
    ask(cluster, "a", mode="ReadWriteMany")
    gang = cluster.add_gang("g", 3, gpu=8, volumes=mounts("a"))
    cluster.advance(1)
    assert selected(cluster, "a") == "node-0"
    provision(cluster, "a", reach)
    cluster.advance(30)
    assert gang.bound == bound


def test_a_volume_is_provisioned_within_the_allowed_topologies(cluster):
    start(cluster, allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}])
    gang = gang_with_claims(cluster, "a")
    cluster.advance(5)
    assert f"3 {NO_VOLUME}" in gang.waiting_on
    cluster.add_node("b", labels={ZONE: "b"})
    cluster.advance()
    assert selected(cluster, "a") == "b"


def test_storage_capacity_counts_the_gangs_own_volumes(cluster):
    def report(node):
        topology = {"matchLabels": {"kubernetes.io/hostname": node}}
        metadata = {"name": node, "namespace": "default"}
        fields = {"storageClassName": "late", "capacity": "1500Mi", "nodeTopology": topology}
        cluster.apply(head | {"kind": "CSIStorageCapacity", "metadata": metadata} | fields)

    start(cluster)
    head = {"apiVersion": "storage.k8s.io/v1"}
    cluster.apply(
        head | {"kind": "CSIDriver", "metadata": {"name": DRIVER}, "spec": {"storageCapacity": True}}
    )
    report("node-1")
    gang = gang_with_claims(cluster, "ab")
    cluster.advance(5)
    assert "3 node(s) did not have enough free storage" in gang.waiting_on
    report("node-2")
    cluster.advance()
    assert [selected(cluster, name) for name in "ab"] == ["node-1", "node-2"]


def test_volumes_that_are_yet_to_be_made_count_against_attach_limits(cluster):
    start(cluster, 1)
    cluster.apply(csi_node("node-0", 1))
    gang = gang_with_claims(cluster, "ab")
    cluster.advance(5)
    assert "exceed max volume count" in gang.waiting_on
    assert not selected(cluster, "a")


def test_a_slow_provisioner_holds_up_no_other_gang_and_its_own_until_the_timeout(cluster):
    cluster.configure(with_arguments("volumebinding.bindTimeoutSeconds: 30"))
    start(cluster, 1)
    gang = gang_with_claims(cluster, "a", gpu=4)
    cluster.advance(1)
    small, large = cluster.add_gang("small", gpu=1, runs_for="5s"), cluster.add_gang("large", gpu=8)
    cluster.advance(20)
    assert (bool(small.pods[0].node), large.bound) == (True, 0)
    assert "WaitingForVolumes" in gang.pods[0].reasons
    cluster.advance(10)
    assert 'persistentvolumeclaim "a" was not bound within 30s' in gang.pods[0].waiting_on
    assert large.bound == 1


def test_a_provisioner_that_gives_up_releases_the_gang_which_tries_again(cluster):
    start(cluster)
    gang = gang_with_claims(cluster, "ab", gpu=8)
    cluster.advance(1)
    provision(cluster, "a", selected(cluster, "a"))
    cluster.patch(claim("b"), {"metadata": {"annotations": {SELECTED_NODE: None}}})
    cluster.advance(2)
    for pod in gang.pods:
        assert 'persistentvolumeclaim "b" could not be provisioned for node "node-1"' in pod.waiting_on
    cluster.advance(10)
    provision(cluster, "b", selected(cluster, "b"))
    cluster.advance()
    assert gang.bound == 2


@pytest.mark.parametrize("status", [409, 403, 0])
def test_a_write_that_fails_is_reported_and_tried_again(cluster, status):
    start(cluster, **STATIC)
    offer(cluster, "x")
    cluster.refuse(
        lambda r: status if isinstance(r, Patch) and isinstance(r.target, PersistentVolume) else None
    )
    gang = gang_with_claims(cluster, "a")
    cluster.advance(3)
    assert 'persistentvolume "x" could not be updated' in gang.pods[0].waiting_on
    cluster.refuse(None)
    cluster.advance(11)
    assert reserved(cluster) == {"a": "x"}
    complete(cluster, "a", "x")
    cluster.advance()
    assert gang.bound == 1


def test_a_restart_resumes_on_the_same_nodes(cluster):
    start(cluster)
    offer(cluster, "x", "node-1")
    busy = cluster.add_pod("busy", node="node-0", gpu=8, schedulerName="other")
    gang = gang_with_claims(cluster, "ab", gpu=8)
    cluster.advance(1)
    cluster.delete(busy, grace=0)
    cluster.restart()
    cluster.advance(1)
    assert (reserved(cluster), selected(cluster, "a"), selected(cluster, "b")) == ({"a": "x"}, None, "node-2")
    complete(cluster, "a", "x")
    provision(cluster, "b", None)
    cluster.advance()
    assert [pod.node for pod in gang.pods] == ["node-1", "node-2"]


@pytest.mark.parametrize(("effect", "bound"), [("NoSchedule", 0), ("PreferNoSchedule", 1)])
def test_a_node_that_is_tainted_during_the_wait_is_filtered_again(cluster, effect, bound):
    start(cluster, 1)
    gang = gang_with_claims(cluster, "a")
    cluster.advance(1)
    cluster.patch(cluster.get("Node", "node-0"), {"spec": {"taints": [{"key": "k", "effect": effect}]}})
    cluster.advance(1)
    provision(cluster, "a", "node-0")
    cluster.advance(1)
    assert gang.bound == bound
    cluster.patch(cluster.get("Node", "node-0"), {"spec": {"taints": []}})
    cluster.advance(1)
    assert gang.bound == 1


def test_a_gang_that_loses_a_member_while_it_waits_gives_its_room_back(cluster):
    start(cluster, 2)
    gang = gang_with_claims(cluster, "ab", gpu=8)
    cluster.advance(1)
    cluster.delete(gang.pods[0], grace=0)
    other = cluster.add_gang("other", 2, gpu=8)
    cluster.advance(2)
    assert other.bound == 2


def test_scoring_arguments_are_accepted_but_a_timeout_of_zero_is_not():
    parse_config(with_arguments("volumebinding.weight: 2, volumebinding.shape: [{utilization: 0, score: 1}]"))
    with pytest.raises(PumiceError, match=r"volumebinding\.bindTimeoutSeconds"):
        parse_config(with_arguments("volumebinding.bindTimeoutSeconds: 0"))
