import subprocess

import pytest
import yaml

from pumice import crds
from pumice.api.meta import Api
from pumice.crds.definition import RELEASE, Definition
from pumice.crds.schema import checked, count, record
from tests.support.plane import PUMICE, Refused, eventually

JOBS, QUEUES = "jobs.batch.volcano.sh", "queues.scheduling.volcano.sh"
NAMES = [crd["metadata"]["name"] for crd in crds.manifests()] + [policy.name for policy in crds.POLICIES]


def outcomes(done):
    assert done.returncode == 0, done.stderr
    return dict(line.split(maxsplit=1) for line in done.stdout.splitlines())


def manifest(name):
    return next(crd for crd in crds.manifests() if crd["metadata"]["name"] == name)


def schema_of(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def somebody_elses(name):
    crd = manifest(name)
    schema_of(crd).clear()
    schema_of(crd).update({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    return crd


def job(name, **spec):
    return {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": spec,
    }


def assert_one_message(done, *words):
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    for word in words:
        assert word in " ".join(done.stderr.split())


def test_a_dry_run_prints_plain_yaml_without_a_cluster(tmp_path):
    command = [PUMICE, "install", "--dry-run", "--kubeconfig", tmp_path / "absent"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    policies = [manifest for policy in crds.POLICIES for manifest in policy.manifests()]
    assert list(yaml.safe_load_all(printed)) == crds.manifests() + policies
    assert not any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(printed))


def test_jobs_can_be_submitted_at_once_and_a_second_install_changes_nothing(plane):
    plane.use_crds("none")
    assert outcomes(plane.pumice("install")) == dict.fromkeys(NAMES, "created")

    template = {
        "metadata": {"labels": {"team": "vision"}, "annotations": {"note": "é"}, "finalizers": ["a.b/c"]},
        "spec": {"containers": [{"name": "main", "image": "trainer"}], "fromANewerKubernetes": {"on": True}},
    }
    volume = {"mountPath": "/data", "volumeClaim": {"resources": {"requests": {"storage": "1Gi"}}}}
    spec = {"tasks": [{"replicas": 2, "template": template}], "volumes": [volume]}
    plane.kubectl("create", "--filename=-", stdin=yaml.safe_dump(job("training", **spec)))

    assert plane.get("vcjob", "training")["spec"] == spec | {"queue": "default", "maxRetry": 3}
    columns = plane.kubectl("get", "vj", "--output=wide").splitlines()[0].split()
    assert columns == ["NAME", "STATUS", "MINAVAILABLE", "RUNNINGS", "AGE", "QUEUE"]
    eventually(lambda: "must start together" in plane.kubectl("explain", "vj.spec.minAvailable", check=False))
    with pytest.raises(Refused, match=r"spec\.tasks\[0\]\.replicas"):
        plane.create(job("negative", tasks=[{"replicas": -1}]))
    with pytest.raises(Refused, match=r"template\.metadata\.labels\.version"):
        plane.create(job("unquoted", tasks=[{"template": {"metadata": {"labels": {"version": 1}}}}]))

    before = plane.list("crd")
    assert outcomes(plane.pumice("install")) == dict.fromkeys(NAMES, "unchanged")
    assert plane.list("crd") == before


def test_an_older_release_applied_with_kubectl_is_upgraded_and_keeps_its_objects(plane):
    plane.use_crds("none")
    older = list(yaml.safe_load_all(plane.pumice("install", "--dry-run", check=True).stdout))
    del schema_of(older[NAMES.index(JOBS)])["properties"]["spec"]["properties"]["priorityClassName"]
    plane.kubectl("apply", "--filename=-", stdin=yaml.safe_dump_all(older))
    eventually(lambda: plane.create(job("kept", tasks=[{"replicas": 1}])))

    assert outcomes(plane.pumice("install")) == dict.fromkeys(NAMES, "unchanged") | {JOBS: "upgraded"}
    eventually(
        lambda: plane.patch("vcjob", "kept", {"spec": {"priorityClassName": "high"}})["spec"][
            "priorityClassName"
        ]
    )


def test_what_a_newer_release_installed_is_not_downgraded(plane):
    plane.use_crds("pumice")
    newer = manifest(QUEUES)
    newer["metadata"]["annotations"][RELEASE] = "100.0.0"
    schema_of(newer)["properties"]["spec"]["properties"]["novelty"] = {"type": "string"}
    plane.apply(newer)
    policy = plane.patch("validatingadmissionpolicy", "pumice-queues", {"spec": {"failurePolicy": "Ignore"}})

    said = outcomes(plane.pumice("install"))

    kept = [QUEUES, *(each.name for each in crds.POLICIES if each.crd == QUEUES)]
    left_alone = dict.fromkeys(kept, "left alone: a newer Pumice installed it")
    assert said == dict.fromkeys(NAMES, "unchanged") | left_alone
    assert schema_of(plane.get("crd", QUEUES)) == schema_of(newer)
    assert plane.get("validatingadmissionpolicy", "pumice-queues")["spec"] == policy["spec"]


def test_a_crd_that_another_installer_took_over_is_left_alone(plane):
    plane.use_crds("pumice")
    plane.apply(somebody_elses(QUEUES))
    theirs = plane.get("crd", QUEUES)

    said = outcomes(plane.pumice("install"))

    assert said == dict.fromkeys(NAMES, "unchanged") | {
        QUEUES: "left alone: something else installed it"
    } | dict.fromkeys(["pumice-queues", "pumice-queue-deletions"], "not installed: its CRD is not Pumice's")
    for kind in ("validatingadmissionpolicies", "validatingadmissionpolicybindings"):
        assert not [each for each in plane.list(kind) if "queue" in each["metadata"]["name"]]
    assert plane.get("crd", QUEUES) == theirs


def test_crds_that_cannot_serve_are_named_with_the_cause(plane):
    plane.use_crds("none")
    ancient = somebody_elses(QUEUES)
    ancient["spec"]["versions"][0]["name"] = "v1alpha1"
    plane.create(ancient)
    assert_one_message(plane.pumice("install"), QUEUES, "does not serve v1beta1")

    plane.use_crds("none")
    rival = somebody_elses(QUEUES)
    rival["metadata"]["name"] = "lines.scheduling.volcano.sh"
    rival["spec"]["names"] = {"kind": "Line", "plural": "lines", "shortNames": ["q"]}
    plane.create(rival)
    eventually(lambda: plane.list("lines") == [])
    try:
        assert_one_message(plane.pumice("install"), QUEUES, '"q" is already in use')
    finally:
        plane.use_crds("none")


def test_a_user_who_may_not_install_crds_is_told_so(plane):
    plane.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "intern"}})
    token = plane.kubectl("create", "token", "intern").strip()
    kubeconfig = plane.control.write_kubeconfig("intern", {"token": token})

    assert_one_message(plane.pumice("install", "--kubeconfig", kubeconfig), "customresourcedefinitions")


def test_the_api_server_enforces_a_cel_rule_written_in_the_vocabulary(plane):
    bounds = record("Bounds.", {"low": count("From.", default=0), "high": count("To.", default=0)})
    schema = record("A range.", {"spec": checked(bounds, {"self.low <= self.high": "low is above high"})})
    plane.create(Definition(api=Api("test.pumice.dev/v1", "Range", "ranges"), schema=schema).manifest())
    eventually(lambda: plane.list("ranges") == [])

    with pytest.raises(Refused, match="low is above high"):
        plane.create(
            {
                "apiVersion": "test.pumice.dev/v1",
                "kind": "Range",
                "metadata": {"name": "r"},
                "spec": {"low": 2},
            }
        )
