"""A simulated cluster for tests: the real core in virtual time, with the invariants checked at every step.

    def test_a_gang_waits_until_all_of_it_fits(cluster):
        cluster.add_nodes(2, gpu=8)
        training = cluster.submit("training", pods=3, gpu=8)
        cluster.advance("1m")
        assert training.running == 0

Nothing happens between calls to `advance`. Property tests make their own `Cluster(config=..., faults=...)`.
"""

import logging
from collections import Counter

from pumice.api.meta import key_of
from pumice.api.times import parse_duration
from pumice.core import Options, build_core
from pumice.scheduler.config import default_config, parse_config
from pumice.simulator.documents import kind_of, known_kinds
from pumice.simulator.faults import Faults
from pumice.simulator.simulation import Simulation
from tests.support import manifests
from tests.support.handles import Handle

_DEFAULT = default_config()


class _Errors(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.messages = []

    def emit(self, record):
        self.messages.append(self.format(record))


class Cluster:
    def __init__(self, config=None, faults=None, *, core=None, allow_errors=False, **options):
        """`config` is the scheduler's YAML, `options` are further `Options`, and `core` replaces the factory.

        Unless `allow_errors` is set, now or later, an error in Pumice's log fails the test.
        """
        self.allow_errors = allow_errors
        self.scheduler = None
        self._config = config
        self._options = options
        self._errors = _Errors()
        self._node_counts = Counter()
        self.simulation = Simulation(core or self._build_core, faults)
        self.server = self.simulation.server
        self.invariants = self.simulation.invariants
        self._expect_what_is_configured()

    def _build_core(self):
        config = parse_config(self._config) if self._config else _DEFAULT
        core, self.scheduler = build_core(Options(config=config, **self._options))
        return core

    def _expect_what_is_configured(self):
        """Gangs and capabilities are promised only with their plugins."""
        promises = {"gangs": ["gang"], "queues": ["proportion", "capacity"], "critical": ["conformance"]}
        for invariant, plugins in promises.items():
            if not self._config or any(f"name: {plugin}" in self._config for plugin in plugins):
                self.invariants.enabled.add(invariant)
            else:
                self.invariants.enabled.discard(invariant)
        self.invariants.enabled.discard("ancestors")
        if "name: capacity" in (self._config or ""):
            plugins = [plugin for tier in parse_config(self._config).tiers for plugin in tier]
            if any(plugin.name == "capacity" and plugin.switches["enableHierarchy"] for plugin in plugins):
                self.invariants.enabled.add("ancestors")

    # Time and Pumice

    @property
    def now(self):
        return self.simulation.now

    def advance(self, duration=0):
        """Run for `"5m"` or for a number of seconds. With none, do what is due at this instant."""
        logger = logging.getLogger("pumice")
        logger.addHandler(self._errors)
        try:
            self.simulation.advance(parse_duration(duration) if isinstance(duration, str) else duration)
        finally:
            logger.removeHandler(self._errors)
            if self.errors and not self.allow_errors:
                raise AssertionError(f"Pumice logged an error: {self.errors[0]}")

    def configure(self, text):
        self.scheduler.reconfigure(parse_config(text))
        self._config = text
        self._expect_what_is_configured()
        if self.simulation.pumice:
            self.simulation.pumice.poke()

    def stop(self):
        self.simulation.stop()

    def start(self):
        self.simulation.start()

    def restart(self):
        self.stop()
        self.start()

    def inject(self, faults=None):
        """Replace the faults. With none, the trouble ends."""
        self.simulation.link.inject(faults or Faults())

    def refuse(self, choose):
        """`choose(request)` gives an HTTP status, 0 to lose the reply, or None. `refuse(None)` ends it."""
        self.simulation.link.refuse = choose

    @property
    def writes(self):
        """All that Pumice has written, events too: each has `time`, `component`, `effect` and `status`."""
        return list(self.simulation.link.writes)

    @property
    def errors(self):
        return self._errors.messages

    # Any object

    def apply(self, manifest):
        """Create an object or merge into it, status included."""
        return Handle(self.simulation, self.server.apply(manifest))

    def patch(self, target, patch):
        """Merge into a handle's or a manifest's object, status included."""
        handle = self._handle(target)
        identity = {"name": handle.name, "namespace": handle.namespace or None}
        metadata = {**patch.get("metadata", {}), **identity}
        api = handle.kind.api
        return self.apply({**patch, "apiVersion": api.api_version, "kind": api.kind, "metadata": metadata})

    def delete(self, target, *, grace=None, propagation="Background"):
        handle = self._handle(target)
        self.server.delete(handle.kind, handle.key, grace=grace, propagation=propagation)

    def get(self, kind, name, namespace="default"):
        """`kind` is a class, or a name such as `"Queue"`. Gives None if there is no such object."""
        objects = self.server[_kind(kind)]
        stored = objects.get(key_of(namespace, name)) or objects.get(name)
        return stored and Handle(self.simulation, stored)

    def list(self, kind):
        return [Handle(self.simulation, stored) for _, stored in sorted(self.server[_kind(kind)].items())]

    def _handle(self, target):
        if isinstance(target, Handle):
            return target
        metadata = target["metadata"]
        return self.get(kind_of(target), metadata["name"], metadata.get("namespace", "default"))

    # Common objects; see `manifests` for the options

    def add_node(self, name, **options):
        return self.apply(manifests.node(name, **options))

    def add_nodes(self, count, *, prefix="node", **options):
        """Named node-0, node-1 and so on, counting on from earlier calls."""
        first = self._node_counts[prefix]
        self._node_counts[prefix] += count
        return [self.add_node(f"{prefix}-{index}", **options) for index in range(first, first + count)]

    def add_queue(self, name, **spec):
        return self.apply(manifests.queue(name, **spec))

    def add_priority_class(self, name, value, **fields):
        return self.apply(manifests.priority_class(name, value, **fields))

    def add_pod(self, name, **options):
        return self.apply(manifests.pod(name, **options))

    def submit(
        self,
        name,
        pods=1,
        *,
        tasks=None,
        namespace="default",
        min_available=None,
        queue=None,
        priority_class=None,
        job_spec=None,
        **options,
    ):
        """A Volcano Job: `pods` workers made from `options`, or `tasks` built by `manifests.task`."""
        assert not (tasks and options), f"{list(options)} belong in a task, or in job_spec"
        return self.apply(
            manifests.job(
                name,
                tasks or [manifests.task("worker", pods, **options)],
                namespace=namespace,
                min_available=min_available,
                queue=queue,
                priority_class=priority_class,
                **(job_spec or {}),
            )
        )

    def assert_no_writes(self, duration, after_restart=None):
        """For so long, and if `after_restart` is given, for that long again under a new process."""
        before = len(self.writes)
        self.advance(duration)
        if after_restart:
            self.restart()
            self.advance(after_restart)
        assert self.writes[before:] == []

    def add_gang(
        self,
        name,
        pods=1,
        *,
        namespace="default",
        min_member=None,
        queue="default",
        priority_class=None,
        group_spec=None,
        **options,
    ):
        """A PodGroup with bare pods name-0, name-1 and so on, all of them required unless `min_member` says.

        `pods` is a count, or a list with each pod's own options: `[{"cpu": 30}, {"cpu": 50, "role": "ps"}]`.
        """
        members = [{}] * pods if isinstance(pods, int) else pods
        priority = {"priorityClassName": priority_class} if priority_class else {}
        least = len(members) if min_member is None else min_member
        spec = {**priority, **(group_spec or {})}
        gang = self.apply(manifests.pod_group(name, least, namespace=namespace, queue=queue, **spec))
        for index, own in enumerate(members):
            self.add_pod(f"{name}-{index}", namespace=namespace, group=name, **{**priority, **options, **own})
        return gang


def _kind(kind):
    if not isinstance(kind, str):
        return kind
    named = [known for known in known_kinds() if kind in (known.api.kind, known.api.resource)]
    # A bare "Job" is Volcano's; the other one is "jobs.batch".
    return max(named, key=lambda known: "volcano" in known.api.api_version)
