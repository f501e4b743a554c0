import os
from pathlib import Path

import pytest
import yaml

from pumice import crds

each_crd = pytest.mark.parametrize("crd", crds.manifests(), ids=lambda crd: crd["spec"]["names"]["kind"])

# Upstream spells these out as of one Kubernetes release; Pumice stores them as written.
PASSED_THROUGH = {"Job": {".spec.tasks[].template", ".spec.volumes[].volumeClaim"}}
PASSED_THROUGH |= {"JobTemplate": PASSED_THROUGH["Job"], "JobFlow": {".spec.flows[].patch.jobSpec"}}
PASSED_THROUGH["CronJob"] = {f".spec.jobTemplate{path}" for path in PASSED_THROUGH["Job"]}


@pytest.fixture
def upstream(crd):
    if not (data := os.environ.get("PUMICE_TEST_DATA")):
        pytest.skip("upstream's CRDs are not here: set PUMICE_TEST_DATA")
    spec = crd["spec"]
    path = Path(data, "upstream-crds", f"{spec['group']}_{spec['names']['plural']}.yaml")
    return yaml.load(path.read_bytes(), yaml.CSafeLoader)


def schema_of(crd):
    (version,) = crd["spec"]["versions"]
    return version["schema"]["openAPIV3Schema"]


def fields(schema, path="", stop_at=()):
    """Every field of a schema by its path, with its own keywords."""
    nested = {f"{path}.{name}": field for name, field in schema.get("properties", {}).items()}
    for keyword, suffix in [("items", "[]"), ("additionalProperties", "{}")]:
        if keyword in schema:
            nested[path + suffix] = schema[keyword]
    found = {
        path: {k: v for k, v in schema.items() if k not in ("properties", "items", "additionalProperties")}
    }
    if path not in stop_at:
        for nested_path, field in nested.items():
            found |= fields(field, nested_path, stop_at)
    return found


def constraints(crd, stop_at):
    # The rules, and the list sizes that bound their cost, stand in for upstream's webhook.
    own = ("description", "title", "x-kubernetes-validations", "maxItems")
    return {
        path: {keyword: value for keyword, value in field.items() if keyword not in own}
        for path, field in fields(schema_of(crd), stop_at=stop_at).items()
    }


@each_crd
def test_every_field_has_the_type_default_and_bounds_of_upstream(crd, upstream):
    passed_through = PASSED_THROUGH.get(crd["spec"]["names"]["kind"], ())
    expected = constraints(upstream, passed_through)
    for path in passed_through:
        expected[path]["x-kubernetes-preserve-unknown-fields"] = True

    assert constraints(crd, passed_through) == expected


@each_crd
def test_names_scope_subresources_and_columns_are_those_of_upstream(crd, upstream):
    def outline(crd):
        versions = [{"subresources": {}} | version | {"schema": None} for version in crd["spec"]["versions"]]
        for version in versions:
            columns = version.get("additionalPrinterColumns", [])
            version["additionalPrinterColumns"] = [column | {"description": None} for column in columns]
        return crd["metadata"]["name"], crd["spec"] | {"versions": versions}

    assert outline(crd) == outline(upstream)


@each_crd
def test_a_crd_from_upstream_is_told_from_ours(crd, upstream):
    assert crds.is_ours(crd)
    assert not crds.is_ours(upstream)


@each_crd
def test_kubectl_explain_has_words_for_every_field(crd):
    silent = [path for path, field in fields(schema_of(crd)).items() if not field.get("description")]

    # The API server describes metadata itself, and kubectl shows a list's text for its items.
    assert [path for path in silent if not path.endswith(("[]", "{}"))] == [".metadata"]


def test_changing_a_manifest_does_not_change_the_next():
    schema_of(crds.manifests()[0])["properties"]["spec"]["properties"].clear()

    assert "tasks" in schema_of(crds.manifests()[0])["properties"]["spec"]["properties"]
