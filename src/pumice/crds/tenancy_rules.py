"""What only Pumice, another scheduler or an administrator may write, since Pumice cannot verify it."""

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.records import BINDING_RECORDS
from pumice.api.volcano.bus import Command
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.crds.policy import Policy, literal, rule

_QUEUES = "authorizer.group('scheduling.volcano.sh').resource('queues')"


def _may_write(resource: str) -> str:
    """The cost limit of one expression has room for two checks."""
    return f"({resource}.check('patch').allowed() || {resource}.check('update').allowed())"


# Pumice and Volcano have this right in all their parts, whatever their accounts are called. Tenants do not.
_TRUSTED = _may_write(f"{_QUEUES}.subresource('status')")
_UNLESS = "only an account that may write queues/status"


def _changed(key: str) -> str:
    """A pod that is created on a node has had no annotations before."""
    before = f"(oldObject == null ? '' : oldObject.metadata.?annotations[?{key}].orValue(''))"
    return f"object.metadata.?annotations[?{key}].orValue('') != {before}"


_GROUP = literal(keys.GROUP_NAME)
_FORGED = f"{literal(BINDING_RECORDS)}.filter(k, {_changed('k')})"
_REGROUPED = (
    f"(oldObject != null && oldObject.metadata.?annotations[?{_GROUP}].orValue('') != '' "
    f"&& {_changed(_GROUP)})"
)

POD_POLICY = Policy(
    name="pumice-pod-records",
    api=Pod.api,
    crd=PodGroup.api.resource,
    operations=["CREATE", "UPDATE"],
    when=f"has(object.spec.nodeName) && (size({_FORGED}) > 0 || {_REGROUPED})",
    variables={"changed": f"{_FORGED} + ({_REGROUPED} ? [{_GROUP}] : [])"},
    rules=[
        rule(
            _TRUSTED,
            f"the scheduler's books rest on the annotation {{}}: on a pod with a node, {_UNLESS} may set it",
            "variables.changed[0]",
        )
    ],
)

GROUP_POLICY = Policy(
    name="pumice-podgroup-status",
    api=PodGroup.api,
    crd=PodGroup.api.resource,
    operations=["CREATE", "UPDATE"],
    when="has(object.status)",
    variables={
        "phase": "object.status.?phase.orValue('')",
        "conditions": "object.status.?conditions.orValue([])",
    },
    rules=[
        rule(
            "((variables.phase in ['', 'Pending'] || "
            "(oldObject != null && variables.phase == oldObject.?status.?phase.orValue(''))) && "
            "(size(variables.conditions) == 0 || "
            "(oldObject != null && variables.conditions == oldObject.?status.?conditions.orValue([])))) || "
            + _TRUSTED,
            f"leave the PodGroup's status out: it records admission, and {_UNLESS} may write it",
        )
    ],
)

_ITS_QUEUE = f"{_QUEUES}.name(object.target.?name.orValue(''))"

COMMAND_POLICY = Policy(
    name="pumice-commands",
    api=Command.api,
    crd=Command.api.resource,
    operations=["CREATE", "UPDATE"],
    when=(
        f"object.?target.?kind.orValue('') == {literal(Queue.api.kind)} && (oldObject == null || "
        "oldObject.?target != object.?target || oldObject.?action != object.?action)"
    ),
    rules=[
        rule(
            _may_write(_ITS_QUEUE),
            "a Command for a Queue needs the right to update or patch that Queue",
        )
    ],
)
