"""`pumice run --shadow` on a real API server, as the account of deploy/shadow.yaml."""

import asyncio
import json
import re
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from pumice.api.kubernetes.node import Node
from pumice.kube.client import connect
from pumice.kube.errors import ApiError
from tests.shadow.test_verdicts import GANG, conf
from tests.support import manifests
from tests.support.account import NAMESPACE, token_of
from tests.support.plane import eventually, http_get

DEPLOY = Path(__file__).parents[2] / "deploy"
ACCOUNT = "pumice-shadow"
# The live one has quotas, and ignores node selectors. The other preempts.
LIVE = conf("priority", GANG, "proportion").replace(
    "name: predicates", "name: predicates, arguments: {predicate.NodeAffinityEnable: false}"
)
OTHER = conf("priority", GANG, actions="enqueue, allocate, preempt")


def report(shadow):
    return json.loads(http_get(shadow.address, "/shadow")[1])


def differences(shadow):
    return {(row["kind"], row["name"]) for row in report(shadow)["differences"]}


def test_it_reports_every_kind_of_difference_and_only_reads(plane, tmp_path):
    plane.use_crds("pumice")
    plane.add_nodes(3, gpu=8)
    plane.create(manifests.priority_class("high", 100))
    (tmp_path / "live").write_text(LIVE)
    (tmp_path / "other").write_text(OTHER)
    live = plane.run_pumice(f"--scheduler-conf={tmp_path / 'live'}")
    for obj in yaml.safe_load_all((DEPLOY / "shadow.yaml").read_text()):
        plane.apply(obj)
    env = {
        "KUBECONFIG": plane.control.write_kubeconfig(ACCOUNT, {"token": token_of(plane, NAMESPACE, ACCOUNT)})
    }
    same, other = (
        plane.run_pumice("--shadow", "--shadow-grace=2s", f"--scheduler-conf={tmp_path / name}", env=env)
        for name in ("live", "other")
    )
    plane.create(manifests.queue("small", capability={"nvidia.com/gpu": "2"}))

    def submit(name, gpu, queue="default", priority_class=None, **options):
        priority = {"priorityClassName": priority_class} if priority_class else {}
        task = manifests.task(gpu=gpu, **priority, **options)
        where = {"namespace": plane.namespace, "queue": queue, "priority_class": priority_class}
        plane.create(manifests.job(name, [task], **where))

    def start(name, gpu, **options):
        submit(name, gpu, **options)
        eventually(lambda: plane.get("pod", f"{name}-worker-0")["spec"]["nodeName"])

    start("low", 8)
    start("misplaced", 8, priority_class="high", nodeSelector={"zone": "nowhere"})
    start("kept", 4, priority_class="high")
    submit("over-quota", 4, "small")
    submit("urgent", 8, priority_class="high")
    expected = {
        ("would_not_start", "misplaced"),
        ("would_start", "over-quota"),
        ("would_start", "urgent"),
        ("would_evict", "low"),
    }
    eventually(lambda: differences(other) == expected)
    assert report(other)["totals"] == {"would_start": 2, "would_not_start": 1, "would_evict": 1, "agreed": 2}
    assert re.search(r"Would not start .*name=misplaced .*node affinity/selector", other.log)
    assert http_get(live.address, "/shadow")[0] == 404

    text = http_get(other.address, "/metrics")[1]
    assert 'pumice_shadow_differences{kind="would_start",queue_name="small"} 1.0' in text
    names = {sample.name for family in text_string_to_metric_families(text) for sample in family.samples}
    assert all(name.startswith(("pumice_shadow_", "process_")) for name in names)
    assert not any(name in (DEPLOY / "monitoring" / "alerts.yaml").read_text() for name in names)
    queried = set(re.findall(r"pumice_shadow_\w+", (DEPLOY / "monitoring" / "dashboard.json").read_text()))
    assert queried and queried <= names

    (tmp_path / "other").write_text(LIVE)
    eventually(lambda: not differences(other))
    assert report(same)["totals"] == {"would_start": 0, "would_not_start": 0, "would_evict": 0, "agreed": 3}
    assert (same.stop(), other.stop()) == (0, 0)
    assert not re.search(" (WARNING|ERROR) ", same.log + other.log)

    lines = (plane.control.folder / "audit.log").read_text().splitlines()
    asked = [json.loads(line) for line in lines if f"{NAMESPACE}:{ACCOUNT}" in line]
    # The only plain GETs are for discovery: not even a Lease is read.
    assert {entry["verb"] for entry in asked if "objectRef" in entry} == {"list", "watch"}
    assert {entry["verb"] for entry in asked if "objectRef" not in entry} == {"get"}
    assert not [entry for entry in asked if entry["responseStatus"]["code"] == 403]


def test_a_read_only_client_sends_no_write_even_for_an_administrator(plane):
    (name,) = plane.add_nodes(1)

    async def attempt():
        async with connect(plane.kubeconfig, read_only=True) as client:
            await client.get(Node.api, name)
            for write in (
                client.create(Node.api, {"metadata": {"name": "another"}}),
                client.patch(Node.api, name, {"spec": {"unschedulable": True}}),
                client.delete(Node.api, name),
            ):
                with pytest.raises(ApiError, match="only reads"):
                    await write
            return client.requests

    assert asyncio.run(attempt()) == {("GET", 200): 1}


def test_a_grace_period_alone_does_not_start_a_scheduler(plane):
    done = plane.pumice("run", "--shadow-grace=1m", "--listen-address=127.0.0.1:0")
    assert done.returncode and "--shadow-grace needs --shadow" in done.stderr
