"""What a Queue must say, and what protects `root` and `default`."""

from pumice.api import keys
from pumice.api.volcano.scheduling import Queue
from pumice.crds.policy import Policy, Rule, each, is_whole, literal, rule

ALLOW_DELETION = "pumice.dev/allow-deletion"

_PATH, _WEIGHTS = keys.HIERARCHY, keys.HIERARCHY_WEIGHTS
_AMOUNTS = {"capability": "capability", "deserved": "deserved", "guarantee": "guarantee.?resource"}


def _amounts(queue: str) -> str:
    return "[" + ", ".join(f"{queue}.?spec.?{path}.orValue({{}})" for path in _AMOUNTS.values()) + "]"


def _hierarchy(queue: str) -> str:
    return f"{literal([_PATH, _WEIGHTS])}.map(k, {queue}.metadata.?annotations[?k].orValue(''))"


def _amount(field: str) -> str:
    return f"quantity(string(variables.{field}[x]))"


def _valid(field: str) -> Rule:
    text = f"string(variables.{field}[x])"
    counted = "(x == 'pods' || x.contains('/') && !x.contains('kubernetes.io/'))"
    return each(
        f"variables.{field}",
        f"variables.sameAmounts || isQuantity({text}) && !{_amount(field)}.isLessThan(quantity('0')) && "
        f"(!{counted} || {is_whole(text)})",
        f"{field}[{{}}] must be greater than or equal to 0 and, for pods and devices, must be an integer",
    )


# An edit answers only for what it changes, so a Queue from before these rules can still be closed.
POLICY = Policy(
    name="pumice-queues",
    api=Queue.api,
    crd=Queue.api.resource,
    operations=["CREATE", "UPDATE"],
    variables={
        **{field: f"object.?spec.?{path}.orValue({{}})" for field, path in _AMOUNTS.items()},
        "sameAmounts": f"oldObject != null && {_amounts('object')} == {_amounts('oldObject')}",
        "hierarchy": _hierarchy("object"),
        "weights": "variables.hierarchy[1].split('/')",
        "sameHierarchy": "variables.hierarchy == ['', ''] || "
        f"oldObject != null && variables.hierarchy == {_hierarchy('oldObject')}",
    },
    rules=[
        rule(
            f"oldObject == null || object.metadata.name != {literal(keys.ROOT_QUEUE)} || "
            "variables.sameAmounts",
            "the root queue's capability, deserved and guarantee cannot be changed: it is the whole cluster",
        ),
        *map(_valid, _AMOUNTS),
        each(
            "variables.guarantee",
            "variables.sameAmounts || "
            f"x in variables.deserved && !{_amount('deserved')}.isLessThan({_amount('guarantee')})",
            "deserved[{}] must be >= guarantee, and so must be given",
        ),
        each(
            "variables.deserved",
            "variables.sameAmounts || "
            f"!(x in variables.capability) || !{_amount('deserved')}.isGreaterThan({_amount('capability')})",
            "deserved[{}] must be <= capability",
        ),
        rule(
            "object.?spec.?parent.orValue('') != object.metadata.name || "
            "oldObject != null && object.?spec.?parent == oldObject.?spec.?parent",
            "a queue cannot use itself as parent",
        ),
        rule(
            "variables.sameHierarchy || size(variables.hierarchy[0].split('/')) == size(variables.weights)",
            f"{_PATH} must have the same length with {_WEIGHTS}",
        ),
        each(
            "variables.weights",
            "variables.sameHierarchy || "
            "x.matches('^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$') && double(x) > 0.0",
            f"'{{}}' in {_WEIGHTS} is an invalid number: each weight must be larger than 0",
        ),
    ],
    probe={"metadata": {"name": "pumice-probe"}, "spec": {"parent": "pumice-probe"}},
)

# Deleting the CRD removes its objects without admission, so this does not hold up an uninstall.
DELETION_POLICY = Policy(
    name="pumice-queue-deletions",
    api=Queue.api,
    crd=Queue.api.resource,
    operations=["DELETE"],
    when=f"oldObject.metadata.name in {literal([keys.ROOT_QUEUE, keys.DEFAULT_QUEUE])}",
    rules=[
        rule(
            f"oldObject.metadata.?annotations[?{literal(ALLOW_DELETION)}].orValue('') == 'true'",
            f"`{{}}` queue can not be deleted, unless it is annotated {ALLOW_DELETION}=true",
            "oldObject.metadata.name",
        )
    ],
)
