import subprocess
import sys

import msgspec
import pytest

from pumice.api.kubernetes.node import Node
from pumice.api.volcano.topology import HyperNode, resolve
from tests.support.manifests import hypernode, node

NODES = [node(f"gpu-{n}", labels={"rack": f"r{n // 2}"} if n < 4 else {}) for n in range(6)]
RACKS = [hypernode("r0", labels={"rack": "r0"}), hypernode("r1", pattern="-[23]$")]
SPINE = hypernode("spine", 2, children=["r0", "r1", "absent"], nodes=["gpu-5", "absent"], tier_name="spine")


def resolved(*hypernodes, nodes=NODES):
    def by_name(manifests, kind):
        return {each["metadata"]["name"]: msgspec.convert(each, kind) for each in manifests}

    return resolve(by_name(hypernodes, HyperNode), by_name(nodes, Node))


def selecting(selector, type="Node"):
    return hypernode("x", 3, members=[{"type": type, "selector": selector}])


def expression(operator, *values):
    return {"labelMatch": {"matchExpressions": [{"key": "rack", "operator": operator, "values": values}]}}


def test_a_domain_holds_the_existing_nodes_of_all_its_descendants():
    topology = resolved(hypernode("top", 3, children=["spine"]), SPINE, *RACKS)

    assert topology.problems == {}
    assert [(d.name, d.parent, len(d.nodes), d.members) for d in topology.domains.values()] == [
        ("r0", "spine", 2, 2),
        ("r1", "spine", 2, 2),
        ("spine", "top", 5, 3),
        ("top", None, 5, 1),
    ]


@pytest.mark.parametrize(
    ("selector", "numbers"),
    [
        ({"exactMatch": {"name": "gpu-4"}}, "4"),
        ({"regexMatch": {"pattern": "u-[15]"}}, "15"),
        ({"regexMatch": {"pattern": r"\Agpu-\pN\z"}}, "012345"),
        ({"regexMatch": {"pattern": "^u-"}}, ""),
        ({"labelMatch": {}}, "012345"),
        ({"labelMatch": {"matchLabels": {"rack": "r0", "kubernetes.io/hostname": "gpu-1"}}}, "1"),
        (expression("In", "r1", "r9"), "23"),
        (expression("NotIn", "r1"), "0145"),
        (expression("Exists"), "0123"),
        (expression("DoesNotExist"), "45"),
    ],
)
def test_a_selector_picks_its_nodes(selector, numbers):
    assert resolved(selecting(selector)).domains["x"].nodes == {f"gpu-{n}" for n in numbers}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (hypernode("x"), "members is empty"),
        (hypernode("x", children=["x"]), "cycle"),
        (hypernode("x", 2, children=["spine"]), "has tier 2, which is not below its own 2"),
        (hypernode("x", 2, children=["r0"]), "two parents: it belongs to spine"),
        (selecting({}), "exactly one"),
        (selecting({"exactMatch": {"name": "a"}, "labelMatch": {}}), "exactly one"),
        (selecting({"labelMatch": {}}, "Pod"), "Node or HyperNode"),
        (selecting({"regexMatch": {"pattern": "r"}}, "HyperNode"), "must be exactMatch"),
        (selecting(expression("in", "r0")), "must be In or NotIn"),
        (selecting(expression("NotIn")), "must be In or NotIn"),
        (hypernode("x", pattern="gpu-("), "missing )"),
        (hypernode("x", pattern=r"(a)\1"), "no regular expression"),
        (hypernode("x", pattern="(a?){1000}(b?){1000}"), "too complex"),
        (hypernode("x", pattern="a" * 5000), "4096 characters"),
    ],
)
def test_a_bad_hypernode_is_named_with_its_fault_and_changes_no_other(bad, words):
    topology = resolved(bad, SPINE, *RACKS)

    assert list(topology.problems) == ["x"]
    assert words in topology.problems["x"]
    assert topology.domains == resolved(SPINE, *RACKS).domains


def test_a_cycle_is_blamed_on_the_hypernode_that_points_upwards():
    topology = resolved(hypernode("r0", children=["spine"]), RACKS[1], SPINE)

    assert topology.problems == {"r0": "its member spine forms a cycle: it leads back to r0"}
    assert topology.domains["spine"].nodes == {"gpu-2", "gpu-3", "gpu-5"}


def test_patterns_that_would_backtrack_for_ever_are_answered_even_at_the_largest_size():
    hostile = [hypernode(f"h{n}", pattern=f"^(a+)+$|(a|aa)+b|z{{1000}}y{{{700 + n}}}") for n in range(200)]

    topology = resolved(*hostile, nodes=[node("a" * 250 + "-0"), node("aaaa")])

    assert [domain.nodes for domain in topology.domains.values()] == [{"aaaa"}] * 200


def test_the_pattern_engine_is_loaded_only_for_a_pattern():
    code = "import sys, pumice.api.volcano.topology as t; t.resolve({}, {}); print('re2' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
