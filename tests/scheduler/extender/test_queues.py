"""`jobEnqueueable` and `queueOverused` decide whether a gang may try for nodes."""

import pytest
import yaml

from pumice.scheduler.config import DEFAULT
from pumice.simulator.links import Response
from tests.support.extender import NAME, Extender, after, config


def test_a_job_that_is_voted_down_is_not_charged(cluster):
    cluster.add_nodes(2)
    cluster.add_queue("team", capability={"cpu": "4"})
    votes = {"jobEnqueueable": lambda r: {"status": -1 if r["job"]["Name"].startswith("x") else 1}}
    extender = Extender(cluster, {**votes, "jobEnqueued": {}})
    x = cluster.submit("x", cpu=4, queue="team")
    cluster.advance(5)
    assert f"{NAME} voted against it" in str(x.group.status)
    writes = len(cluster.writes)
    cluster.advance("1m")
    assert len(cluster.writes) == writes
    y = cluster.submit("y", cpu=4, queue="team")
    cluster.advance(5)
    assert (x.running, y.running) == (0, 1)
    assert [request["job"]["Name"] for request in extender.requests("jobEnqueued")] == [y.group.name]


@pytest.mark.parametrize(
    ("vote", "admitted"), [({"status": 1}, True), ({"status": 0}, False), (Response(b"", 500), False)]
)
def test_only_a_permit_keeps_a_later_tier_from_voting(cluster, vote, admitted):
    cluster.add_nodes(1, cpu=4)
    Extender(cluster, {"jobEnqueueable": vote})
    document = yaml.safe_load(config(["jobEnqueueable"], ignorable=True))
    extender = document["tiers"][1]["plugins"][0]
    cluster.configure(
        yaml.dump(document | {"tiers": [{"plugins": [extender]}, {"plugins": [{"name": "overcommit"}]}]})
    )
    too_big = cluster.submit("a", cpu=8)
    cluster.advance(5)
    assert too_big.group.phase == ("Inqueue" if admitted else "Pending")


def test_a_quick_vote_does_not_jump_the_queue(cluster):
    cluster.add_nodes(2)
    cluster.add_queue("team", capability={"cpu": "4"})
    Extender(
        cluster, {"jobEnqueueable": lambda r: after(0.5 * r["job"]["Name"].startswith("x"), {"status": 1})}
    )
    x, y = (cluster.submit(name, cpu=4, queue="team") for name in "xy")
    cluster.advance(5)
    assert (x.running, y.running) == (1, 0)


def test_an_overused_queue_gets_nothing(cluster):
    cluster.add_nodes(1)
    Extender(cluster, {"queueOverused": {"overused": True}})
    gang, idle = cluster.add_gang("a"), cluster.add_gang("b", cpu=None)
    cluster.advance(5)
    assert gang.waiting_on == f'{NAME} finds queue "default" overused.'
    assert idle.bound == 1


def vote_in_tier(cluster, tier, vote):
    """The default configuration, in whose second tier `overcommit` refuses what a full cluster lacks."""
    extender = Extender(cluster, {"jobEnqueueable": vote})
    document = yaml.safe_load(DEFAULT)
    plugin = yaml.safe_load(config(["jobEnqueueable"]))["tiers"][1]["plugins"][0]
    document["tiers"][tier]["plugins"].append(plugin)
    cluster.configure(yaml.dump(document))
    cluster.add_nodes(2, gpu=8)
    cluster.add_queue("q", dequeueStrategy="fifo")
    return extender


def submit(cluster, name, pods=1, says="1h", queue="q"):
    job = cluster.submit(name, pods, gpu=8, queue=queue, job_spec={"runningEstimate": says}, runs_for=says)
    cluster.advance(5)
    return job


@pytest.mark.parametrize("tier", [0, 1])
def test_the_first_of_a_fifo_queue_stays_first_while_the_extender_votes(cluster, tier):
    vote_in_tier(cluster, tier, after(0.1, {}))
    submit(cluster, "old", says="5m")
    big, small = submit(cluster, "big", 2), submit(cluster, "small")
    cluster.advance("6m")
    assert (big.running, small.running) == (2, 0)


@pytest.mark.parametrize("tier", [0, 1])
def test_the_first_of_a_fifo_queue_holds_up_no_other_once_it_is_voted_down(cluster, tier):
    vote_in_tier(cluster, tier, lambda r: after(0.1, {"status": -r["job"]["Name"].startswith("x")}))
    x, y = (cluster.submit(name, gpu=8, queue="q") for name in "xy")
    cluster.advance(5)
    assert (x.running, y.running) == (0, 1)


@pytest.mark.parametrize("tier", [0, 1])
@pytest.mark.parametrize("status", [0, -1])
def test_one_vote_decides_on_a_job_that_could_use_held_room(cluster, tier, status):
    extender = vote_in_tier(
        cluster, tier, lambda r: after(0.1, {"status": status * r["job"]["Name"].startswith("short")})
    )
    submit(cluster, "old")
    submit(cluster, "big", 2)
    extender.calls.clear()
    short = submit(cluster, "short", says="5m", queue="default")
    assert (short.running, len(extender.calls)) == ((0, 3) if status else (1, 1))
