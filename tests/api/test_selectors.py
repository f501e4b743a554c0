import pytest

from pumice.api.kubernetes.node import Node, Taint, Toleration
from pumice.api.kubernetes.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from pumice.api.meta import ObjectMeta
from pumice.scheduler.filters.node_rules import selected
from pumice.scheduler.state.nodes import Nodes


@pytest.mark.parametrize(
    ("operator", "values", "accepted"),
    [
        ("In", ("8", "a100"), ["8", "a100"]),
        ("NotIn", ("8",), [None, "", "16", "a100"]),
        ("Exists", (), ["", "8", "16", "a100"]),
        ("DoesNotExist", (), [None]),
        ("Gt", ("8",), ["16"]),
        ("Lt", ("16",), ["8"]),
        ("Gt", ("1", "2"), []),
        ("Gt", ("many",), []),
        ("Near", ("8",), []),
    ],
)
def test_each_operator_accepts_the_labels_that_it_should(operator, values, accepted):
    requirement = Requirement("key", operator, values)
    assert [value for value in (None, "", "8", "16", "a100") if requirement.accepts(value)] == accepted


def test_a_selector_needs_all_of_its_labels_and_expressions():
    selector = LabelSelector({"app": "trainer"}, (Requirement("tier", "NotIn", ("test",)),))
    assert selector.matches({"app": "trainer", "other": "x"})
    assert not selector.matches({"app": "trainer", "tier": "test"})
    assert not selector.matches({"tier": "live"})
    assert selector.requirements[0] == Requirement("app", "In", ("trainer",))


def test_an_empty_selector_matches_everything():
    assert LabelSelector().matches({})


BIG = Requirement("cards", "Gt", ("4",))
NOT_B = Requirement("metadata.name", "NotIn", ("b",))


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ([], ""),
        ([NodeSelectorTerm()], ""),
        ([NodeSelectorTerm((BIG,))], "bc"),
        ([NodeSelectorTerm((BIG,), (NOT_B,))], "c"),
        ([NodeSelectorTerm((), (NOT_B,))], "acd"),
        ([NodeSelectorTerm((Requirement("cards", "NotIn", ("8",)),))], "acd"),
        ([NodeSelectorTerm((BIG,)), NodeSelectorTerm((Requirement("cards", "DoesNotExist"),))], "bcd"),
    ],
)
def test_a_node_selector_picks_the_same_nodes_one_by_one_and_all_at_once(terms, names):
    nodes, selector = Nodes(), NodeSelector(tuple(terms))
    for name, cards in {"a": "4", "b": "8", "c": "16", "d": None}.items():
        nodes.put(name, Node(ObjectMeta(name, labels={"cards": cards} if cards else {})))
    mask = selected(selector, nodes)
    assert "".join(node.name for row, node in nodes if mask[row]) == names
    assert "".join(node.name for _, node in nodes if selector.matches(node)) == names


@pytest.mark.parametrize(
    ("toleration", "tolerated"),
    [
        (Toleration("gpu", "Equal", "a100", "NoSchedule"), True),
        (Toleration("gpu", value="a100"), True),
        (Toleration("gpu", "Exists"), True),
        (Toleration(operator="Exists"), True),
        (Toleration("gpu"), False),
        (Toleration("gpu", value="h100"), False),
        (Toleration("spot", "Exists"), False),
        (Toleration("gpu", "Exists", effect="NoExecute"), False),
    ],
)
def test_a_toleration_matches_by_key_value_and_effect(toleration, tolerated):
    assert toleration.tolerates(Taint("gpu", "a100", "NoSchedule")) is tolerated
