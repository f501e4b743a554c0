"""What Volcano's flags change in the decisions."""

import pytest

from tests.support.cluster import Cluster


@pytest.mark.parametrize(("priority_classes", "first"), [(True, "urgent"), (False, "older")])
def test_without_priority_classes_the_older_gang_goes_first(priority_classes, first):
    cluster = Cluster(priority_classes=priority_classes)
    cluster.add_priority_class("high", 1000)
    older = cluster.add_gang("older", gpu=8)
    cluster.advance("5s")
    urgent = cluster.add_gang("urgent", gpu=8, priority_class="high")
    cluster.advance("5s")
    cluster.add_nodes(1, gpu=8)
    cluster.advance("5s")
    assert {"older": older.bound, "urgent": urgent.bound} == {"older": 0, "urgent": 0, first: 1}


def test_a_node_gets_pods_only_once_it_has_a_selected_label():
    cluster = Cluster(node_selector=frozenset({("role", "train"), ("role", "serve")}))
    node = cluster.add_node("spare", gpu=8, labels={"role": "build"})
    gang = cluster.add_gang("trainer", gpu=8)
    cluster.advance("5s")
    assert gang.bound == 0
    cluster.patch(node, {"metadata": {"labels": {"role": "train"}}})
    cluster.advance("5s")
    assert gang.bound == 1


def test_a_controller_that_is_left_out_does_nothing_and_the_others_work():
    cluster = Cluster(without_controllers=frozenset({"pg-controller"}))
    cluster.add_nodes(1)
    bare, job = cluster.add_pod("bare"), cluster.submit("job")
    cluster.advance("5s")
    assert job.bound == 1
    assert len(cluster.list("PodGroup")) == 1
    assert not bare.node
