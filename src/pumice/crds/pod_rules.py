"""What a pod's annotations must say, and who may write the scheduler's.

It is one policy because the API server converts every pod of the cluster once for each policy.
"""

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.records import BINDING_RECORDS
from pumice.api.volcano.scheduling import PodGroup
from pumice.crds.policy import Policy, each, literal, rule
from pumice.crds.trust import TRUSTED, TRUSTED_IN_WORDS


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
_RECORDS = f"(has(object.spec.nodeName) ? {_FORGED} + ({_REGROUPED} ? [{_GROUP}] : []) : [])"

_BUDGET_KEYS = [keys.JDB_MIN_AVAILABLE, keys.JDB_MAX_UNAVAILABLE]
_BUDGETS = (
    "(oldObject == null && has(object.metadata.annotations) ? "
    f"{literal(_BUDGET_KEYS)}.filter(k, k in object.metadata.annotations) : [])"
)

POLICY = Policy(
    name="pumice-pods",
    api=Pod.api,
    crd=PodGroup.api.resource,
    operations=["CREATE", "UPDATE"],
    when=f"size({_RECORDS}) + size({_BUDGETS}) > 0",
    variables={"records": _RECORDS, "budgets": _BUDGETS},
    rules=[
        rule(
            f"size(variables.records) == 0 || {TRUSTED}",
            "the scheduler's books rest on the annotation {}: "
            f"on a pod with a node, only {TRUSTED_IN_WORDS} may set it",
            "variables.records[0]",
        ),
        each(
            "variables.budgets",
            "object.metadata.annotations[x].matches('^[+]?0*([1-9][0-9]{0,8}|[1-9][0-9]?%)$')",
            "invalid value for {}: it must be a positive integer, or a percentage which between 1% ~ 99%",
        ),
        rule(
            "size(variables.budgets) < 2",
            "not allow configure multiple annotations at same time: "
            f"keep one of {' and '.join(_BUDGET_KEYS)}",
        ),
    ],
)
