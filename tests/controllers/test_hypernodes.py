import pytest

from pumice.api import keys
from pumice.api.effects import Read
from tests.support.cluster import Cluster
from tests.support.discovery import discovery_configmap, label_source
from tests.support.manifests import hypernode

FABRIC = label_source(fabric=["spine", "rack"])
TREE = {"r0": ["node-0", "node-1"], "r1": ["node-2", "node-3", "node-4"], "s0": ["r0", "r1"]}


def racked():
    cluster = Cluster(discovery_configmap=keys.DISCOVERY_CONFIGMAP)
    cluster.add_nodes(2, labels={"spine": "s0", "rack": "r0"})
    cluster.add_nodes(3, labels={"spine": "s0", "rack": "r1"})
    cluster.add_nodes(1, labels={"spine": "s9"})
    return cluster


def configure(cluster, *sources, **options):
    configmap = cluster.apply(discovery_configmap(*sources, **options))
    cluster.advance("40s")
    return configmap


def tree(cluster):
    """The members of each discovered HyperNode, with label values in place of the names of HyperNodes."""
    found = [each for each in cluster.list("HyperNode") if keys.TOPOLOGY_SOURCE in each.labels]
    values = {each.name: each.labels[each.spec["tierName"]] for each in found}
    names = {each.name: [m["selector"]["exactMatch"]["name"] for m in each.spec["members"]] for each in found}
    return {values[name]: sorted(values.get(m, m) for m in members) for name, members in names.items()}


def relabel(cluster, node, **labels):
    cluster.patch(cluster.get("Node", node), {"metadata": {"labels": labels}})
    cluster.advance("40s")


def test_the_count_of_members_follows_the_nodes(cluster):
    first, *_ = cluster.add_nodes(3, labels={"rack": "a"})
    rack = cluster.apply(hypernode("rack", labels={"rack": "a"}))
    spine = cluster.apply(hypernode("spine", 2, children=["rack", "absent"]))
    cluster.advance("2s")
    assert (rack.status, spine.status) == ({"nodeCount": 3}, {"nodeCount": 1})

    cluster.delete(first)
    relabel(cluster, "node-1", rack="b")
    assert rack.status == {"nodeCount": 1}


def test_a_problem_is_reported_once_and_withdrawn_when_another_object_mends_it(cluster):
    cluster.apply(hypernode("rack", nodes=["node-0"]))
    older = cluster.apply(hypernode("older", 2, children=["rack"]))
    cluster.advance("5s")
    newer = cluster.apply(hypernode("newer", 2, children=["rack"]))
    cluster.advance("5s")
    cluster.restart()
    cluster.advance("5s")
    assert "two parents" in newer.annotations[keys.PROBLEM]
    assert (newer.reasons, older.annotations) == (["Invalid"], {})

    cluster.delete(older)
    cluster.advance("5s")
    assert (newer.annotations, newer.status) == ({}, {"nodeCount": 1})


def test_labels_make_a_tree_that_follows_them_and_spares_other_hypernodes():
    cluster = racked()
    mine = cluster.apply(hypernode("mine", nodes=["node-0"]))
    configure(cluster, FABRIC)
    assert tree(cluster) == TREE

    relabel(cluster, "node-0", rack="r2", spine="s1")
    relabel(cluster, "node-1", rack=None)
    assert tree(cluster) == {"r1": TREE["r1"], "r2": ["node-0"], "s0": ["r1"], "s1": ["r2"]}
    assert mine.exists


def test_names_are_the_same_in_every_cluster_and_an_idle_one_gets_no_write():
    one, other = racked(), racked()
    configure(one, FABRIC)
    configure(other, FABRIC)
    names = [each.name for each in one.list("HyperNode")]
    assert names == [each.name for each in other.list("HyperNode")]
    assert [name[:-5] for name in names] == ["hypernode-fabric-tier1-"] * 2 + ["hypernode-fabric-tier2-"]

    version = one.server.version
    one.restart()
    one.advance("10m")
    assert one.server.version == version


def test_a_hypernode_that_volcano_discovered_keeps_its_name():
    cluster = racked()
    theirs = hypernode("hypernode-fabric-tier1-x7k2p", nodes=["node-0"], tier_name="rack")
    theirs["metadata"]["labels"] = {"rack": "r0", keys.TOPOLOGY_SOURCE: "label"}
    kept = cluster.apply(theirs)
    configure(cluster, FABRIC)

    assert tree(cluster) == TREE
    assert kept.status == {"nodeCount": 2}


def test_one_mislabelled_node_is_named_and_does_not_break_the_tree():
    cluster = racked()
    configmap = configure(cluster, FABRIC)
    relabel(cluster, "node-2", spine="a-typo")
    assert tree(cluster) == TREE
    assert "node-2 differs" in configmap.annotations[keys.PROBLEM]

    relabel(cluster, "node-2", spine="s0")
    assert configmap.annotations == {}


@pytest.mark.parametrize(
    ("sources", "text", "words"),
    [
        ([FABRIC, {"source": "ufm", "enabled": True}], None, "'ufm' is not supported"),
        ([label_source(fabric=["rack", "rack"], other=["absent"])], None, "twice"),
        ([label_source(fabric=["a b"])], None, "no label key"),
        ([label_source(fabric=[])], None, "at least one nodeLabel"),
        ([FABRIC, label_source(**{"x" * 21: ["rack"]})], None, "longer than 20"),
        ([FABRIC | {"config": {"networkTopologyType": {}}}], None, "networkTopologyType`"),
        ([], "networkTopologyDiscovery: [", "not valid YAML"),
    ],
)
def test_a_mistake_in_the_configmap_is_reported_on_it_and_loses_no_hypernode(sources, text, words):
    cluster = racked()
    configure(cluster, FABRIC)
    configmap = configure(cluster, *sources, text=text)
    assert words in configmap.annotations[keys.PROBLEM]
    assert tree(cluster) == TREE

    configure(cluster, FABRIC)
    assert configmap.annotations == {}


def test_switching_discovery_off_leaves_its_hypernodes_as_they_are():
    cluster = racked()
    configure(cluster, FABRIC)
    configure(cluster, FABRIC | {"enabled": False})
    relabel(cluster, "node-0", rack="r7")

    assert tree(cluster) == TREE


def test_without_permission_to_read_the_configmap_all_else_works_and_discovery_starts_once_granted():
    cluster = racked()
    cluster.refuse(lambda request: 403 if isinstance(request, Read) else None)
    job = cluster.submit("training")
    configure(cluster, FABRIC)
    assert (job.running, tree(cluster)) == (1, {})

    cluster.refuse(None)
    cluster.advance("5m")
    assert tree(cluster) == TREE
