"""Pods go where their bound volumes can be used."""

import pytest

from pumice.scheduler.config import DEFAULT
from tests.support.storage import ZONE, claim, csi_node, ephemeral, mounts, volume


def provide(cluster, name, mode="ReadWriteOnce", **options):
    cluster.apply(volume(name, **options))
    return cluster.apply(claim(name, mode=mode))


def test_a_job_follows_its_local_volume(cluster):
    cluster.add_nodes(3)
    provide(cluster, "data", node="node-2")
    job = cluster.submit("j", 2, job_spec={"volumes": [{"mountPath": "/data", "volumeClaimName": "data"}]})
    cluster.advance(2)
    assert [pod.node for pod in job.pods] == ["node-2", "node-2"]


@pytest.mark.parametrize("label", [ZONE, "failure-domain.beta.kubernetes.io/zone"])
def test_a_pod_goes_to_one_of_its_volumes_zones(cluster, label):
    for zone in "ab":
        cluster.add_node(zone, labels={ZONE: zone})
    provide(cluster, "data", labels={label: "b__c"})
    gang = cluster.add_gang("g", volumes=mounts("data"))
    cluster.advance()
    assert gang.pods[0].node == "b"


def test_a_gang_is_told_of_each_step_of_its_claim_and_starts_at_the_last(cluster):
    cluster.add_nodes(3)
    gang = cluster.add_gang("g", [{"volumes": mounts("x")}, {}])
    for manifest, cause in (
        (claim("x", bound=False), 'persistentvolumeclaim "x" not found.'),
        (claim("x"), "pod has unbound immediate PersistentVolumeClaims."),
        (volume("x"), 'persistentvolume "x" not found.'),
    ):
        cluster.advance(12)
        assert gang.bound == 0
        assert gang.pods[0].waiting_on.startswith(f"0/3 nodes are available: {cause}")
        cluster.apply(manifest)
    cluster.advance()
    assert gang.bound == 2


def test_a_read_write_once_pod_claim_serves_one_pod_after_another(cluster):
    cluster.add_nodes(2)
    provide(cluster, "data", "ReadWriteOncePod")
    gang = cluster.add_gang("g", 2, min_member=1, volumes=mounts("data"), runs_for="20s")
    cluster.advance(10)
    assert gang.bound == 1
    assert "ReadWriteOncePod" in gang.pods[1].waiting_on
    cluster.advance(15)
    assert gang.pods[1].node


def test_attach_limits_count_each_volume_once_and_outlast_a_restart(cluster):
    cluster.add_nodes(1)
    cluster.apply(csi_node("node-0", 2))
    for name in "abc":
        provide(cluster, name)
    gang = cluster.add_gang("g", [{"volumes": mounts(name)} for name in "abca"], min_member=1)
    cluster.advance(5)
    cluster.restart()
    cluster.advance(5)
    assert [bool(pod.node) for pod in gang.pods] == [True, True, False, True]
    assert gang.pods[2].waiting_on == "0/1 nodes are available: 1 node(s) exceed max volume count."
    cluster.apply(csi_node("node-0", 3))
    cluster.advance()
    assert gang.bound == 4


def test_a_volume_that_is_seen_after_its_pod_counts_against_the_limit(cluster):
    cluster.add_nodes(1)
    cluster.apply(csi_node("node-0", 1))
    holder = cluster.add_pod("holder", node="node-0", schedulerName="other", volumes=mounts("a"))
    cluster.advance(1)
    for name in "ab":
        provide(cluster, name)
    gang = cluster.add_gang("g", volumes=mounts("b"))
    cluster.advance(5)
    assert gang.bound == 0
    cluster.delete(holder, grace=0)
    cluster.advance()
    assert gang.bound == 1


def test_each_pod_follows_its_own_ephemeral_volume(cluster):
    cluster.add_nodes(3)
    gang = cluster.add_gang("g", 2, volumes=ephemeral())
    cluster.advance(5)
    for pod, node in zip(gang.pods, ("node-2", "node-1"), strict=True):
        assert f'to create the persistentvolumeclaim "{pod.name}-scratch".' in pod.waiting_on
        made = provide(cluster, f"{pod.name}-scratch", node=node)
        cluster.patch(made, {"metadata": {"ownerReferences": [pod.object.as_owner()]}})
    cluster.advance()
    assert [pod.node for pod in gang.pods] == ["node-2", "node-1"]


@pytest.mark.parametrize(
    ("switch", "options", "limit"),
    [
        ("VolumeBinding", {"node": "gone"}, 1),
        ("VolumeZone", {"labels": {ZONE: "b"}}, 1),
        ("NodeVolumeLimits", {}, 0),
    ],
)
def test_a_volume_filter_can_be_switched_off(cluster, switch, options, limit):
    cluster.add_nodes(1, labels={ZONE: "a"})
    cluster.apply(csi_node("node-0", limit))
    provide(cluster, "data", **options)
    gang = cluster.add_gang("g", volumes=mounts("data"))
    cluster.advance(5)
    assert gang.bound == 0
    off = f"{{name: predicates, arguments: {{predicate.{switch}Enable: false}}}}"
    cluster.configure(DEFAULT.replace("name: predicates", off))
    cluster.advance()
    assert gang.bound == 1


def test_a_gang_with_pods_to_spare_starts_with_those_whose_claims_are_there(cluster):
    cluster.add_nodes(1)
    for name in ("c6", "c9"):
        provide(cluster, name)
    gang = cluster.add_gang("g", [{"volumes": mounts(f"c{n}")} for n in range(10)], min_member=2)
    cluster.advance()
    assert [pod.name for pod in gang.pods if pod.node] == ["g-6", "g-9"]
