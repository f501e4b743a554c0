import json
from pathlib import Path

from pumice.api.cronjob import CronJob
from pumice.inputs.redaction import redacted
from tests.replay.test_command import simulate
from tests.support import manifests as m

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "cronjob.yaml")


def test_a_simulation_runs_cronjobs_only_up_to_a_given_end():
    endless = simulate(EXAMPLE, "-", documents=[m.node("a", gpu=8)])
    assert "CronJobs start no Jobs without --until" in endless.output
    bounded = simulate(EXAMPLE, "-", "--until=62m", "-o", "json", documents=[m.node("a", gpu=8)])
    assert len(json.loads(bounded.stdout)["jobs"]) == 12


def test_a_snapshot_keeps_enough_to_run_one_and_no_secret():
    cron = m.cronjob("daily", "@daily", [m.task(runs_for="1h", annotations={"token": "secret"})])
    cron["spec"]["jobTemplate"]["metadata"] = {"annotations": {"token": "secret"}}
    saved = redacted(CronJob, cron)
    assert "secret" not in json.dumps(saved)
    week = simulate("-", "--until=170h", "-o", "json", documents=[m.node("a"), saved])
    assert [pod["node"] for pod in json.loads(week.stdout)["pods"]] == ["a"] * 7
