"""Which schema a manifest is held to."""

from pumice.api.errors import hint
from pumice.api.koordinator.coscheduling import FOREIGN_GROUPS
from pumice.check import kubernetes
from pumice.check.findings import Finding, error, warning
from pumice.check.spelling import meant
from pumice.crds import DEFINITIONS
from pumice.crds.common import resources
from pumice.crds.schema import Schema, count, record, string
from pumice.inputs.objects import Found

_OURS = {(each.api.api_version, each.api.kind): each.schema for each in DEFINITIONS}
_FOREIGN_SPEC = {
    "minMember": count("No pod is bound until this many can be."),
    "minResources": resources("What the Queue must have room for before the gang is admitted."),
    "scheduleTimeoutSeconds": count("Has no effect."),
}
_FOREIGN_GROUP = record(
    None, {"spec": record(None, _FOREIGN_SPEC), "status": {"x-kubernetes-preserve-unknown-fields": True}}
)
_FOREIGN = {(kind.api.api_version, kind.api.kind): _FOREIGN_GROUP for kind in FOREIGN_GROUPS.values()}
_KNOWN = [*_OURS, *((version, kind) for version, kinds in kubernetes.KINDS.items() for kind in kinds)]
_PEERS = (".volcano.sh", ".koordinator.sh")


def schema_for(found: Found) -> Schema | Finding | None:
    """Or what is wrong with its kind. None for a kind that is none of Pumice's business."""
    document = found.document
    version, kind = document.get("apiVersion"), document.get("kind")
    if not (isinstance(version, str) and isinstance(kind, str)):
        if not document.keys() & {"metadata", "spec"}:
            return warning(found, (), "not checked: this is neither a manifest nor a configuration")
        lacking = "kind" if isinstance(version, str) else "apiVersion"
        if slip := meant(lacking, document.keys() - {lacking}, 0.75):
            return error(found, (slip,), f'unknown field "{slip}"; did you mean "{lacking}"?')
        return error(found, (lacking,), f"the object has no {lacking}")
    if schema := _OURS.get((version, kind)) or _FOREIGN.get((version, kind)):
        common = {"apiVersion": string(), "kind": string()}
        fields = common | {"metadata": kubernetes.schema_of(kubernetes.METADATA)} | schema["properties"]
        return record(None, fields, required=schema.get("required", ()))
    if (version, kind) in _KNOWN:
        return kubernetes.schema_of(f"V1{kind}")
    return _unknown(found, version, kind)


def _unknown(found: Found, version: str, kind: str) -> Finding | None:
    group = version.partition("/")[0]
    homes = [home for home, name in _OURS if name == kind]
    if meant(group, [home.partition("/")[0] for home in homes], 0.85):
        return error(found, ("apiVersion",), f'there is no {kind} in "{version}"{hint(version, homes)}')
    slip = meant(kind, [name for home, name in _KNOWN if home == version], 0.75)
    if slip and not kubernetes.is_kind(kind):
        return error(found, ("kind",), f'unknown kind "{kind}" in {version}; did you mean "{slip}"?')
    if group.endswith(_PEERS):
        if homes:
            return error(
                found, ("apiVersion",), f'there is no {kind} in "{version}"; did you mean "{homes[0]}"?'
            )
        return warning(found, ("kind",), f"not checked: Pumice has no CRD for {kind} of {version}")
    return None
