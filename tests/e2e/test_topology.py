import pytest

from pumice.api import keys
from pumice.local.layout import Layout
from tests.support.discovery import discovery_configmap, label_source
from tests.support.manifests import hypernode, job, task
from tests.support.plane import Refused, eventually


def test_racks_are_discovered_a_cycle_is_flagged_and_a_gang_stays_in_one_rack(plane, tmp_path):
    plane.use_crds("pumice")
    both = {"exactMatch": {"name": "a"}, "labelMatch": {}}
    for words, bad in [
        ("at least 1", hypernode("bad")),
        ("at least one member", hypernode("bad") | {"spec": {"tier": 1}}),
        ("exactly one of", hypernode("bad", members=[{"type": "Node", "selector": both}])),
        ("exactly one of", hypernode("bad", members=[{"type": "Node", "selector": {}}])),
        ("must have a selector", hypernode("bad", members=[{"type": "Node"}])),
        ("exactMatch.name", hypernode("bad", nodes=["Not_A_Name"])),
    ]:
        with pytest.raises(Refused, match=words):
            plane.create(bad)

    # The first nodes by name are in different racks, and only one rack holds the gang.
    racks = {}
    for rack in "abcbab":
        racks[plane.add_nodes(1, gpu=8, labels={"rack": rack, "spine": "s"})[0]] = rack
    source = label_source(fabric=["spine", "rack"])
    configmap = plane.create(discovery_configmap(source, namespace=plane.namespace))["metadata"]["name"]
    loop = plane.create(hypernode("loop", children=["loop"]))
    (config := tmp_path / "scheduler.conf").write_text(Layout(6, 8, racks=3).scheduler_conf())
    plane.run_pumice(f"--scheduler-conf={config}", f"--discovery-configmap={plane.namespace}/{configmap}")

    def counts():
        found = plane.list("hn", f"{keys.TOPOLOGY_SOURCE}=label")
        return {hn["metadata"]["labels"][hn["spec"]["tierName"]]: hn["status"]["nodeCount"] for hn in found}

    eventually(lambda: counts() == {"a": 2, "b": 3, "c": 1, "s": 3})
    assert "cycle" in eventually(lambda: plane.get("hn", "loop")["metadata"]["annotations"][keys.PROBLEM])
    eventually(lambda: plane.events(loop, "Invalid"))

    topology = {"mode": "hard", "highestTierName": "rack"}
    plane.create(job("gang", [task("worker", 3, gpu=8)], namespace=plane.namespace, networkTopology=topology))
    eventually(lambda: [racks[pod["spec"]["nodeName"]] for pod in plane.list("pods")] == ["b"] * 3)

    plane.patch("hn", "loop", {"spec": hypernode("loop", pattern="-[01]$")["spec"]})
    plane.patch("node", "node-2", {"metadata": {"labels": {"rack": "a"}}})
    eventually(lambda: counts() == {"a": 3, "b": 3, "s": 2})
    eventually(lambda: plane.get("hn", "loop")["status"]["nodeCount"] == 2)
    assert "annotations" not in plane.get("hn", "loop")["metadata"]
