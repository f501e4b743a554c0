"""A sub-group starts whole or not at all."""

import random

import pytest

from pumice.api import keys
from pumice.scheduler.config import DEFAULT
from pumice.simulator.invariants import Violation
from tests.support import manifests


def policy(size, least=0, name="part", **more):
    return {"name": name, "matchLabelKeys": [name], "subGroupSize": size, "minSubGroups": least, **more}


def members(parts, name="part", **options):
    return [{"labels": {name: part}, "gpu": 1, **options} for part in parts]


def add(cluster, pods, *policies, min_member=1, **spec):
    return cluster.add_gang(
        "g", pods, min_member=min_member, group_spec={"subGroupPolicy": [*policies], **spec}
    )


def bound(gang, name="part"):
    return "".join(sorted(pod.labels.get(name, "") for pod in gang.pods if pod.node))


def test_further_sub_groups_start_whole_as_room_comes(cluster):
    cluster.add_nodes(5, gpu=1)
    gang = add(cluster, members("abcabc"), policy(2))
    cluster.advance(5)
    assert bound(gang) == "aabb"
    assert "2 must start together, and there is room for 1." in gang.waiting_on
    cluster.add_nodes(1, gpu=1)
    cluster.advance()
    assert bound(gang) == "aabbcc"


def test_min_sub_groups_start_together(cluster):
    cluster.add_nodes(3, gpu=1)
    gang = add(cluster, members("aab"), policy(2, 2))
    cluster.advance(5)
    assert (
        gang.pods[0].waiting_on
        == 'PodGroup "g" has 1 complete sub-group of "part", and needs 2 (minSubGroups).'
    )
    cluster.add_pod("late", group="g", **members("b")[0])
    cluster.advance(5)
    assert gang.bound == 0
    cluster.add_nodes(1, gpu=1)
    cluster.advance()
    assert gang.bound == 4


def test_the_minimums_of_sub_groups_tasks_and_the_gang_are_met_together(cluster):
    cluster.add_nodes(4, gpu=1)
    pods = [*members("aabbcc"), {"role": "ps", "gpu": 1}]
    gang = add(cluster, pods, policy(2, 1), min_member=4, minTaskMember={"ps": 1})
    cluster.advance(5)
    assert gang.bound == 0
    cluster.add_nodes(1, gpu=1)
    cluster.advance()
    assert (bound(gang), gang.bound) == ("aabb", 5)


@pytest.mark.parametrize("first", ["", "zz"])
def test_a_sub_group_that_lacks_pods_or_room_does_not_block_the_others(cluster, first):
    cluster.add_nodes(8, gpu=1)
    gang = add(cluster, members(first + "ab") + members("b", gpu=2) + members("cc"), policy(2, 1))
    cluster.advance(5)
    assert bound(gang) == "cc" + first
    lonely, _, large = gang.pods[len(first) :][:3]
    assert lonely.waiting_on == 'Sub-group "part-a" has 1 usable pod, and needs 2 (subGroupSize).'
    assert "8 Insufficient nvidia.com/gpu" in large.waiting_on


def test_a_smaller_sub_group_of_the_same_pods_makes_the_minimum(cluster):
    cluster.add_nodes(2, gpu=1)
    gang = add(cluster, members("aaa", "big") + members("bb"), policy(3, name="big"), policy(2))
    cluster.advance(5)
    assert (bound(gang), gang.bound) == ("bb", 2)


def test_a_replacement_rejoins_its_sub_group_before_a_new_one_starts(cluster):
    cluster.add_nodes(5, gpu=1)
    gang = add(cluster, members("aabbcc"), policy(2))
    cluster.advance(5)
    cluster.delete(gang.pods[2], grace=0)
    cluster.add_pod("g-9", group="g", **members("b")[0])
    cluster.advance(5)
    assert bound(gang) == "aabb"


def test_a_change_of_policy_regroups_the_pods(cluster):
    cluster.add_nodes(4, gpu=1)
    gang = add(cluster, members("aaabb"), policy(3))
    cluster.advance(5)
    cluster.patch(gang, {"spec": {"subGroupPolicy": [policy(1)]}})
    cluster.advance()
    assert bound(gang) == "aaab"


def test_sub_groups_can_be_switched_off_and_the_invariant_notices(cluster):
    cluster.configure(DEFAULT.replace("name: gang,", "name: gang, enabledSubJobReady: false,"))
    cluster.add_nodes(1, gpu=1)
    gang = add(cluster, members("aa"), policy(2, 1))
    with pytest.raises(Violation, match="sub-group a of default/g is half bound"):
        cluster.advance(5)
    assert bound(gang) == "a"


def test_a_hard_topology_on_a_sub_group_waits_without_its_plugin(cluster):
    cluster.add_nodes(1, gpu=2)
    gang = add(cluster, members("aa"), policy(2, networkTopology={"mode": "hard", "highestTierAllowed": 1}))
    cluster.advance(5)
    assert (gang.bound, gang.waiting_reason) == (0, "Unresolvable")


def test_a_jobs_partitions_start_whole(cluster):
    cluster.add_nodes(5, gpu=1)
    partitions = {"partitionPolicy": {"totalPartitions": 3, "partitionSize": 2, "minPartitions": 1}}
    job = cluster.submit("j", tasks=[manifests.task("worker", 6, gpu=1, task_spec=partitions)])
    cluster.advance(5)
    assert bound(job, keys.PARTITION_ID) == "0011"


@pytest.mark.parametrize("seed", range(25))
def test_no_mix_of_pods_leaves_a_sub_group_half_bound_or_a_pod_without_a_reason(cluster, seed):
    rng = random.Random(seed)
    size, least = rng.randint(1, 3), rng.randint(0, 2)
    pods = [members(rng.choice("abcd"), gpu=rng.randint(1, 3))[0] for _ in range(10)] + [{"cpu": None}]
    gang = add(cluster, pods, policy(size, least), min_member=rng.randint(0, 6))
    for _ in range(4):
        cluster.add_nodes(2, gpu=rng.randint(1, 4))
        cluster.advance(5)
        parts = bound(gang)
        assert all(parts.count(part) >= size for part in parts)
        assert not gang.bound or len(set(parts)) >= least
        assert all(pod.node or pod.waiting_reason in ("Unschedulable", "NotEnoughTasks") for pod in gang.pods)
