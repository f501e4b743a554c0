from pumice.api.inputs import Listed, Seen
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import ObjectMeta
from pumice.live.watching.inbox import Inbox


def seen(uid, version, deleted=False):
    return Seen(Pod, Pod(ObjectMeta("trainer", "default", uid, str(version))), deleted)


def after_waiting(*letters):
    inbox = Inbox()
    inbox.put(letters)
    return inbox.take(0)


def test_only_the_latest_state_is_kept_and_a_deletion_stays_ahead_of_a_namesake():
    letters = seen("old", 1), seen("old", 2, deleted=True), seen("new", 3), seen("new", 4)
    assert after_waiting(*letters) == [letters[1], letters[3]]


def test_an_event_after_a_list_is_not_undone_by_it():
    letters = seen("a", 1), Listed(Pod, [seen("a", 2).object], 2), seen("a", 3), seen("a", 4)
    assert after_waiting(*letters) == [letters[0], letters[1], letters[3]]
