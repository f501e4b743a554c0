"""A small vocabulary for ValidatingAdmissionPolicies, which check what a CRD's own rules cannot."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pumice.api.meta import Api

_GROUP = "admissionregistration.k8s.io/v1"
POLICY = Api(_GROUP, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
BINDING = Api(_GROUP, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", False)

Rule = dict[str, str]


def literal(value: object) -> str:
    """CEL spells text and lists as JSON does."""
    return json.dumps(value)


def rule(holds: str, message: str, subject: str | None = None) -> Rule:
    """The text of the expression `subject` fills the `{}` of the message."""
    if subject is None:
        return {"expression": holds, "message": message}
    before, after = map(literal, message.split("{}"))
    return {"expression": holds, "messageExpression": f"{before} + string({subject}) + {after}"}


def each(items: str, holds: str, message: str, subject: str = "x") -> Rule:
    """A rule for every `x` of a list or map. Its message names the first that breaks it."""
    return rule(f"{items}.all(x, {holds})", message, f"{items}.filter(x, !({holds})).map(x, {subject})[0]")


def is_whole(amount: str) -> str:
    """CEL's own isInteger() says no to 2000m."""
    nearest = f"quantity(string(int(quantity({amount}).asApproximateFloat() + 0.5)))"
    return f"{nearest}.compareTo(quantity({amount})) == 0"


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    name: str
    api: Api
    crd: str
    """The policy is installed only while this CRD is Pumice's."""
    operations: Sequence[str]
    rules: Sequence[Rule]
    when: str = "true"
    variables: Mapping[str, str] = field(default_factory=dict)
    probe: Mapping[str, Any] | None = None
    """An object that only this policy refuses, to tell when it is in force."""

    def manifests(self) -> list[dict[str, Any]]:
        """The policy, and the binding that switches it on."""
        group, _, version = self.api.api_version.rpartition("/")
        requests = {
            "apiGroups": [group],
            "apiVersions": [version],
            "resources": [self.api.plural],
            "operations": list(self.operations),
        }
        policy = {
            "failurePolicy": "Fail",
            "matchConstraints": {"resourceRules": [requests]},
            "matchConditions": [{"name": "concerned", "expression": self.when}],
            "variables": [{"name": name, "expression": text} for name, text in self.variables.items()],
            "validations": [dict(each_rule) for each_rule in self.rules],
        }
        binding = {"policyName": self.name, "validationActions": ["Deny"]}
        return [
            {"apiVersion": api.api_version, "kind": api.kind, "metadata": {"name": self.name}, "spec": spec}
            for api, spec in ((POLICY, policy), (BINDING, binding))
        ]
