import json
from pathlib import Path

from pumice.api.volcano.cronjob import CronJob
from pumice.inputs.redaction import redacted
from tests.replay.test_command import simulate
from tests.support import manifests as m

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "cronjob.yaml")


def test_a_simulation_runs_cronjobs_only_up_to_a_given_end():
    endless = simulate(EXAMPLE, "-", documents=[m.node("a", gpu=8)])
    assert "CronJobs start no Jobs without --until" in endless.output
    bounded = simulate(EXAMPLE, "-", "--until=62m", "-o", "json", documents=[m.node("a", gpu=8)])
    assert len(json.loads(bounded.stdout)["jobs"]) == 12


def test_a_simulation_says_why_a_cronjob_or_a_gang_starts_nothing():
    pods = [m.pod(name, labels={"scheduling.x-k8s.io/pod-group": "train"}) for name in "ab"]
    cron = m.cronjob("odd", "61 * * * *", [m.task()])
    result = simulate("-", "--until=1h", "-o", "json", documents=[m.node("a"), cron, *pods])
    schedule, gang = json.loads(result.stdout)["notes"]
    assert schedule.startswith("CronJob default/odd: invalid schedule")
    assert gang.startswith("Gang default/train: ") and gang.endswith("does not exist.")


def test_a_snapshot_keeps_enough_to_run_one_and_no_secret():
    cron = m.cronjob("daily", "@daily", [m.task(runs_for="1h", annotations={"token": "secret"})])
    cron["spec"]["jobTemplate"]["metadata"] = {"annotations": {"token": "secret"}}
    saved = redacted(CronJob, cron)
    assert "secret" not in json.dumps(saved)
    week = simulate("-", "--until=170h", "-o", "json", documents=[m.node("a"), saved])
    assert [pod["node"] for pod in json.loads(week.stdout)["pods"]] == ["a"] * 7
