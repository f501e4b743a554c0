"""The version of Kubernetes, the CRDs and the admission policies."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from pumice import crds
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.untyped import CRDS
from pumice.api.meta import Api, Json
from pumice.crds.policy import BINDING, POLICY
from pumice.doctor.findings import Finding, Severity, Tally
from pumice.doctor.reading import at, checking
from pumice.kube.client import Client
from pumice.kube.listing import find

_TESTED = (1, 34)
_NEVER_WRITTEN = ("status.reservation", "status.conditions.transitionID")
_INSTALL = "Run `pumice install`."


async def check_version(client: Client) -> list[Finding]:
    """Raises if there is no API server to examine."""
    try:
        version: str = msgspec.json.decode(await client.send("GET", "/version"))["gitVersion"]
        numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    except (ValueError, LookupError, TypeError):
        raise PumiceError(f"{client.server} does not answer like a Kubernetes API server.") from None
    if numbers >= _TESTED:
        return [Finding(Severity.OK, "KubernetesVersion", f"Kubernetes is {version}.")]
    message = (
        f"Kubernetes is {version}, and Pumice is tested on {_TESTED[0]}.{_TESTED[1]}. "
        "Admission policies need 1.30, and resource claims 1.34."
    )
    return [Finding(Severity.WARNING, "KubernetesVersion", message, "Try Pumice on a test cluster first.")]


async def check_definitions(client: Client, apis: Sequence[Api]) -> list[Finding]:
    findings: list[Finding] = []
    manifests = {manifest["metadata"]["name"]: manifest for manifest in crds.manifests()}
    usable = {}
    for api in apis:
        severity = Severity.WARNING if api.optional else Severity.BLOCKER
        result = "Pumice runs without that feature" if api.optional else "Pumice cannot start"
        if api.resource not in manifests and api.optional:
            continue
        with checking(f"the CRD {api.resource}", findings):
            crd = await find(client, CRDS, api.resource) if api.resource in manifests else None
            version = api.api_version.rpartition("/")[2]
            if crd and "deletionTimestamp" in crd["metadata"]:
                message = f"The CRD {api.resource} is being deleted, with all its objects."
                findings.append(
                    Finding(severity, "CrdMissing", message, f"Wait until it is gone. {_INSTALL}")
                )
            elif crd and version not in (served := _served(crd)):
                message = (
                    f"{api.resource} serves {', '.join(served) or 'nothing'}, not {version}, so {result}."
                )
                findings.append(Finding(severity, "VersionNotServed", message, _upgrade(crd)))
            elif crd:
                usable[api.resource] = crd
                findings += _compare(manifests[api.resource], crd, version, severity)
            elif api.resource in manifests:
                message = f"The CRD {api.resource} is missing, so {result}."
                findings.append(Finding(severity, "CrdMissing", message, _INSTALL))
            elif not await client.serves(api):
                message = f"The cluster does not serve {api.resource} in {api.api_version}, so {result}."
                findings.append(Finding(severity, "VersionNotServed", message, "Upgrade Kubernetes."))
    findings += _owners(usable)
    with checking("the admission policies", findings):
        findings += await _policies(client, usable)
    return findings


def _served(crd: Json) -> dict[str, Json]:
    return {version["name"]: version for version in crd["spec"]["versions"] if version["served"]}


def _upgrade(crd: Json) -> str:
    if crds.is_ours(crd):
        return _INSTALL
    return "Upgrade the CRD with the tool that installed it. Never delete it: its objects would go too."


def _compare(manifest: Json, crd: Json, version: str, severity: Severity) -> Iterator[Finding]:
    name, wanted, found = crd["metadata"]["name"], _served(manifest)[version], _served(crd)[version]
    needed = "status" in wanted.get("subresources", {})
    if needed != ("status" in found.get("subresources", {})):
        message = (
            f"{name} has {'no' if needed else 'a'} status subresource, so Pumice cannot write its status."
        )
        yield Finding(severity, "StatusSubresource", message, _upgrade(crd))
    lost = list(_pruned(wanted["schema"]["openAPIV3Schema"], found["schema"]["openAPIV3Schema"]))
    written = [path for path in lost if path.startswith("status") and path not in _NEVER_WRITTEN]
    if written:
        message = f"{name} would drop what Pumice writes to {', '.join(written)}."
        yield Finding(severity, "StatusPruned", message, _upgrade(crd))
    if given := [path for path in lost if not path.startswith("status")]:
        message = f"{name} would drop {', '.join(given)}, whether a user or Pumice sets it."
        yield Finding(Severity.WARNING, "SpecPruned", message, _upgrade(crd))


def _pruned(wanted: Json, found: Json, prefix: str = "") -> Iterator[str]:
    for part in ("items", "additionalProperties"):
        if isinstance(wanted.get(part), dict) and isinstance(found.get(part), dict):
            yield from _pruned(wanted[part], found[part], prefix)
    keeps_all = found.get("x-kubernetes-preserve-unknown-fields") or found.get("additionalProperties")
    for name, schema in wanted.get("properties", {}).items():
        if name in found.get("properties", {}):
            yield from _pruned(schema, found["properties"][name], f"{prefix}{name}.")
        elif not keeps_all and prefix + name not in ("apiVersion", "kind", "metadata"):
            yield prefix + name


def _owners(found: dict[str, Json]) -> Iterator[Finding]:
    whose, releases = defaultdict[bool, Tally](Tally), defaultdict[tuple[str, bool], Tally](Tally)
    for name, crd in found.items():
        whose[crds.is_ours(crd)].add(name)
        notes = crd["metadata"].get("annotations", {})
        if release := notes.get("meta.helm.sh/release-name"):
            key = f"{notes.get('meta.helm.sh/release-namespace', '')}/{release}"
            releases[key, notes.get("helm.sh/resource-policy") == "keep"].add(name)
    for ours, tally in whose.items():
        message = (
            "CRDs are Pumice's own." if ours else "CRDs are another installer's, which Pumice leaves alone."
        )
        yield tally.finding(Severity.OK, "CrdOwner", message, "")
    for (release, kept), tally in releases.items():
        if kept:
            message = f"The Helm release {release} owns CRDs, which are marked to be kept."
            fix = "Before a `helm uninstall`, see that `helm get manifest` shows that mark on each."
            yield tally.finding(Severity.NOTE, "HelmOwnsCrds", message, fix)
        else:
            message = (
                f"`helm uninstall` of {release} would delete CRDs, and every Job or other object of theirs."
            )
            fix = "Never uninstall that release: scale its Deployments to 0."
            yield tally.finding(Severity.WARNING, "HelmOwnsCrds", message, fix)


async def _policies(client: Client, found: dict[str, Json]) -> list[Finding]:
    missing, absent, present = Tally(), Tally(), Tally()
    served = await client.serves(POLICY)
    for policy in crds.POLICIES:
        if not (crd := found.get(policy.crd)):
            continue
        if not (served and crds.is_ours(crd)):
            absent.add(policy.name)
        elif all([at(await find(client, api, policy.name), "spec") for api in (POLICY, BINDING)]):
            present.add(policy.name)
        else:
            missing.add(policy.name)
    late = "so a mistake in a Job or Queue is reported on it, not refused."
    findings = (
        present.finding(Severity.OK, "Policies", "Admission policies are installed.", ""),
        missing.finding(
            Severity.WARNING, "PolicyMissing", f"Admission policies are missing, {late}", _INSTALL
        ),
        absent.finding(
            Severity.NOTE,
            "PolicyNotApplicable",
            f"Pumice's admission policies need its own CRDs and Kubernetes 1.30, {late}",
            "None is needed. See docs/admission.md.",
        ),
    )
    return [finding for finding in findings if finding.count]
