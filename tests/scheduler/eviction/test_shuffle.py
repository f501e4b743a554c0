"""What holds for shuffle, whichever plugin names the victims."""

from zoneinfo import ZoneInfo

import pytest
from dateutil.tz import tzstr

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.inputs.published import options_of
from pumice.scheduler.config import parse_config
from tests.support import manifests
from tests.support.cluster import Cluster
from tests.support.evictions import EXEMPT, budget
from tests.support.shuffle import (
    ANY_ZONE,
    RESCHEDULING,
    config,
    crowded,
    lent,
    measure,
    on_eviction,
    shuffled,
    spare_node,
    tdm,
    told,
)


@pytest.mark.parametrize(
    ("plugin", "words"),
    [
        (tdm("10-21"), "'10-21' is not a window"),
        (tdm("10:00-24:30"), "is not a window"),
        ("{name: tdm, arguments: {tdm.evict.period: 0s}}", "at least 1s"),
        (RESCHEDULING % "interval: soon,", "'soon' is not a duration"),
        (RESCHEDULING.replace("cpu: 50", "cpu: 500") % "", "targetThresholds.cpu"),
        (RESCHEDULING.replace("lowNode", "highNode") % "", "highNodeUtilization"),
    ],
)
def test_bad_arguments_are_named(plugin, words):
    with pytest.raises(PumiceError, match=words):
        parse_config(config(plugin))


PROTECTIONS = {
    "none": ({}, 3),
    "exempt": ({"annotations": EXEMPT}, 0),
    "critical": ({"namespace": "kube-system"}, 0),
    "cooldown": ({"annotations": {keys.COOLDOWN_TIME: "5h"}}, 0),
    "pdb": ({"labels": {"app": "web"}}, 1),
}


@pytest.mark.parametrize("plugin", ["tdm", "rescheduling"])
@pytest.mark.parametrize("protection", PROTECTIONS)
def test_protections_hold_across_gangs_whoever_names_the_victims(plugin, protection):
    options, evicted = PROTECTIONS[protection]
    cluster = lent() if plugin == "tdm" else crowded()
    budget(cluster, allowed=1)
    for number in range(3):
        cluster.submit(
            f"job-{number}", **options | {"annotations": ANY_ZONE | options.get("annotations", {})}
        )
    if plugin == "tdm":
        cluster.advance("65m")
    else:
        spare_node(cluster)
        measure(cluster, hot=90, cold=5)
    assert len(shuffled(cluster)) == evicted


@pytest.mark.parametrize(("protection", "evicted"), [("none", 1), ("exempt", 0), ("pdb", 0)])
def test_no_restart_takes_down_a_protected_peer(protection, evicted):
    cluster = lent()
    cluster.add_node("own")
    budget(cluster, allowed=0)
    tasks = [
        manifests.task("chief", 1, **PROTECTIONS[protection][0]),
        manifests.task("worker", 1, annotations=ANY_ZONE),
    ]
    job = cluster.submit("job", tasks=tasks, min_available=1, job_spec=on_eviction("RestartJob"))
    cluster.advance("65m")
    assert (len(shuffled(cluster)), len(told(job))) == (evicted, 1 - evicted)


def test_windows_strategies_and_local_time_are_published_for_what_ifs():
    text = config(f"{tdm()}, {RESCHEDULING % 'queueSelector: [a, b],'}")
    cluster = lent(text, time_zone=ZoneInfo("Europe/Berlin"))
    cluster.advance("1m")
    options = options_of(cluster.get("Queue", "root").annotations[keys.CONFIGURATION])
    assert options.config == parse_config(text)
    assert options.time_zone.utcoffset(None).total_seconds() == 3600


def test_the_published_offset_follows_the_clocks():
    cluster = Cluster(time_zone=tzstr("AAA-1BBB,J2/2,J300/3"))  # Forward on the second of January.
    for hours in (1, 2):
        cluster.advance("13h")
        options = options_of(cluster.get("Queue", "root").annotations[keys.CONFIGURATION])
        assert options.time_zone.utcoffset(None).total_seconds() == hours * 3600
