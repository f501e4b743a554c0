"""Like gangs wait in lines and are woken one by one, which must change no decision."""

import random

import pytest

from pumice.api.effects import Bind
from pumice.api.keys import GPU
from pumice.scheduler.config import DEFAULT
from tests.support.cluster import Cluster

CONFIGS = {"default": DEFAULT, "admit-all": DEFAULT.replace("enqueue, ", "")}


def binds_and_tries(config, seed):
    cluster, dice = Cluster(config, reports=False), random.Random(seed)
    cluster.add_nodes(4, gpu=8)
    cluster.add_priority_class("urgent", 100)
    cluster.add_queue("capped", weight=2, capability={GPU: 16})
    cluster.advance(1)
    gangs = set()
    for index in range(40):
        add = dice.choice((cluster.submit, cluster.add_gang))
        add(
            f"j{index}",
            dice.choice((1, 1, 2)),
            gpu=dice.choice((2, 8)),
            queue=dice.choice(("default", "capped")),
            priority_class=dice.choice((None, None, "urgent")),
            runs_for=f"{dice.randint(4, 16)}s",
        )
        cluster.advance(0.3)
        gangs.update(cluster.scheduler.state.gangs.values())
    cluster.advance("10m")
    binds = sorted(
        (w.time, w.effect.pod.name, w.effect.node) for w in cluster.writes if type(w.effect) is Bind
    )
    return binds, sum(gang.failures for gang in gangs)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("config", CONFIGS)
def test_the_same_pods_start_at_the_same_times_as_if_every_gang_were_tried(config, seed, monkeypatch):
    binds, tries = binds_and_tries(CONFIGS[config], seed)
    monkeypatch.setattr("pumice.scheduler.waiting.outcomes.place_in_line", lambda *_: None)
    same, more = binds_and_tries(CONFIGS[config], seed)
    assert binds == same and len(binds) >= 40
    assert tries < more
