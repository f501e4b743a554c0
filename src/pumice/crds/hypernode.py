"""HyperNode: a domain of the network, such as a rack, with its nodes or lower domains."""

from pumice.api.kubernetes.names import LABEL_NAME, LONGEST_SUBDOMAIN, SUBDOMAIN
from pumice.api.volcano.topology import HyperNode
from pumice.crds.common import label_selector
from pumice.crds.definition import Column, Definition
from pumice.crds.schema import checked, integer, list_of, one_of, record, string, timestamp

_NAME = string("The member's name.", min_length=1, max_length=LONGEST_SUBDOMAIN, pattern=f"^{SUBDOMAIN}$")
_PATTERN = string("A regular expression of RE2. Unless anchored, it may match any part.", min_length=1)

_SELECTOR = checked(
    record(
        "Which ones, in exactly one of three ways.",
        {
            "exactMatch": record("One node or HyperNode, by name.", {"name": _NAME}, required=["name"]),
            "regexMatch": record("The nodes whose names match.", {"pattern": _PATTERN}, required=["pattern"]),
            "labelMatch": label_selector("The nodes with these labels."),
        },
    ),
    {
        "has(self.exactMatch) ? !has(self.regexMatch) && !has(self.labelMatch) "
        ": has(self.regexMatch) != has(self.labelMatch)": (
            "must have exactly one of exactMatch, regexMatch and labelMatch"
        )
    },
)

_MEMBER = checked(
    record(
        None,
        {"type": one_of("The kind of the members.", ["Node", "HyperNode"]), "selector": _SELECTOR},
        required=["type"],
    ),
    {"has(self.selector)": "must have a selector"},
)

_SPEC = record(
    "The domain's place in the network, and what is in it.",
    {
        "tier": integer("Pods in a lower tier are closer to each other.", minimum=0, format=None),
        "tierName": string("What highestTierName calls this tier, such as rack.", max_length=253),
        "members": list_of("Nodes, or HyperNodes of lower tiers.", _MEMBER, min_items=1),
    },
    required=["tier"],
)

_CONDITION = record(
    None,
    {
        "type": string(
            "What the condition is about.",
            max_length=316,
            pattern=f"^({SUBDOMAIN}/)?{LABEL_NAME}$",
        ),
        "status": one_of("Whether it holds.", ["True", "False", "Unknown"]),
        "reason": string(
            "Why, in one word for programs.",
            min_length=1,
            max_length=1024,
            pattern="^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
        ),
        "message": string("Why, in a sentence for people.", max_length=32768),
        "observedGeneration": integer("The generation that was judged.", minimum=0, format="int64"),
        "lastTransitionTime": timestamp("When the condition last changed."),
    },
    required=["type", "status", "reason", "message", "lastTransitionTime"],
)

_STATUS = record(
    "What the members come to.",
    {
        "nodeCount": integer("How many direct members exist.", minimum=0, format="int64"),
        "conditions": list_of("For other tools. Pumice writes none.", _CONDITION),
    },
)

DEFINITION = Definition(
    api=HyperNode.api,
    short_names=["hn"],
    status_subresource=True,
    columns=[
        Column("Tier", ".spec.tier"),
        Column("TierName", ".spec.tierName"),
        Column("NodeCount", ".status.nodeCount", "integer"),
        Column("Age", ".metadata.creationTimestamp", "date"),
    ],
    schema=checked(
        record("A domain of the network, such as a rack.", {"spec": _SPEC, "status": _STATUS}),
        {"has(self.spec) && has(self.spec.members)": "a HyperNode must have at least one member"},
    ),
)
