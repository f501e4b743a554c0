"""Which annotations a snapshot keeps."""

import json

import pytest

from pumice.api import keys
from pumice.api.kubernetes import storage
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano import cards
from pumice.inputs.redaction import redacted

# These may quote a value that the API server refused.
SENTENCES = {keys.PROBLEM, keys.SCHEDULING_PROBLEM, keys.COOLDOWN_WARNINGS, keys.EVICT_REASON}
# These hold whole documents, secrets and all.
DOCUMENTS = {keys.CONFIGURATION, keys.LAST_APPLIED}
NOT_ANNOTATIONS = {
    keys.SIGS_POD_GROUP,
    keys.DEFAULT_SCHEDULER,
    keys.FIELD_MANAGER,
    keys.DEFAULT_QUEUE,
    keys.ROOT_QUEUE,
    keys.CORDON_TAINT,
    keys.UNRECORDED_RUN,
    keys.LEDGER,
    keys.GPU,
    keys.DISCOVERY_CONFIGMAP,
}
DROPPED = SENTENCES | DOCUMENTS | NOT_ANNOTATIONS


def kept(names):
    pod = redacted(Pod, {"metadata": {"annotations": dict.fromkeys(names, "value")}})
    return set(pod["metadata"]["annotations"])


def constants(module):
    """The module's public strings, alone or in a collection."""
    for name, value in vars(module).items():
        if name.isupper() and not name.startswith("_"):
            values = value if isinstance(value, tuple | list | set | frozenset) else [value]
            yield from (each for each in values if isinstance(each, str) and each)


@pytest.mark.parametrize("module", [keys, cards, storage], ids=["keys", "cards", "storage"])
def test_every_key_is_kept_or_dropped_on_purpose(module):
    known = set(constants(module))
    assert known
    assert known - kept(known) - DROPPED == set(), "add each to redaction.ANNOTATIONS, or to DROPPED here"


def test_dropped_and_unknown_keys_are_left_out():
    assert kept({keys.GROUP_NAME, "pumice.dev/unknown", *DROPPED}) == {keys.GROUP_NAME}


@pytest.mark.parametrize(
    ("key", "field", "rest"),
    [
        (keys.SOFT_EVICTION, "reason", {"migrationJobUID": "7f3a"}),
        (keys.DEFRAGMENT_OUTCOME, "message", {"started": False}),
    ],
)
def test_a_note_is_saved_without_its_sentence(key, field, rest):
    note = json.dumps({field: 'Invalid value: "hunter2\\", "x"', **rest})
    pod = redacted(Pod, {"metadata": {"annotations": {key: note}}})
    assert json.loads(pod["metadata"]["annotations"][key]) == {field: "", **rest}
