"""The dashboard and the alerts, against what a real `pumice run` exports."""

import json
import re
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support import manifests
from tests.support.metrics import needs_promtool, promtool
from tests.support.plane import eventually, http_get

pytestmark = needs_promtool

MONITORING = Path(__file__).parents[2] / "deploy/monitoring"
PANELS = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
QUERIES = [t["expr"].replace("$__rate_interval", "5m") for panel in PANELS for t in panel["targets"]]
ALERTS = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]


def test_every_alert_fires_when_it_should_and_not_before():
    for command, file in (("check", "alerts.yaml"), ("test", "alerts_test.yaml")):
        done = promtool(command, "rules", MONITORING / file)
        assert done.returncode == 0, done.stdout + done.stderr
    tested = set(re.findall(r"alertname: (\w+)", (MONITORING / "alerts_test.yaml").read_text()))
    assert tested == {alert["alert"] for alert in ALERTS}


def test_every_query_of_the_dashboard_parses(tmp_path):
    rules = [{"record": f"query_{n}", "expr": query} for n, query in enumerate(QUERIES)]
    (file := tmp_path / "rules.yaml").write_text(yaml.dump({"groups": [{"name": "all", "rules": rules}]}))
    done = promtool("check", "rules", file)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_leader_exports_all_that_is_queried_and_a_standby_none_of_the_clusters_figures(plane):
    plane.use_crds("pumice")
    plane.add_nodes(1, gpu=8)
    leader = plane.run_pumice("--log-format=json")
    standby = plane.run_pumice()
    for name, gpu in (("fits", 5), ("waits", 9)):
        pod = manifests.pod(name, namespace=plane.namespace, gpu=gpu)
        pod["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
        plane.create(pod)
    eventually(lambda: all(f'"decision": "{word}"' in leader.log for word in ("placed", "waiting")))

    text = http_get(leader.address, "/metrics")[1]
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    live = [query for query in QUERIES if "pumice_shadow_" not in query]  # tests/shadow has the rest.
    for query in [*live, *(alert["expr"] for alert in ALERTS)]:
        for name, selector in re.findall(r"\b((?:pumice|volcano|process)_\w+)(\{.*?\})?", query):
            labels = set(re.findall(r"(\w+)[=!]", selector))
            assert any(sample.name == name and labels <= sample.labels.keys() for sample in samples), query
    assert 'pumice_stranded_gpus{resource="nvidia.com/gpu"} 3.0' in text
    assert "pumice_leader 1.0" in text

    # Volcano's names break Prometheus' conventions, and cannot change.
    checked = promtool("check", "metrics", text=text)
    complaints = (checked.stdout + checked.stderr).splitlines()
    assert [line for line in complaints if not line.startswith("volcano_")] == []

    idle = http_get(standby.address, "/metrics")[1]
    assert "pumice_leader 0.0" in idle
    assert not re.search(r"^(volcano_queue|volcano_unschedule|pumice_waiting|pumice_\w+_gpus)", idle, re.M)

    assert {json.loads(line)["level"] for line in leader.log.splitlines()} == {"info"}
    assert "hunter2" not in leader.log
