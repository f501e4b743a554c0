"""The ServiceAccount of deploy/pumice.yaml. Tests run Pumice as it, and fail if it lacks a permission."""

import json
import re
from functools import cached_property
from pathlib import Path

import yaml

MANIFEST = Path(__file__).parents[2] / "deploy" / "pumice.yaml"
NAMESPACE, NAME = "volcano-system", "pumice"
AUDIT = (f"--audit-policy-file={Path(__file__).with_name('audit-policy.yaml')}", "--audit-log-path=audit.log")
OWNER_CHECKS = ("--enable-admission-plugins=OwnerReferencesPermissionEnforcement",)

_RBAC = "rbac.authorization.k8s.io"
_DENIED = re.compile(
    rf'serviceaccount:{NAMESPACE}:{NAME}\\?" cannot .*|cannot set (an ownerRef|blockOwner).*'
)
_LEASE_FLAGS = ("--leader-elect-resource-name", "--lock-object-name")


def token_of(plane, namespace, name):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
    return plane.request("POST", path, {"spec": {"expirationSeconds": 24 * 3600}})["status"]["token"]


def admin_certificate(control):
    """A key pair that may do anything. It is also written beside the kubeconfigs, as admin.crt and .key."""
    pair = control.authority.client("admin", "system:masters")
    (control.folder / "admin.crt").write_bytes(pair.certificate)
    (control.folder / "admin.key").write_bytes(pair.key)
    return pair


class Account:
    def __init__(self, plane):
        self._plane = plane
        self._extra = []
        self._audited = 0

    @cached_property
    def token(self):
        self._plane.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        for obj in yaml.safe_load_all(MANIFEST.read_text()):
            if obj["kind"] == "ServiceAccount" or obj["apiVersion"].startswith(_RBAC):
                self._plane.apply(obj)
        return token_of(self._plane, NAMESPACE, NAME)

    @cached_property
    def kubeconfig(self):
        return self._plane.control.write_kubeconfig("service-account", {"token": self.token})

    def grant(self, group, resources, verbs):
        """More than the manifest gives, until the test ends."""
        meta = {"name": f"pumice-extra-{len(self._extra)}"}
        rule = {"apiGroups": [group], "resources": resources, "verbs": verbs}
        binding = {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", **meta},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE}],
        }
        for kind, body in (("ClusterRole", {"rules": [rule]}), ("ClusterRoleBinding", binding)):
            self._plane.apply({"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": meta, **body})
        self._extra.append(meta["name"])

    def environment(self, arguments, given):
        """A program that is `pumice run` gets this account, unless it is given another."""
        if "run" not in arguments[:2] or arguments[0] == "job" or "KUBECONFIG" in (given or {}):
            return given
        # The manifest's Role covers only the default Leases.
        if any(str(argument).startswith(_LEASE_FLAGS) for argument in arguments):
            self.grant("coordination.k8s.io", ["leases"], ["get", "watch", "create", "patch"])
        return {"KUBECONFIG": self.kubeconfig} | (given or {})

    def denials(self, log=""):
        """What it was refused since the last call, by the audit log and by Pumice's own."""
        said = [log]
        if (audit := self._plane.control.folder / "audit.log").exists():
            with audit.open("rb") as file:
                file.seek(self._audited)
                lines = [line for line in file if line.endswith(b"\n")]
            self._audited += sum(map(len, lines))
            refused = (json.loads(line) for line in lines if b'"code":403' in line)
            said += [entry["responseStatus"].get("message", "") for entry in refused]
        return sorted({found[0] for text in said for found in _DENIED.finditer(text)})

    def revoke(self):
        while self._extra:
            name = self._extra.pop()
            self._plane.delete("clusterrolebindings", name)
            self._plane.delete("clusterroles", name)
