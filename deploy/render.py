"""Rewrites the files that follow from `pumice.api.permissions` and from the chart: `make manifests`."""

import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import yaml

from pumice import crds
from pumice.api.permissions import PERMISSIONS
from pumice.core import Options
from pumice.crds.policy import BINDING, POLICY
from pumice.local.binaries import downloaded
from pumice.shadow.trials import watched_kinds

DEPLOY = Path(__file__).parent
CHART = DEPLOY / "helm" / "pumice"
PLAIN = DEPLOY / "pumice.yaml"
SHADOW = DEPLOY / "shadow.yaml"
RULES = CHART / "files" / "rules.yaml"
GUIDE = DEPLOY.parent / "docs" / "deploy.md"

_HELM_VERSION = "4.2"
_WRITTEN = "# Written by `make manifests`, from {}.\n"
_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete")
_TABLE = re.compile(r"^\| For \| Component \|.*\n(?:\|.*\n)*", re.MULTILINE)


def find_helm():
    """`HELM` names one, so that nothing is downloaded."""
    if helm := os.environ.get("HELM"):
        return Path(helm)
    packages = [f"kubernetes-helm {_HELM_VERSION}.*"]
    return downloaded(f"helm-{_HELM_VERSION}", "Helm", packages, "set HELM to the program's path") / "helm"


def rules():
    def rule(group, resources, verbs, names=()):
        named = {"resourceNames": list(names)} if names else {}
        verbs = sorted(verbs, key=_VERBS.index)
        return {"apiGroups": [group], "resources": resources, **named, "verbs": verbs}

    verbs_on = defaultdict(set)
    for each in PERMISSIONS:
        verbs_on[each.group, each.resource, each.names, each.scope] |= {*each.verbs}
    alike = defaultdict(list)
    for (group, resource, names, scope), verbs in sorted(verbs_on.items()):
        section = "leases" if scope == "namespace" else "secrets" if resource == "secrets" else "cluster"
        alike[section, group, frozenset(verbs), names].append(resource)
    sections = defaultdict(list)
    for (section, group, verbs, names), resources in alike.items():
        sections[section].append(rule(group, resources, verbs, names))

    # Unlike a POST, a server-side apply that creates is authorized by name.
    applying = ["get", "create", "patch"]
    definitions = [crd["metadata"]["name"] for crd in crds.manifests()]
    policies = [policy.name for policy in crds.POLICIES]
    sections["installer"] = [
        rule("apiextensions.k8s.io", ["customresourcedefinitions"], applying, definitions),
        rule(
            "admissionregistration.k8s.io", [POLICY.plural, BINDING.plural], [*applying, "delete"], policies
        ),
    ]
    text = yaml.safe_dump(dict(sections), sort_keys=False, default_flow_style=None, width=110)
    return _WRITTEN.format("src/pumice/api/permissions.py") + text


def plain():
    how = ("--namespace=volcano-system", "--set=crds.install=false", "--kube-version=1.34.0")
    rendered = subprocess.check_output([find_helm(), "template", "pumice", CHART, *how], text=True)
    first = "# First run `pumice install`, for the CRDs and admission policies. See docs/deploy.md.\n"
    return _WRITTEN.format("the chart") + first + re.sub(r"\n+", "\n", rendered)


def shadow():
    """An account that may list and watch what the scheduler does, and nothing else."""
    watched = {kind.api.resource for kind in watched_kinds(Options())}
    resources = defaultdict(set)
    for each in PERMISSIONS:
        if "watch" in each.verbs and f"{each.resource}.{each.group}".rstrip(".") in watched:
            resources[each.group].add(each.resource)
    reading = [
        {"apiGroups": [group], "resources": sorted(names), "verbs": ["list", "watch"]}
        for group, names in sorted(resources.items())
    ]
    rbac, name = "rbac.authorization.k8s.io", {"name": "pumice-shadow"}
    account = {**name, "namespace": "volcano-system"}
    objects = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account},
        {"apiVersion": f"{rbac}/v1", "kind": "ClusterRole", "metadata": name, "rules": reading},
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": name,
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", **name},
            "subjects": [{"kind": "ServiceAccount", **account}],
        },
    ]
    text = yaml.safe_dump_all(objects, sort_keys=False, default_flow_style=None, width=110)
    return _WRITTEN.format("src/pumice/api/permissions.py") + "# See docs/shadow.md.\n" + text


def guide():
    resources = defaultdict(list)
    for each in PERMISSIONS:
        plural, slash, subresource = each.resource.partition("/")
        # Only where the plural alone would be ambiguous.
        shared = any(other.resource == plural and other.group != each.group for other in PERMISSIONS)
        name = f"{plural}.{each.group}".rstrip(".") if shared else plural
        named = "".join(f" named `{one}`" for one in each.names)
        component = "both" if len(each.components) > 1 else each.components[0]
        resources[each.why, component, ", ".join(each.verbs)].append(f"`{name}{slash}{subresource}`{named}")
    rows = [("For", "Component", "Verbs", "Resources")]
    rows += [(*key, ", ".join(names)) for key, names in resources.items()]
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return _TABLE.sub("".join([lines[0], "|---|---|---|---|\n", *lines[1:]]), GUIDE.read_text())


# In this order, since the chart reads the rules.
FILES = {RULES: rules, PLAIN: plain, SHADOW: shadow, GUIDE: guide}

if __name__ == "__main__":
    for path, render in FILES.items():
        path.write_text(render())
