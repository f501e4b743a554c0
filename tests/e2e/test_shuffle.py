"""tdm and shuffle on a real API server, by the local time of the process."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from pumice.api import keys
from tests.support import manifests
from tests.support.plane import eventually, http_get
from tests.support.shuffle import ANY_ZONE, config, tdm

ZONE = "Asia/Kolkata"


def window(since, until):
    now = datetime.now(ZoneInfo(ZONE))
    return config(tdm("-".join(f"{now + timedelta(hours=hours):%H:%M}" for hours in (since, until))))


def test_a_pod_leaves_a_closed_zone_with_its_count_event_metric_and_log(plane, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", ZONE)
    (conf := tmp_path / "scheduler.conf").write_text(window(-1, 1))
    plane.use_crds("pumice")
    plane.add_nodes(1, labels={keys.REVOCABLE_ZONE: "night"})
    pumice = plane.run_pumice(f"--scheduler-conf={conf}")
    task = manifests.task(annotations=ANY_ZONE | {keys.MAX_COOLDOWN_TIMES: "2"})
    plane.create(manifests.job("guest", [task], namespace=plane.namespace))
    eventually(lambda: plane.get("pod", "guest-worker-0")["spec"]["nodeName"])

    conf.write_text(window(1, 2))
    counted = 'pumice_evictions_total{plugin="tdm",rule="shuffle"} 1.0'
    eventually(lambda: counted in http_get(pumice.address, "/metrics")[1])
    path = f"/apis/batch.volcano.sh/v1alpha1/namespaces/{plane.namespace}/jobs/guest"
    assert "guest-worker" in plane.request("GET", path)["metadata"]["annotations"][keys.EVICTION_COUNTS]
    events = f"/api/v1/namespaces/{plane.namespace}/events"
    eventually(lambda: any("shuffle (tdm)" in e["message"] for e in plane.request("GET", events)["items"]))
    assert pumice.stop() == 0
    assert any("evicted" in line and "rule=shuffle" in line for line in pumice.log.splitlines()), pumice.log
    assert "Traceback" not in pumice.log
