"""One vote stands for like Jobs at their periodic retry, which must change no decision."""

import random

import pytest
import yaml

from pumice.api.effects import Bind
from pumice.api.keys import GPU
from pumice.scheduler.config import DEFAULT
from pumice.scheduler.plugins.overcommit import Overcommit
from pumice.scheduler.plugins.priority import Priority
from pumice.scheduler.tiers import Tiers
from pumice.scheduler.waiting.repeats import Repeats
from tests.support.cluster import Cluster
from tests.support.extender import Extender, config
from tests.support.reservations import reserve

CONFIGS = {
    "default": DEFAULT,
    "capacity": DEFAULT.replace("proportion", "capacity"),
    "evicting": DEFAULT.replace("backfill", "backfill, preempt, reclaim").replace("false", "true"),
}


@pytest.fixture
def votes(monkeypatch):
    """The gangs whose admission was put to the vote."""
    asked, vote = [], Tiers.refuse_admission

    def counted(tiers, gang, **options):
        asked.append(gang)
        return vote(tiers, gang, **options)

    monkeypatch.setattr(Tiers, "refuse_admission", counted)
    return asked


def backlog(cluster, jobs=3, runs_for=None, **options):
    """Jobs that are not admitted, because a node's 8 GPUs are in use."""
    cluster.add_nodes(1, gpu=8)
    cluster.submit("running", gpu=8, runs_for=runs_for)
    cluster.advance(5)
    waiting = [cluster.submit(f"j{index}", gpu=8, **options) for index in range(jobs)]
    cluster.advance(5)
    assert {job.group.phase for job in waiting} == {"Pending"}
    return waiting


def refusals(jobs):
    return [job.group.object.condition("Unschedulable") for job in jobs]


def story(text, seed):
    cluster, dice = Cluster(text), random.Random(seed)
    cluster.add_nodes(2, gpu=8)
    cluster.add_priority_class("urgent", 100)
    cluster.add_queue("capped", capability={GPU: 8})
    jobs, messages = [], []
    for _ in range(24):
        for _ in range(dice.randint(3, 6) if len(jobs) < 24 else 0):
            options = {
                "gpu": dice.choice((4, 8)),
                "queue": dice.choice(("default", "capped")),
                "priority_class": dice.choice((None, None, None, "urgent")),
                "runs_for": f"{dice.randint(50, 150)}s",
            }
            jobs.append(cluster.submit(f"j{len(jobs)}", **options))
        cluster.advance(47)
        messages.append([job.object.status.state.message for job in jobs])
    binds = [(w.time, w.effect.pod.name, w.effect.node) for w in cluster.writes if type(w.effect) is Bind]
    return sorted(binds), messages


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", CONFIGS)
def test_binds_and_messages_are_the_same_as_if_every_job_were_tried(name, seed, votes, monkeypatch):
    """A full try is explained a second later. In these seeds no cause changes within that second."""
    binds, messages = story(CONFIGS[name], seed)
    fewer = len(votes)
    votes.clear()
    monkeypatch.setattr(Repeats, "in_vain", lambda *_: False)
    assert (binds, messages) == story(CONFIGS[name], seed)
    assert len(binds) >= 20 and fewer < len(votes)


def test_a_backlog_of_like_jobs_costs_one_vote_a_minute_and_each_counts_as_tried(cluster, votes):
    backlog(cluster, jobs=20)
    tries = {gang: gang.failures for gang in cluster.scheduler.waitlist.blockers}
    votes.clear()
    cluster.advance("3m")
    assert len(votes) == 3
    assert [gang.failures - before for gang, before in tries.items()] == [3] * 20


def test_like_jobs_that_came_at_different_times_come_to_share_their_votes(cluster, votes):
    backlog(cluster, jobs=1)
    for index in range(60):
        cluster.submit(f"late{index}", gpu=8)
        cluster.advance(0.7)
    cluster.advance("1m")
    votes.clear()
    cluster.advance("1m")
    assert 1 <= len(votes) <= 12


def test_a_cause_that_wakes_nobody_is_told_to_all_within_a_minute(cluster):
    cluster.add_queue("capped", capability={GPU: 8})
    waiting = backlog(cluster, queue="capped")
    assert {refusal.reason for refusal in refusals(waiting)} == {"NotEnoughResources"}
    cluster.submit("small", gpu=1, queue="capped")
    cluster.advance("1m")
    assert {refusal.reason for refusal in refusals(waiting)} == {"QuotaExceeded"}


def test_a_vote_that_changes_unannounced_admits_within_a_minute(cluster, monkeypatch):
    waiting = backlog(cluster)
    monkeypatch.setattr(Tiers, "refuse_admission", lambda *_: None)
    cluster.advance("1m")
    assert {job.group.phase for job in waiting} == {"Inqueue"}


def test_an_order_that_changes_unannounced_is_followed_after_a_minute(cluster, monkeypatch):
    waiting = backlog(cluster, runs_for="90s")
    monkeypatch.setattr(Priority, "gang_key", lambda _, gang: -gang.name.startswith("j2"))
    cluster.advance("100s")
    assert [job.running for job in waiting] == [0, 0, 1]


def test_an_extender_is_still_asked_about_each_job(cluster):
    permitted = []
    Extender(cluster, {"jobEnqueueable": lambda asked: {"status": int(asked["job"]["Name"] in permitted)}})
    document = yaml.safe_load(config(["jobEnqueueable"]))
    tiers = [{"plugins": document["tiers"][1]["plugins"][:1]}, {"plugins": [{"name": "overcommit"}]}]
    cluster.configure(yaml.dump(document | {"tiers": tiers}))
    waiting = backlog(cluster)
    cluster.advance("2m")
    permitted.append(waiting[1].group.name)
    cluster.advance("1m")
    assert [job.group.phase for job in waiting] == ["Pending", "Inqueue", "Pending"]


def test_an_overdue_job_is_admitted_though_its_like_are_not(cluster):
    sla = "{name: sla, enableJobPipelined: false, enableJobOrder: false}"
    cluster.configure(DEFAULT.replace("name: conformance", sla))
    waiting = backlog(cluster)
    cluster.patch(waiting[1].group, {"metadata": {"annotations": {"sla-waiting-time": "100s"}}})
    cluster.advance(1)
    cluster.add_nodes(1, prefix="spare")  # Wakes all, so that their minutes fall together.
    cluster.advance("130s")
    assert [job.group.phase for job in waiting] == ["Pending", "Inqueue", "Pending"]


def test_each_job_has_its_own_vote_while_room_is_reserved(cluster, votes):
    cluster.add_nodes(1, prefix="spare")
    reserve(cluster, cpu=1)
    backlog(cluster)
    votes.clear()
    cluster.advance("1m")
    assert len(set(votes)) == 3


def test_a_vote_that_raises_is_reported_on_the_jobs(cluster, monkeypatch):
    waiting = backlog(cluster)
    cluster.allow_errors = True
    monkeypatch.setattr(Overcommit, "vote_admission", lambda *_: 1 / 0)
    cluster.advance("1m")
    assert {refusal.reason for refusal in refusals(waiting)} == {"SchedulerError"}
