"""What only Pumice, another scheduler or an administrator may write, since Pumice cannot verify it."""

from pumice.api.volcano.bus import Command
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.crds.policy import Policy, literal, rule
from pumice.crds.trust import QUEUES, TRUSTED, TRUSTED_IN_WORDS, may_write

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
            + TRUSTED,
            "leave the PodGroup's status out: it records admission, "
            f"and only {TRUSTED_IN_WORDS} may write it",
        )
    ],
)

_ITS_QUEUE = f"{QUEUES}.name(object.target.?name.orValue(''))"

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
            may_write(_ITS_QUEUE),
            "a Command for a Queue needs the right to update or patch that Queue",
        )
    ],
)
