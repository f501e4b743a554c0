"""CronJobs on a real API server. A backdated status brings a run forward, so that no minute is waited."""

import time

import pytest

from pumice.api import keys
from pumice.api.times import format_time
from tests.support import manifests
from tests.support.plane import Refused, eventually


def test_runs_start_on_time_once_and_mistakes_are_told(plane, either_crds):
    def create(name, schedule, **spec):
        tasks = [manifests.task(runs_for="0s")]
        return plane.create(manifests.cronjob(name, schedule, tasks, namespace=plane.namespace, **spec))

    def backdate(name, instant):
        status = {"status": {"lastScheduleTime": format_time(instant)}}
        plane.patch("cronvj", name, status, subresource="status")

    def problem(name):
        return eventually(lambda: plane.get("cronvj", name)["metadata"]["annotations"][keys.PROBLEM])

    plane.add_nodes(1)
    plane.start_kubelet()
    yearly = create("yearly", "@yearly", timeZone="Asia/Tokyo")
    backdate("yearly", time.time() - 3 * 366 * 86400)
    create("never", "0 0 30 2 *")
    plane.run_pumice()
    hourly = create("hourly", "@every 1h", job_spec={"ttlSecondsAfterFinished": 0})
    backdate("hourly", (due := int(time.time()) + 2) - 3600)

    eventually(lambda: plane.get("cronvj", "yearly")["status"]["lastSuccessfulTime"])
    eventually(lambda: plane.get("cronvj", "hourly")["status"]["lastScheduleTime"] == format_time(due))
    eventually(lambda: len(plane.list("vcjob")) == 1 or end_foreground_deletions(plane))
    [job] = (each["metadata"] for each in plane.list("vcjob"))
    assert job["annotations"][keys.SCHEDULED_TIMESTAMP].endswith("-01-01T00:00:00+09:00")
    assert (job["ownerReferences"][0]["uid"], job.get("finalizers")) == (yearly["metadata"]["uid"], None)
    plane.patch("cronvj", "yearly", {"spec": {"successfulJobsHistoryLimit": 0}})
    eventually(lambda: not plane.list("vcjob"))
    for cron in (yearly, hourly):
        [event] = eventually(lambda cron=cron: plane.events(cron, "SuccessfulCreate"))
        assert event.get("count", 1) == 1
        eventually(lambda cron=cron: "active" not in plane.get("cronvj", cron["metadata"]["name"])["status"])

    assert "never comes" in problem("never")
    for name, schedule, spec, cause in [
        ("x" * 53, "@daily", {}, "no more than 52"),
        ("empty", "", {}, "required"),
        ("inline", "TZ=UTC @daily", {}, "timeZone field"),
        ("nowhere", "@daily", {"timeZone": ""}, "non-empty"),
        ("here", "@daily", {"timeZone": "Local"}, "explicit"),
    ]:
        if either_crds == "pumice":
            with pytest.raises(Refused, match=cause):
                create(name, schedule, **spec)
        else:
            create(name, schedule, **spec)
            assert cause in problem(name)


def end_foreground_deletions(plane):
    """As the garbage collector would, which does not run here."""
    for job in plane.list("vcjob"):
        if job["metadata"].get("finalizers") == ["foregroundDeletion"]:
            plane.patch("vcjob", job["metadata"]["name"], {"metadata": {"finalizers": None}})
