"""The campaign's checks can fail: each story passes as it is, and is caught once a bug is planted."""

import pytest

from pumice.api import keys
from pumice.controllers.job.ledger import Timer
from pumice.controllers.job.policies import Policies
from pumice.controllers.migration.move import Move
from pumice.scheduler.plugins import cdp
from pumice.scheduler.plugins.extender.plugin import Extender
from tests.chaos import liveness
from tests.chaos.run import Run
from tests.support import moves

WITH_EXTENDER = 4


def a_pod_fails(run):
    policy = {"event": "PodFailed", "action": "RestartJob", "timeout": "20s"}
    job = run.cluster.submit("train", job_spec={"policies": [policy]})
    run.wait(5)
    run.world.end(job.pods[0], 1)
    run.wait(30)


def a_pod_is_deleted(run):
    job = run.cluster.submit(
        "train", job_spec={"policies": [{"event": "PodEvicted", "action": "RestartJob"}]}
    )
    run.wait(5)
    run.cluster.delete(job.pods[0])
    run.wait(10)
    assert not (wrongs := list(liveness.nothing_is_half_done(run))), wrongs


def a_capped_job_is_wanted_twice(run):
    run.cluster.submit("train", 4, gpu=8, annotations={keys.MAX_COOLDOWN_TIMES: "1"})
    for name in ("first", "second"):
        run.wait(20)
        run.cluster.submit(name, 4, gpu=8, priority_class="high", runs_for="2s")
    run.wait(10)


def a_move_is_pinned_to_its_own_node(run):
    job = run.cluster.submit("train", gpu=1)
    run.wait(5)
    pinned = {"template": {"spec": {"template": {"spec": {"nodeName": job.nodes[0]}}}}}
    run.cluster.apply(moves.migration(job.pods[0].name, reservationOptions=pinned))
    run.wait(10)


def play(story):
    run = Run(WITH_EXTENDER)
    run.extender.calm = True
    run.cluster.delete(run.world.web.handle)
    run.world.web = None
    story(run)


@pytest.mark.parametrize(
    ("story", "owner", "name", "bug", "complaint"),
    [
        (a_pod_fails, Timer, "due", property(lambda timer: timer.since), "before its timeout"),
        (a_pod_fails, Extender, "_ready", lambda *_: iter(()), "without the extender's jobReady"),
        (a_pod_is_deleted, Policies, "_raised", lambda _: (), "no policy acts on the eviction"),
        (a_capped_job_is_wanted_twice, cdp, "_cap", lambda *_: None, "past its cap"),
        (a_move_is_pinned_to_its_own_node, Move, "unsafe", lambda *_, **__: [], "with room reserved on"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, story, owner, name, bug, complaint):
    play(story)
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises(AssertionError, match=complaint):
        play(story)
