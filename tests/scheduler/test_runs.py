"""Plugins are asked once for a run of like pods where they say that they can be. That changes no decision."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from pumice.scheduler.tiers import Tiers
from tests.support import manifests
from tests.support.cluster import Cluster

APART = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "shy"}}}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
RATHER_APART = {"weight": 100, "podAffinityTerm": APART}
SPREAD = APART | {"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
PORT = {"name": "main", "image": "x", "ports": [{"containerPort": 80, "hostPort": 80}]}


def prefer(**weights):
    terms = [
        {"weight": n, "preference": {"matchExpressions": [{"key": "zone", "operator": "In", "values": [z]}]}}
        for z, n in weights.items()
    ]
    return {"affinity": {"nodeAffinity": {PREFERRED: terms}}}


node = st.fixed_dictionaries(
    {
        "cpu": st.sampled_from([2, 5, 16]),
        "labels": st.sampled_from([{"zone": zone} for zone in "abc"]),
        "taints": st.sampled_from([[], [], ["team=a:NoSchedule"], ["old=yes:PreferNoSchedule"]]),
    }
)
wishes = st.sampled_from(
    [
        {},
        {"cpu": 2},
        {"nodeSelector": {"zone": "a"}},
        {"labels": {"app": "shy"}},
        {"affinity": {"podAntiAffinity": {REQUIRED: [APART]}}, "labels": {"app": "shy"}},
        {"affinity": {"podAntiAffinity": {PREFERRED: [RATHER_APART]}}, "labels": {"app": "shy"}},
        {"topologySpreadConstraints": [SPREAD], "labels": {"app": "shy"}},
        {"containers": [PORT]},
        prefer(a=100, b=1),
    ]
)


def place(nodes, gangs):
    cluster = Cluster()
    for index, (options, has_image) in enumerate(nodes):
        made = manifests.node(f"node-{index}", **options)
        made["status"]["images"] = [{"names": ["trainer:latest"], "sizeBytes": 2**29}] * has_image
        cluster.apply(made)
    made = []
    for index, (pods, options) in enumerate(gangs):
        made.append(cluster.add_gang(f"g{index}", pods, **options))
        cluster.advance(1)
    return [[pod.node for pod in gang.pods] for gang in made]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(node, st.booleans()), min_size=3, max_size=8),
    st.lists(st.tuples(st.integers(2, 5), wishes), min_size=2, max_size=4),
)
def test_a_run_lands_where_its_pods_would_one_by_one(nodes, gangs):
    with patch.object(Tiers, "steady", return_value=False):
        one_by_one = place(nodes, gangs)
    assert place(nodes, gangs) == one_by_one
