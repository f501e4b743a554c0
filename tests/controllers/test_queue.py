"""The built-in queues, and what every queue is given."""


def test_root_and_default_exist_from_the_start_and_come_back(cluster):
    for _ in range(2):
        cluster.advance("1s")
        default, root = cluster.list("Queue")
        assert (root.name, root.spec) == ("root", {"weight": 1, "reclaimable": False})
        assert default.spec == {"weight": 1, "reclaimable": True, "parent": "root"}
        assert (root.phase, default.phase) == ("Open", "Open")
        cluster.delete(default)
        cluster.delete(root)


def test_a_new_queue_opens_under_root(cluster):
    research = cluster.add_queue("research")
    cluster.advance("1s")
    assert (research.phase, research.spec["parent"]) == ("Open", "root")


def test_what_the_operator_chose_stays(cluster):
    default = cluster.add_queue("default", weight=7, parent="shared")
    cluster.patch(default, {"status": {"state": "Closed"}})
    cluster.advance("1m")
    assert (default.phase, default.spec) == ("Closed", {"weight": 7, "parent": "shared"})
