import json
import subprocess
import tomllib

import pytest
import yaml

from deploy import render
from pumice.api.permissions import PERMISSIONS
from pumice.core import COMPONENTS, Options, build_core
from pumice.scheduler.config import DEFAULT, PRESETS


def helm(command, *settings):
    arguments = [render.find_helm(), *command.split(), render.CHART, "--kube-version=1.34.0"]
    return subprocess.run(
        [*arguments, *(f"--set={each}" for each in settings)], capture_output=True, text=True
    )


def rendered(*settings):
    done = helm("template pumice --no-hooks", *settings)
    assert done.returncode == 0, done.stderr
    return {obj["kind"]: obj for obj in yaml.safe_load_all(done.stdout) if obj}


def grants(role):
    return {
        (group, resource, verb, name)
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
        for name in rule.get("resourceNames", [None])
    }


def needed(permissions):
    return {
        (each.group, each.resource, verb, name)
        for each in permissions
        for verb in each.verbs
        for name in each.names or [None]
    }


@pytest.mark.parametrize("path", render.FILES, ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    assert path.read_text() == render.FILES[path](), "run `make manifests`"


def test_the_roles_grant_exactly_the_table_of_permissions():
    objects = {obj["kind"]: obj for obj in yaml.safe_load_all(render.PLAIN.read_text())}
    for kind, scope in (("ClusterRole", "cluster"), ("Role", "namespace")):
        assert grants(objects[kind]) == needed(each for each in PERMISSIONS if each.scope == scope)
    assert not {"CustomResourceDefinition", "Namespace"} & objects.keys()


@pytest.mark.parametrize("component", COMPONENTS)
def test_a_component_may_watch_what_it_watches(component):
    allowed = needed(each for each in PERMISSIONS if component in each.components)
    for kind in build_core(Options(components=(component,)))[0].kinds:
        group = kind.api.api_version.rpartition("/")[0]
        assert {(group, kind.api.plural, verb, None) for verb in ("list", "watch")} <= allowed


def test_the_chart_passes_lint_and_agrees_with_the_package():
    for settings in ((), ("metrics.serviceMonitor.enabled=true", "descheduler.conf=a", "nodeSelector.a=b")):
        done = helm("lint --strict", *settings)
        assert done.returncode == 0, done.stdout

    project = tomllib.loads((render.DEPLOY.parent / "pyproject.toml").read_text())["project"]
    chart, values = (
        yaml.safe_load((render.CHART / f"{name}.yaml").read_text()) for name in ("Chart", "values")
    )
    schema = json.loads((render.CHART / "values.schema.json").read_text())
    assert chart["version"] == chart["appVersion"] == project["version"]
    assert yaml.safe_load(values["scheduler"]["conf"]) == yaml.safe_load(DEFAULT)
    assert schema["properties"]["scheduler"]["properties"]["preset"]["enum"] == ["", *PRESETS]


def test_values_choose_the_configuration_and_the_monitor_but_not_the_lease():
    objects = rendered(
        "scheduler.existingConfigMap=volcano-scheduler-configmap",
        "scheduler.names={batch}",
        "rbac.secrets=false",
        "metrics.serviceMonitor.enabled=true",
        "metrics.serviceMonitor.labels.release=prometheus",
    )
    volumes = objects["Deployment"]["spec"]["template"]["spec"]["volumes"]
    assert {"name": "scheduler", "configMap": {"name": "volcano-scheduler-configmap"}} in volumes
    assert "ConfigMap" not in objects
    assert {name for *_, name in grants(objects["Role"])} == {None, "volcano", "vc-controller-manager"}
    assert "secrets" not in {resource for _, resource, *_ in grants(objects["ClusterRole"])}
    monitor, service = objects["ServiceMonitor"], objects["Service"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (["replica=3"], "replica"),
        (["scheduler.preset=gpu"], "gpu-cluster"),
        (["scheduler.preset=gpu-cluster", "scheduler.existingConfigMap=theirs"], "only one of"),
    ],
)
def test_bad_values_are_refused_by_name(settings, named):
    done = helm("template pumice", *settings)
    assert done.returncode
    assert named in done.stderr
