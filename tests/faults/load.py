"""The work that faults strike: copies of six stories, each on nodes of its own.

A story is a generator. It yields what it waits for, and is resumed once that holds.
"""

import os
import time
from collections import Counter

from pumice.api import keys
from tests.support import manifests
from tests.support.cards import vgpu, vgpu_node
from tests.support.moves import migration
from tests.support.plane import eventually

COPIES = int(os.environ.get("PUMICE_FAULT_LOAD", "1"))
CAP = 1 if COPIES == 1 else 2
PATIENCE = 150 + 20 * COPIES

CONFIG = """
actions: enqueue, allocate, preempt, backfill
tiers:
  - plugins:
      - name: priority
      - {name: gang, enablePreemptable: false}
      - name: conformance
      - name: cdp
  - plugins:
      - name: predicates
      - name: proportion
      - name: nodeorder
      - {name: deviceshare, arguments: {deviceshare.VGPUEnable: true}}
"""


class Load:
    def __init__(self, plane):
        self._plane = plane
        self._objects = {}
        plane.apply(manifests.priority_class("urgent", 100))
        # No pod selects it. It keeps the cluster's total from deciding which jobs are admitted.
        plane.create(manifests.node("spare", gpu=1000 * COPIES, cpu=1000 * COPIES))
        stories = (self._rivals, self._capped, self._cards, self._preemption, self._retries, self._migration)
        self._stories = {
            f"{story.__name__[1:]}{copy}": story(f"{story.__name__[1:]}{copy}")
            for copy in range(COPIES)
            for story in stories
        }
        self._waiting = {name: lambda: True for name in self._stories}

    def run(self, until=lambda: False):
        """Returns True when `until` holds, or False when every story has ended."""

        def step():
            time.sleep(0.1)
            if until():
                return True
            self._objects = {kind: self._list(kind) for kind in ("pods", "vcjob", "pmj")}
            for name, condition in list(self._waiting.items()):
                if condition():
                    self._waiting[name] = next(self._stories[name], None)
            self._waiting = {name: condition for name, condition in self._waiting.items() if condition}
            assert not self._waiting, f"still waiting: {sorted(self._waiting)}"
            return True

        try:
            eventually(step, PATIENCE)
        except AssertionError:
            for name, job in self._objects["vcjob"].items():
                print(name, job.get("status"), self.bound(name))
            print([job.get("status") for job in self._objects["pmj"].values()])
            raise
        return bool(self._waiting)

    def bound(self, prefix):
        """How many pods each Job of that prefix has on nodes right now."""
        pods = [pod for name, pod in self._list("pods").items() if name.startswith(prefix)]
        return Counter(
            pod["metadata"]["labels"][keys.JOB_NAME] for pod in pods if pod["spec"].get("nodeName")
        )

    def _rivals(self, pool):
        """Three gangs that never end, and room for one and a half."""
        self._add_nodes(pool, 3)
        names = [self._submit(pool, name, 4, gpu=4) for name in "abc"]
        yield lambda: any(self._runs(name, 4) for name in names)

    def _capped(self, pool):
        """Room for all three gangs, in a queue that allows one at a time."""
        self._add_nodes(pool, 3)
        self._plane.create(manifests.queue(pool, capability={keys.GPU: "8"}))
        names = [self._submit(pool, name, 2, job={"queue": pool}, gpu=3, runs_for="1s") for name in "abc"]
        yield lambda: all(self._phase(name) == "Completed" for name in names)

    def _cards(self, pool):
        """Two cards with room for two pods each, and ten pods."""
        self._plane.create(vgpu_node(pool, labels={"pool": pool}))
        name = self._submit(pool, "a", 10, minimum=1, extra=vgpu(memory=400, cores=40), runs_for="1s")
        yield lambda: self._status(name).get("succeeded") == 10

    def _preemption(self, pool):
        """A gang is evicted as often as its cap allows, and then no more."""
        self._add_nodes(pool, 1)
        low, urgent = self._submit(pool, "low", 2, gpu=4), {"priority_class": "urgent"}
        yield lambda: self._runs(low, 2)
        for name in "ab"[:CAP]:
            high = self._submit(pool, name, 1, job=urgent, gpu=8, runs_for="0s")
            yield lambda high=high: self._phase(high) == "Completed" and self._runs(low, 2)
        last = self._submit(pool, "c", 1, job=urgent, gpu=8)
        yield lambda: keys.MAX_COOLDOWN_TIMES in str(self._pod(last).get("status"))

    def _retries(self, pool):
        """A pod fails twice, and each time its Job restarts."""
        self._add_nodes(pool, 1)
        policies = {"policies": [{"event": "PodFailed", "action": "RestartJob"}], "maxRetry": 9}
        name = self._submit(pool, "a", 2, job=policies, gpu=4)
        yield lambda: self._runs(name, 2)
        for retries in (1, 2):
            crash = {"metadata": {"annotations": {keys.RUN_FOR: "0s", keys.EXIT_CODE: "1"}}}
            old = self._plane.patch("pod", f"{name}-worker-0", crash)["metadata"]["uid"]
            yield (
                lambda old=old, retries=retries: (
                    self._status(name).get("retryCount", 0) >= retries
                    and self._runs(name, 2)
                    and self._pod(name)["metadata"]["uid"] != old
                )
            )

    def _migration(self, pool):
        """A gang moves whole to another node."""
        self._add_nodes(pool, 1)
        policies = {"policies": [{"event": "PodEvicted", "action": "RestartJob"}]}
        name = self._submit(pool, "a", 2, job=policies, gpu=4)
        yield lambda: self._runs(name, 2)
        [target] = self._add_nodes(pool, 1)
        pod = {"namespace": self._plane.namespace, "name": f"{name}-worker-0"}
        self._plane.create(migration(pod["name"], name=pool, podRef=pod, ttl="30m"))
        yield (
            lambda: (
                self._objects["pmj"].get(pool, {}).get("status", {}).get("phase") == "Succeeded"
                and self._runs(name, 2)
                and {self._pod(name, index)["spec"]["nodeName"] for index in (0, 1)} == {target}
            )
        )

    def _add_nodes(self, pool, count):
        return self._plane.add_nodes(count, prefix=pool, labels={"pool": pool}, gpu=8)

    def _submit(self, pool, name, pods, *, minimum=None, job=None, **options):
        task = manifests.task("worker", pods, min_available=minimum, nodeSelector={"pool": pool}, **options)
        where = {"namespace": self._plane.namespace, "min_available": minimum or pods}
        made = manifests.job(f"{pool}-{name}", [task], **where, **(job or {}))
        made["metadata"]["annotations"] = {keys.MAX_COOLDOWN_TIMES: str(CAP), keys.MIGRATE: "gang"}
        return self._plane.create(made)["metadata"]["name"]

    def _list(self, kind):
        return {each["metadata"]["name"]: each for each in self._plane.list(kind)}

    def _status(self, job):
        return self._objects["vcjob"].get(job, {}).get("status", {})

    def _phase(self, job):
        return self._status(job).get("state", {}).get("phase")

    def _pod(self, job, index=0):
        return self._objects["pods"].get(f"{job}-worker-{index}", {})

    def _runs(self, job, count):
        pods = [self._pod(job, index) for index in range(count)]
        return (self._phase(job), self._status(job).get("running")) == ("Running", count) and all(
            pod and pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
            for pod in pods
        )
