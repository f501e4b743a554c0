from pumice.api.effects import Patch
from pumice.api.meta import ObjectMeta, Unreadable, decode
from pumice.api.volcano.scheduling import PodGroup


def test_fields_that_pumice_does_not_read_are_skipped():
    document = b'{"metadata": {"name": "g", "namespace": "n", "creationTimestamp": null}, "novel": [1]}'
    group = decode(PodGroup, document)
    assert (type(group), group.key, group.created) == (PodGroup, "n/g", 0)


def test_an_object_that_does_not_decode_keeps_its_name_and_says_where():
    broken = decode(PodGroup, b'{"metadata": {"name": "g"}, "spec": {"minMember": "two"}}')
    assert isinstance(broken, Unreadable)
    assert broken.name == "g"
    assert "spec.minMember" in broken.error


def test_a_patch_always_names_the_uid_and_a_guarded_one_the_version_too():
    group = PodGroup(ObjectMeta("g", "n", "u", "7"))
    body = {"metadata": {"labels": {"a": "b"}}}
    assert Patch(group, body).document == {"metadata": {"labels": {"a": "b"}, "uid": "u"}}
    assert Patch(group, body, guarded=True).document["metadata"]["resourceVersion"] == "7"
    assert body == {"metadata": {"labels": {"a": "b"}}}
