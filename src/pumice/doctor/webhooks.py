"""Admission webhooks that refuse writes now, or will once Volcano is scaled down. None is ever called."""

from collections.abc import Sequence

from pumice.api.meta import Api, Json
from pumice.doctor.findings import Finding, Severity
from pumice.doctor.reading import at, checking, each
from pumice.kube.client import Client
from pumice.kube.listing import find

_CONFIGURATIONS = [
    Api("admissionregistration.k8s.io/v1", kind, f"{kind.lower()}s", namespaced=False)
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
]
_SERVICE = Api("v1", "Service", "services")
_SLICES = Api("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
_CHILDREN = ("services", "configmaps", "secrets", "leases.coordination.k8s.io")


async def check_webhooks(client: Client, apis: Sequence[Api]) -> list[Finding]:
    findings: list[Finding] = []
    resources = [*(api.resource for api in apis), *_CHILDREN]
    for api in _CONFIGURATIONS:
        with checking(f"the {api.kind}s", findings):
            async for configuration in each(client, api):
                name = configuration["metadata"]["name"]
                for hook in configuration.get("webhooks", ()):
                    with checking(f"the webhook {hook['name']}", findings):
                        findings += await _check(client, hook, api.kind, name, resources)
    return findings or [Finding(Severity.OK, "NoWebhook", "No webhook is in the way.")]


async def _check(client: Client, hook: Json, kind: str, name: str, resources: list[str]) -> list[Finding]:
    volcanos = hook["name"].endswith(".volcano.sh")
    guarded = [resource for resource in resources if any(_covers(r, resource) for r in at(hook, "rules"))]
    if hook.get("failurePolicy") == "Ignore" or not (guarded or volcanos):
        return []
    what = ", ".join(guarded or at(hook, "rules", "resources")) if len(guarded) < 6 else "most kinds"
    start, delete = f"The webhook {hook['name']}", f"kubectl delete {kind.lower()} {name}"
    fix = (
        f"Save it for a rollback, then: {delete}" if volcanos else f"Bring its server back, or else: {delete}"
    )
    service = hook["clientConfig"].get("service")
    if service and not await _has_endpoint(client, service["namespace"], service["name"]):
        # Another's webhook with a selector may never meet a batch workload.
        narrow = not volcanos and any(at(hook, k) for k in ("namespaceSelector", "objectSelector"))
        message = (
            f"{start} refuses writes of {what}{' that it selects' * narrow}: "
            f"its Service {service['namespace']}/{service['name']} has no ready endpoint."
        )
        return [
            Finding(
                Severity.BLOCKER if guarded and not narrow else Severity.WARNING, "WebhookDown", message, fix
            )
        ]
    if volcanos:
        message = f"{start} will refuse writes of {what} once Volcano's admission server stops."
        return [Finding(Severity.WARNING, "WebhookOfVolcano", message, fix)]
    return []


def _covers(rule: Json, resource: str) -> bool:
    plural, _, group = resource.partition(".")
    return bool(
        {"*", "CREATE", "UPDATE"} & set(rule.get("operations", ()))
        and {"*", group} & set(rule.get("apiGroups", ()))
        and {"*", plural} & {name.partition("/")[0] for name in rule.get("resources", ()) if _written(name)}
    )


def _written(resource: str) -> bool:
    return resource.partition("/")[2] in ("", "*", "status", "binding", "eviction")


async def _has_endpoint(client: Client, namespace: str, name: str) -> bool:
    if not (service := await find(client, _SERVICE, name, namespace)):
        return False
    if service["spec"].get("type") == "ExternalName":
        return True
    slices = [
        s async for s in each(client, _SLICES, namespace, labelSelector=f"kubernetes.io/service-name={name}")
    ]
    return any(point.get("conditions", {}).get("ready", True) for point in at(slices, "endpoints"))
