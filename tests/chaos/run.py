"""One seed's scenario: work and trouble, then calm."""

import hashlib
from collections import Counter
from random import Random

from pumice.api.effects import Bind, Create
from pumice.core import Options
from pumice.simulator.invariants import Violation
from pumice.simulator.process import Agenda
from tests.chaos import liveness, safety, settings, trouble
from tests.chaos.world import NODES, World
from tests.support.cluster import Cluster

STEPS = 60


class Run:
    def __init__(self, seed):
        self.seed, self.rng = seed, Random(seed)
        self.wrongs, self.seen, self.story = [], Counter(), []
        self._later = Agenda()
        self._tree, self._asks = self.rng.random() < 0.5, self.rng.random() < 0.35
        options = Options().with_descheduler(settings.descheduler())
        moving = {name: getattr(options, name) for name in ("descheduler", "migration", "defragment")}
        self.cluster = Cluster(self.configuration(), **moving)
        self._link = self.cluster.simulation.link
        self.extender = settings.FickleExtender(Random(seed), self._link.injected) if self._asks else None
        self._link.extender = self.extender
        self.actions = safety.Actions(self)
        for check in (safety.Placements, safety.Caps, safety.Migrations):
            check(self)
        self.world = World(self.cluster, self.rng, self._tree)

    def configuration(self):
        return settings.scheduler(self.rng, self._tree, self._asks)

    @property
    def faults(self):
        return self._link.injected + Counter({"crash": self.cluster.simulation.crashes})

    @property
    def digest(self):
        """Of the time, answer, author and target of every write, and of the objects at the end."""
        told = (
            f"{write.time} {write.status} {write.component} {_target(write.effect)}"
            for write in self._link.writes
        )
        objects = [each.manifest for kind in ("Pod", "Job", "PodGroup") for each in self.cluster.list(kind)]
        return hashlib.sha256(repr([*told, objects]).encode()).hexdigest()[:12]

    def later(self, seconds, action):
        self._later.add(action, self.cluster.now + seconds)

    def wait(self, seconds, turns=1):
        for _ in range(turns):
            for action in self._later.pop_due(self.cluster.now):
                action()
            self.world.tend()
            self.cluster.advance(seconds / turns)
            self._expect(self.wrongs)

    def play(self):
        """Raises AssertionError."""
        self.cluster.inject(faults := settings.faults(self.rng))
        self.story.append((self.cluster.now, f"{faults}, hierarchy: {self._tree}, extender: {self._asks}"))
        usual = trouble.WORK | trouble.MISHAPS
        weights = {act: weight * self.rng.choice([0.3, 1, 3]) for act, weight in usual.items()}
        weights[trouble.submit_job] = sum(weights.values()) / 4
        for act in self.rng.choices(list(weights), list(weights.values()), k=STEPS):
            target = act(self)
            self.story.append((self.cluster.now, f"{act.__name__} {getattr(target, 'key', '')}"))
            if target and act in trouble.MISHAPS:
                self._link.injected[act.__name__.replace("_", " ")] += 1
            self.wait(self.rng.choice([0, 0.1, 0.5, 1, 2, 5, 15]))
        self._calm()
        promises = [liveness.goes_quiet, liveness.nothing_is_half_done]
        # A restart would wipe out the leaks that the last two look for.
        promises += [liveness.a_new_leader_finds_nothing_to_bind] * (self.seed % 2)
        for promise in (*promises, liveness.everything_gets_its_turn, liveness.no_room_has_leaked):
            self.story.append((self.cluster.now, promise.__name__))
            self._expect(list(promise(self)))

    def _calm(self):
        self.cluster.inject()
        if self.extender:
            self.extender.calm = True
        for name in NODES:
            self.world.restore(name)
        self.wait(30, turns=6)

    def _expect(self, wrongs):
        if wrongs:
            raise Violation("; ".join(wrongs))


def _target(effect):
    match effect:
        case Bind():
            return effect.pod.uid, effect.node
        case Create():
            return effect.body["metadata"]
    return effect.target.uid, effect.target.metadata.resource_version


def replay_command(seed):
    return f"make chaos CHAOS='--seed {seed} --trace'"
