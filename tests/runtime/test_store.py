from pumice.api.inputs import Listed, Seen
from pumice.api.kubernetes.pod import Pod, PodSpec
from pumice.api.meta import ObjectMeta, Unreadable
from pumice.runtime.store import Store


def pod(name, version, uid=None, node=""):
    return Pod(ObjectMeta(name, "", uid or name, str(version)), PodSpec(node_name=node))


def changes(store, news):
    return [(change.old, change.new) for change in store.apply(news)]


def test_a_new_list_yields_only_the_differences():
    store = Store()
    same, before, gone, after, new = pod("a", 1), pod("b", 2), pod("c", 3), pod("b", 4), pod("d", 5)
    changes(store, Listed(Pod, [same, before, gone], 3))
    assert changes(store, Listed(Pod, [same, after, new], 9)) == [(gone, None), (before, after), (None, new)]
    assert store.versions == {Pod: 9}


def test_a_namesake_is_a_deletion_and_then_a_creation():
    store = Store()
    first, second = pod("a", 1, "first"), pod("a", 2, "second")
    changes(store, Seen(Pod, first))
    assert changes(store, Listed(Pod, [second], 2)) == [(first, None), (None, second)]
    assert changes(store, Seen(Pod, first, deleted=True)) == []
    assert store[Pod] == {"a": second}


def test_a_deletion_carries_the_final_state():
    store = Store()
    changes(store, Seen(Pod, pod("a", 1)))
    [change] = store.apply(Seen(Pod, pod("a", 2, node="n"), deleted=True))
    assert (change.new, change.latest.spec.node_name) == (None, "n")


def test_an_index_follows_objects_as_they_move():
    store = Store()
    changes(store, Listed(Pod, [pod("a", 1, node="x"), pod("b", 2)], 2))
    by_node = store.index(Pod, lambda found: found.spec.node_name or None)
    assert list(by_node["x"]) == ["a"]

    changes(store, Seen(Pod, pod("b", 3, node="y")))
    changes(store, Seen(Pod, pod("a", 4, node="x"), deleted=True))
    assert (by_node["x"], list(by_node["y"]), by_node[None]) == ({}, ["b"], {})


def test_an_object_leaves_the_cache_while_it_is_unreadable():
    store = Store()
    good, mended = pod("a", 1), pod("a", 3)
    changes(store, Seen(Pod, good))
    assert changes(store, Seen(Pod, Unreadable(pod("a", 2).metadata, "bad"))) == [(good, None)]
    assert list(store.unreadable) == [(Pod, "a")]
    assert changes(store, Seen(Pod, mended)) == [(None, mended)]
    assert not store.unreadable
