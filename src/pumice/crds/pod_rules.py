"""What a pod's disruption budget annotations must say. No other pod is looked at."""

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.scheduling import PodGroup
from pumice.crds.policy import Policy, each, literal, rule

_KEYS = [keys.JDB_MIN_AVAILABLE, keys.JDB_MAX_UNAVAILABLE]

POLICY = Policy(
    name="pumice-pods",
    api=Pod.api,
    crd=PodGroup.api.resource,
    operations=["CREATE"],
    when=f"has(object.metadata.annotations) && {literal(_KEYS)}.exists(k, k in object.metadata.annotations)",
    variables={"given": f"{literal(_KEYS)}.filter(k, k in object.metadata.annotations)"},
    rules=[
        each(
            "variables.given",
            "object.metadata.annotations[x].matches('^[+]?0*([1-9][0-9]{0,8}|[1-9][0-9]?%)$')",
            "invalid value for {}: it must be a positive integer, or a percentage which between 1% ~ 99%",
        ),
        rule(
            "size(variables.given) == 1",
            f"not allow configure multiple annotations at same time: keep one of {' and '.join(_KEYS)}",
        ),
    ],
)
