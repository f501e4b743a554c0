"""Puts Pumice's CRDs and admission policies on a cluster, and waits until they are in force."""

from enum import StrEnum
from functools import partial

from pumice import crds
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.untyped import CRDS
from pumice.api.meta import Api, Json
from pumice.crds.definition import is_newer
from pumice.crds.policy import BINDING, POLICY, Policy
from pumice.kube.client import Client, path_of, typed
from pumice.kube.errors import ApiError
from pumice.kube.listing import find
from pumice.live.polling import poll

_TIMEOUT = 60.0


class Outcome(StrEnum):
    CREATED = "created"
    UPGRADED = "upgraded"
    UNCHANGED = "unchanged"
    LEFT_ALONE = "left alone: something else installed it"
    NEWER = "left alone: a newer Pumice installed it"
    NOT_OURS = "not installed: its CRD is not Pumice's"
    UNSUPPORTED = "not installed: it needs Kubernetes 1.30"


async def install(client: Client) -> dict[str, Outcome]:
    """Say what became of each CRD and policy, by name. By then, all of them are in force."""
    manifests = crds.manifests()
    # Look at all of them first, so that a cluster that cannot take one is not changed.
    existing = [await _find(client, manifest) for manifest in manifests]
    outcomes = {
        manifest["metadata"]["name"]: await _apply(client, manifest, found)
        for manifest, found in zip(manifests, existing, strict=True)
    }
    for api in map(_api_of, manifests):
        if not await poll(partial(_serves, client, api), _TIMEOUT):
            raise PumiceError(f"The API server does not serve {api.resource} after {_TIMEOUT:.0f} s.")
    if not await client.serves(POLICY):
        return outcomes | {policy.name: Outcome.UNSUPPORTED for policy in crds.POLICIES}
    for policy in crds.POLICIES:
        outcomes[policy.name] = await _apply_policy(client, policy)
    for policy in crds.POLICIES:
        created = outcomes[policy.name] is Outcome.CREATED
        if created and not await poll(partial(_enforces, client, policy), _TIMEOUT):
            raise PumiceError(
                f"The API server does not enforce {policy.name} after {_TIMEOUT:.0f} s. "
                "Switch on its admission plugin ValidatingAdmissionPolicy."
            )
    return outcomes


async def _apply_policy(client: Client, policy: Policy) -> Outcome:
    crd = await client.get(CRDS, policy.crd)
    if is_newer(crd):
        return Outcome.NEWER
    found = {api: await find(client, api, policy.name) for api in (POLICY, BINDING)}
    if not crds.is_ours(crd):
        for api in (BINDING, POLICY):
            if found[api]:
                await client.delete(api, policy.name)
        return Outcome.NOT_OURS
    # As its CRD's dependent, a policy is collected when that is deleted.
    owner = typed(CRDS, {"name": policy.crd, "uid": crd["metadata"]["uid"]})
    changed = False
    for (api, before), manifest in zip(found.items(), policy.manifests(), strict=True):
        manifest["metadata"]["ownerReferences"] = [owner]
        applied = await client.apply(api, manifest)
        changed |= before is None or applied["spec"] != before["spec"]
    if not all(found.values()):
        return Outcome.CREATED
    return Outcome.UPGRADED if changed else Outcome.UNCHANGED


async def _enforces(client: Client, policy: Policy) -> bool:
    """The API server takes up a new policy about a second late. A dry run stores nothing."""
    if not (probe := policy.probe):
        return True
    path = f"{path_of(policy.api, probe['metadata'].get('namespace', ''))}?dryRun=All"
    try:
        await client.send("POST", path, typed(policy.api, dict(probe)))
    except ApiError as error:
        # Refused by the policy, or else this user may not create such objects and cannot find out.
        return not error.transient
    return False


def _api_of(manifest: Json) -> Api:
    spec = manifest["spec"]
    api_version = f"{spec['group']}/{spec['versions'][0]['name']}"
    return Api(api_version, spec["names"]["kind"], spec["names"]["plural"], spec["scope"] == "Namespaced")


async def _find(client: Client, manifest: Json) -> Json | None:
    name, version = manifest["metadata"]["name"], manifest["spec"]["versions"][0]["name"]
    if not (found := await find(client, CRDS, name)):
        return None
    if "deletionTimestamp" in found["metadata"]:
        raise PumiceError(f"The CRD {name} is being deleted. Install again once it is gone.")
    served = [each["name"] for each in found["spec"]["versions"] if each["served"]]
    if version not in served and is_newer(found):
        raise PumiceError(
            f"A newer Pumice installed the CRD {name}, and it no longer serves {version}. Use that release."
        )
    if version not in served and not crds.is_ours(found):
        raise PumiceError(
            f"Something else installed the CRD {name}, and it does not serve {version}, which Pumice needs. "
            "Upgrade it with the tool that installed it."
        )
    return found


async def _apply(client: Client, manifest: Json, found: Json | None) -> Outcome:
    if found is None:
        await client.apply(CRDS, manifest)
        return Outcome.CREATED
    if not crds.is_ours(found):
        return Outcome.LEFT_ALONE
    if is_newer(found):
        return Outcome.NEWER
    applied = await client.apply(CRDS, manifest)
    return Outcome.UNCHANGED if applied["spec"] == found["spec"] else Outcome.UPGRADED


async def _serves(client: Client, api: Api) -> bool:
    crd = await client.get(CRDS, api.resource)
    for condition in crd["status"].get("conditions") or ():
        if (condition["type"], condition["status"]) == ("NamesAccepted", "False"):
            raise PumiceError(f"The CRD {api.resource} clashes with another: {condition['message']}.")
    # A CRD is Established a moment before discovery lists it and its storage answers.
    if not await client.serves(api):
        return False
    try:
        await client.send("GET", f"{path_of(api)}?limit=1")
    except ApiError as error:
        if error.status == 404 or error.transient:
            return False
        # Whoever may install a CRD need not be allowed to read its objects.
        if error.status != 403:
            raise
    return True
