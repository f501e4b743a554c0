"""The simulator starts at midnight UTC on Thursday, 1 January 2026."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from dateutil.tz import gettz

from pumice.api import keys
from pumice.api.effects import Create, Patch, Record
from pumice.api.volcano.batch import Job
from pumice.simulator.faults import Faults
from tests.controllers.stories import assert_quiet, command, said
from tests.support import manifests
from tests.support.cluster import Cluster

TENS = "*/10 * * * *"


class Story:
    def __init__(self, cluster, schedule=TENS, runs_for="1m", exit_code=None, **spec):
        self._cluster, self._started = cluster, {}
        cluster.server.watchers.append(self._see)
        cluster.add_nodes(1)
        task = manifests.task(runs_for=runs_for, exit_code=exit_code)
        self.cron = cluster.apply(manifests.cronjob("report", schedule, [task], **spec))

    def _see(self, stored, deleted):
        if stored.kind is Job:
            self._started[stored.object.uid] = stored.object

    @property
    def stamps(self):
        """Of every Job that there has ever been."""
        return [job.annotations[keys.SCHEDULED_TIMESTAMP] for job in self._started.values()]

    @property
    def started(self):
        return [stamp[11:16] for stamp in self.stamps]

    @property
    def left(self):
        return [job.annotations[keys.SCHEDULED_TIMESTAMP][11:16] for job in self._cluster.list(Job)]

    @property
    def problem(self):
        return self.cron.annotations.get(keys.PROBLEM, "")

    def edit(self, **spec):
        self._cluster.patch(self.cron, {"spec": spec})


def test_a_job_is_made_from_the_template_at_each_time(cluster):
    story = Story(cluster)
    story.edit(jobTemplate={"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}})
    cluster.advance("9m59s")
    assert story.started == []
    cluster.advance("5s")
    [job] = cluster.list(Job)
    assert (job.name, job.running, job.labels["team"]) == ("report-29453770", 1, "a")
    assert job.annotations == {"note": "b", keys.SCHEDULED_TIMESTAMP: "2026-01-01T00:10:00Z"}
    assert "finalizers" not in job.manifest["metadata"]
    assert [each["uid"] for each in story.cron.status["active"]] == [job.uid]
    cluster.advance("15m")
    times = {"lastScheduleTime": "2026-01-01T00:20:00Z", "lastSuccessfulTime": "2026-01-01T00:21:00Z"}
    assert story.cron.status == times
    assert story.cron.reasons == ["SuccessfulCreate", "SawCompletedJob"] * 2
    cluster.delete(story.cron)
    assert story.left == []


@pytest.mark.parametrize(
    ("policy", "started", "running"),
    [
        ("Allow", ["00:10", "00:20", "00:30"], ["00:20", "00:30"]),
        ("Forbid", ["00:10", "00:30"], ["00:30"]),
        ("Replace", ["00:10", "00:20", "00:30"], ["00:30"]),
    ],
)
def test_runs_that_overlap(cluster, policy, started, running):
    story = Story(cluster, runs_for="25m", concurrencyPolicy=policy, successfulJobsHistoryLimit=0)
    cluster.advance("38m")
    assert (story.started, story.left) == (started, running)
    assert len(said(story.cron, "ForbidConcurrent")) == (2 if policy == "Forbid" else 0)


def test_an_aborted_job_is_active_until_it_is_deleted(cluster):
    story = Story(cluster, runs_for="1h", concurrencyPolicy="Forbid")
    cluster.advance("11m")
    command(cluster, "AbortJob", "report-29453770")
    cluster.advance("10m")
    assert story.started == ["00:10"]
    cluster.delete(cluster.list(Job)[0])
    cluster.advance("1s")
    assert story.started == ["00:10", "00:20"]


@pytest.mark.parametrize(
    ("deadline", "started"), [(0, ["00:30"]), (119, ["00:30"]), (120, ["00:20", "00:30"])]
)
def test_a_late_run_starts_only_within_its_deadline(cluster, deadline, started):
    story = Story(cluster, startingDeadlineSeconds=deadline)
    cluster.stop()
    cluster.advance("22m")
    cluster.start()
    cluster.advance("10m")
    assert (story.started, len(said(story.cron, "MissSchedule"))) == (started, 2 - len(started))


def test_a_suspended_cronjob_lets_its_job_finish_and_resumes_with_the_newest_run(cluster):
    story = Story(cluster, runs_for="5m")
    cluster.advance("11m")
    story.edit(suspend=True)
    cluster.advance("34m")
    assert ([job.phase for job in cluster.list(Job)], "active" in story.cron.status) == (["Completed"], False)
    assert_quiet(cluster)
    story.edit(suspend=False)
    cluster.advance("1s")
    assert story.started == ["00:10", "02:40"]


@pytest.mark.parametrize(("exit_code", "left"), [(0, ["00:30", "00:40", "00:50"]), (1, ["00:50"])])
def test_the_oldest_history_goes_first(cluster, exit_code, left):
    story = Story(cluster, exit_code=exit_code)
    cluster.advance("55m")
    assert (story.left, "lastSuccessfulTime" in story.cron.status) == (left, not exit_code)


@pytest.mark.parametrize(("schedule", "run"), [("* * * * *", "00:01:00"), ("@every 90s", "00:01:30")])
def test_after_a_year_away_one_run_starts(cluster, schedule, run):
    story = Story(cluster, schedule)
    cluster.stop()
    cluster.advance(365 * 86400 + 100)
    cluster.start()
    cluster.advance("10s")
    assert story.stamps == [f"2027-01-01T{run}Z"]
    assert story.cron.reasons == ["TooManyMissedTimes", "SuccessfulCreate"]


@pytest.mark.parametrize(
    ("start", "stamps"),
    [
        ("2026-03-28", ["03-28T02:30:00+01:00", "03-29T03:00:00+02:00", "03-30T02:30:00+02:00"]),
        ("2026-10-24", ["10-24T02:30:00+02:00", "10-25T02:30:00+02:00", "10-26T02:30:00+01:00"]),
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_a_nightly_run_happens_once_on_the_night_that_the_clocks_change(start, stamps, named):
    cluster = Cluster(time_zone=ZoneInfo("Asia/Tokyo") if named else gettz("Europe/Paris"))
    cluster.stop()
    cluster.simulation.run_until(datetime.fromisoformat(f"{start}T00:00Z").timestamp())
    story = Story(cluster, "30 2 * * *", **({"timeZone": "Europe/Paris"} if named else {}))
    # The restarts fall in the hours around the change.
    for stretch in ("24h15m", "30m", "30m", "30m", "44h"):
        cluster.restart()
        cluster.advance(stretch)
    expected = [f"2026-{stamp}" for stamp in stamps]
    assert list(map(datetime.fromisoformat, story.stamps)) == list(map(datetime.fromisoformat, expected))
    assert (story.stamps == expected) == named


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"schedule": "daily"}, "exactly 5 fields"),
        ({"schedule": "0 0 30 2 *"}, "never comes"),
        ({"timeZone": "europe/paris"}, 'did you mean "Europe/Paris"?'),
        ({"timeZone": "Europe"}, "unknown time zone"),
        ({"timeZone": "Local"}, "explicit time zone"),
    ],
)
def test_a_mistake_is_reported_on_the_cronjob_until_it_is_mended(cluster, spec, cause):
    story = Story(cluster, **spec)
    cluster.advance("1s")
    assert_quiet(cluster)
    assert cause in story.problem
    assert (story.cron.reasons, story.started) == (["Invalid"], [])
    story.edit(schedule=TENS, timeZone=None)
    cluster.advance("1s")
    assert (story.problem, story.started) == ("", ["02:00"])


def test_anothers_job_of_the_same_name_is_reported_and_left_alone(cluster):
    story = Story(cluster, concurrencyPolicy="Replace")
    theirs = cluster.submit("report-29453770")
    cluster.advance("15m")
    assert story.problem.startswith("Cannot create Job report-29453770")
    assert story.cron.reasons == ["Invalid"]
    cluster.advance("5m40s")
    assert (story.problem, theirs.running, len(story.cron.status["active"])) == ("", 1, 1)


@pytest.mark.parametrize("notes", [{}, {keys.SCHEDULED_TIMESTAMP: "2026-01-01T01:10:00+01:00"}])
def test_a_run_that_volcano_started_and_never_recorded_is_not_repeated(cluster, notes):
    cluster.stop()
    story = Story(cluster)
    cluster.advance("11m")
    job = manifests.job("report-29453770", [manifests.task(runs_for="0s")])
    job["metadata"] |= {"ownerReferences": [story.cron.object.as_owner()], "annotations": notes}
    cluster.apply(job)
    cluster.start()
    cluster.advance("1m")
    assert story.cron.status["lastScheduleTime"] == "2026-01-01T00:10:00Z"
    assert not [w for w in cluster.writes if isinstance(w.effect, Create) and w.effect.kind is Job]


def test_no_run_starts_from_a_cache_that_is_behind(cluster):
    story = Story(cluster)
    cluster.advance("1m")
    pumice = cluster.simulation.pumice
    watch, pumice.watch = pumice.watch, lambda *_: None
    story.edit(suspend=True)
    pumice.watch = watch
    cluster.advance("10m")
    assert story.started == []


def unrecorded(cluster):
    """A Job has been created and has finished, and its CronJob's status does not know."""
    story = Story(cluster, runs_for="0s", job_spec={"ttlSecondsAfterFinished": 0})
    cluster.refuse(
        lambda r: 500 if isinstance(r, Patch) and r.target.key == story.cron.key and r.body else None
    )
    cluster.advance("12m")
    assert "lastScheduleTime" not in story.cron.status
    assert cluster.list(Job)[0].object.terminating
    cluster.stop()
    cluster.refuse(None)
    return story


def test_a_job_that_its_ttl_deletes_stays_until_its_run_is_recorded(cluster):
    story = unrecorded(cluster)
    cluster.start()
    cluster.advance("1m")
    assert (story.started, story.left) == (["00:10"], [])


@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
def test_no_finalizer_outlives_its_cronjob(cluster, propagation):
    story = unrecorded(cluster)
    cluster.delete(story.cron, propagation=propagation)
    cluster.start()
    cluster.advance("1s")
    assert (story.left, story.cron.exists) == ([], False)


LIVES = {
    "ttl": {"runs_for": "0s", "job_spec": {"ttlSecondsAfterFinished": 0}},
    "no history": {"runs_for": "0s", "successfulJobsHistoryLimit": 0, "concurrencyPolicy": "Forbid"},
    "replace": {"runs_for": "1h", "concurrencyPolicy": "Replace"},
}


def live(life, faults):
    cluster = Cluster(faults=faults)
    story = Story(cluster, **LIVES[life])
    cluster.advance("25m")
    cluster.inject()
    cluster.advance("4m")
    assert (story.started, story.left) == (["00:10", "00:20"], ["00:20"] * (life == "replace")), faults
    assert (len(story.cron.status.get("active", ())), story.problem) == (len(story.left), ""), faults
    return cluster


@pytest.mark.parametrize("life", LIVES)
def test_a_crash_before_or_after_any_write_neither_skips_nor_doubles_a_run(life):
    for write, made in enumerate(live(life, Faults()).writes, 1):
        for when in () if isinstance(made.effect, Record) else ("crash_before_write", "crash_after_write"):
            assert live(life, Faults(**{when: write})).simulation.crashes == 1


@pytest.mark.parametrize("life", LIVES)
@pytest.mark.parametrize("seed", range(3))
def test_nor_does_every_fault_at_once(life, seed):
    live(life, Faults.everything(seed))
