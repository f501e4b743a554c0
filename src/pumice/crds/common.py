"""Fields that several kinds have, or that are Kubernetes' own types."""

from pumice.api.volcano import refusals
from pumice.crds.schema import (
    Schema,
    atomic,
    boolean,
    checked,
    integer,
    list_of,
    map_of,
    one_of,
    passthrough,
    quantity,
    record,
    string,
    timestamp,
)


def strings(doc: str) -> Schema:
    return list_of(doc, string())


def resources(doc: str) -> Schema:
    return map_of(doc, quantity())


def pod_template(doc: str) -> Schema:
    """Spelling the pod spec out would drop every field that a newer Kubernetes adds to it."""
    metadata = {
        "labels": map_of("Labels of each pod.", string()),
        "annotations": map_of("Annotations of each pod.", string()),
    }
    return passthrough(
        doc,
        {
            "metadata": passthrough("Metadata of each pod.", metadata),
            "spec": passthrough("Spec of each pod; see `kubectl explain pod.spec`."),
        },
    )


def network_topology(doc: str) -> Schema:
    topology = record(
        doc,
        {
            "mode": one_of(
                "hard waits for a placement within the tier; soft only prefers one.",
                ["hard", "soft"],
                default="hard",
            ),
            "highestTierAllowed": integer(
                "The highest HyperNode tier to span, by number.", minimum=0, format=None
            ),
            "highestTierName": string("The highest HyperNode tier to span, by name.", max_length=253),
        },
    )
    one_tier = "!has(self.highestTierAllowed) || !has(self.highestTierName) || self.highestTierName == ''"
    return checked(topology, {one_tier: refusals.TWO_TIERS})


def label_selector(doc: str) -> Schema:
    expression = record(
        None,
        {
            "key": string("The label to test."),
            "operator": string("In, NotIn, Exists or DoesNotExist."),
            "values": atomic(strings("The values for In and NotIn.")),
        },
        required=["key", "operator"],
    )
    fields = {
        "matchLabels": map_of("Labels that must all have these values.", string()),
        "matchExpressions": atomic(list_of("Tests that must all pass.", expression)),
    }
    return atomic(record(doc, fields))


def owner_reference(doc: str) -> Schema:
    fields = {
        "apiVersion": string("The object's API group and version."),
        "kind": string("The object's kind."),
        "name": string("The object's name."),
        "uid": string("The object's UID."),
        "controller": boolean("As in an owner reference: the object is the controller."),
        "blockOwnerDeletion": boolean("As in an owner reference: the object's foreground deletion waits."),
    }
    return atomic(record(doc, fields, required=["apiVersion", "kind", "name", "uid"]))


def object_reference(doc: str | None) -> Schema:
    fields = {
        "apiVersion": string("The object's API group and version."),
        "kind": string("The object's kind."),
        "namespace": string("The object's namespace."),
        "name": string("The object's name."),
        "uid": string("The object's UID."),
        "resourceVersion": string("The object's resource version."),
        "fieldPath": string("A part of the object, such as a container."),
    }
    return atomic(record(doc, fields))


def condition_fields(types: str) -> dict[str, Schema]:
    """Those of a pod's conditions."""
    return {
        "type": string(types),
        "status": string("True, False or Unknown."),
        "reason": string("Why, in one word for programs."),
        "message": string("Why, in a sentence for people."),
        "lastProbeTime": timestamp("When the condition was last checked."),
        "lastTransitionTime": timestamp("When the condition last changed."),
    }
