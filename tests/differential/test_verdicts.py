"""The real kube-scheduler and Pumice judge the same pods, and must say the same of every node."""

import json
import os
import re
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from pumice.api import keys
from pumice.scheduler.config import DEFAULT
from tests.differential import veto
from tests.differential.scenario import Scenario
from tests.support import manifests
from tests.support.plane import eventually

SEEDS = int(os.environ.get("PUMICE_DIFFERENTIAL_SEEDS", "2"))
PODS = int(os.environ.get("PUMICE_DIFFERENTIAL_PODS", "100"))
SCHEDULERS = ("default-scheduler", keys.DEFAULT_SCHEDULER)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_pumice_gives_kube_schedulers_verdict_in_its_words(plane, tmp_path, seed):
    plane.use_crds("pumice")
    scenario = Scenario(seed, plane.namespace)
    cluster = list(scenario.cluster())
    probes = {f"probe-{n}": scenario.probe(f"probe-{n}") for n in range(PODS)}
    groups = [manifests.pod_group("probes", 0, namespace=name) for name in scenario.namespaces]
    twins = [twin(probe, scheduler) for probe in probes.values() for scheduler in SCHEDULERS]
    try:
        create_all(plane, cluster + groups + twins)
        for node in (made for made in cluster if made["kind"] == "Node"):
            plane.patch("nodes", node["metadata"]["name"], {"spec": {"taints": node["spec"]["taints"]}})
        with veto.veto_extender() as extender:
            programs = start_schedulers(plane, tmp_path, extender)
            theirs, ours = (sentences(plane, *each) for each in zip(SCHEDULERS, programs, strict=True))
    finally:
        for name in scenario.namespaces:
            plane.request("DELETE", f"/api/v1/namespaces/{name}/pods", gracePeriodSeconds=0)

    differences = [
        f"kube-scheduler: {theirs[name]}\npumice:         {ours[name]}\n{json.dumps(probe)}"
        for name, probe in probes.items()
        if theirs[name] != ours[name]
    ]
    assert not differences, f"{len(differences)} of {PODS} differ:\n" + "\n\n".join(differences[:5])
    schedulable = sum(veto.WOULD_DO in sentence for sentence in theirs.values())
    assert 0 < schedulable < PODS
    causes = Counter(c for s in theirs.values() for c in re.split(r", (?=\d)", s.partition(": ")[2]))
    print(f"{schedulable} of {PODS} schedulable;", sorted({re.sub(r"^\d+ |\.$", "", c) for c in causes}))


def twin(probe, scheduler):
    name = probe["metadata"]["name"]
    notes = {keys.GROUP_NAME: "probes"} if scheduler == keys.DEFAULT_SCHEDULER else {}
    metadata = probe["metadata"] | {"name": f"{name}.{scheduler}", "annotations": notes}
    return probe | {"metadata": metadata, "spec": probe["spec"] | {"schedulerName": scheduler}}


def create_all(plane, objects):
    """Over one connection, since a handshake costs more than a create."""
    headers = {"Authorization": f"Bearer {plane.control.token}", "Content-Type": "application/json"}
    with closing(plane.control.connect()) as connection:
        for made in objects:
            connection.request("POST", plane._collection_of(made), json.dumps(made), headers)
            response = connection.getresponse()
            text = response.read()
            assert response.status == 201, text


def start_schedulers(plane, folder, extender):
    theirs, ours = folder / "kube-scheduler.yaml", folder / "pumice.yaml"
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        "extenders": [extender],
    }
    theirs.write_text(yaml.safe_dump(config))
    ours.write_text(DEFAULT + "      - name: veto\n")
    arguments = ("run", f"--scheduler-conf={ours}", "--listen-address=127.0.0.1:0")
    return (
        plane.start(plane.control.binaries.kube_scheduler, f"--config={theirs}", "--secure-port=0"),
        plane.start(Path(sys.executable), veto.__file__, *arguments),
    )


def sentences(plane, scheduler, program):
    """Each probe's first sentence, once all have one."""

    def messages():
        if program.process.poll() is not None:
            pytest.fail(program.log)
        pods = plane.list("pods", fields=f"spec.schedulerName={scheduler}", namespace="*")
        return {pod["metadata"]["name"]: pod["status"]["conditions"][0]["message"] for pod in pods}

    said = eventually(messages, 40 + PODS / 5)
    return {name.partition(".")[0]: text.partition(". ")[0].removesuffix(".") for name, text in said.items()}
