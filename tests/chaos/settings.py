"""What a seed chooses at the start: the faults, the configuration and the extender's temper."""

import json

import yaml

from pumice.controllers.descheduler.config import parse_descheduler_config
from pumice.simulator.faults import Faults
from pumice.simulator.links import Response

VERBS = ("jobEnqueueable", "predicate", "prioritize", "allocateFunc", "jobReady")
BAD_TAINT = "example.com/gpu-fault"

DESCHEDULER = f"""
apiVersion: descheduler/v1alpha2
kind: DeschedulerConfiguration
deschedulingInterval: 1m
profiles:
- name: default
  plugins:
    deschedule: {{enabled: [{{name: RemovePodsViolatingNodeTaints}}]}}
    balance: {{enabled: [{{name: Defragment}}]}}
  pluginConfig:
  - {{name: RemovePodsViolatingNodeTaints, args: {{includedTaints: [{BAD_TAINT}]}}}}
  - {{name: Defragment, args: {{minWait: 20s, timeout: 3m}}}}
  - name: MigrationController
    args: {{skipCheckExpectedReplicas: true, objectLimiters: {{workload: {{duration: 20s}}}}}}
"""


def descheduler():
    return parse_descheduler_config(DESCHEDULER)


def faults(rng):
    """Each run leaves some kinds out: without lag, the checks excuse nothing."""
    storm = rng.choice([1, 2, 3])
    rates = {
        "watch_lag": rng.choice([0.3, 2, 5]),
        "write_delay": rng.choice([0.1, 1]),
        "conflicts": 0.06 * storm,
        "server_errors": 0.03 * storm,
        "throttling": 0.02 * storm,
        "lost_replies": 0.04 * storm,
        "late_writes": 0.04 * storm,
        "orphaned_writes": 0.8,
        "crashes": rng.choice([0.008, 0.03]),
    }
    chosen = {name: rate for name, rate in rates.items() if rng.random() < 0.6}
    return Faults(rng.getrandbits(32), downtime=rng.choice([1, 15]), **chosen)


def scheduler(rng, tree, extender):
    evictions = rng.choice(["preempt, reclaim"] * 2 + ["gangpreempt, gangreclaim"] * 2 + ["preempt"])
    first = [{"name": "priority"}, {"name": "gang", "enablePreemptable": False, "enableReclaimable": False}]
    first += [{"name": name} for name in ("conformance", "pdb", "cdp")]
    if rng.random() < 0.5:
        first.append({"name": "sla", "arguments": {"sla-waiting-time": "40s"}})
    second = [{"name": "overcommit"}] * (rng.random() < 0.3)
    second += [
        {"name": "drf", "enablePreemptable": False},
        {"name": "predicates"},
        {"name": "capacity", "enableHierarchy": True} if tree else {"name": "proportion"},
        {"name": rng.choice(["nodeorder", "binpack"])},
        {"name": "deviceshare", "arguments": {"deviceshare.VGPUEnable": True}},
        {"name": "network-topology-aware"},
    ]
    if extender:
        arguments = {f"extender.{verb}Verb": verb for verb in VERBS}
        second.append({"name": "extender", "arguments": arguments | {"extender.urlPrefix": "http://x.test"}})
    tiers = [{"plugins": first}, {"plugins": second}]
    return yaml.dump({"actions": f"enqueue, allocate, {evictions}, backfill", "tiers": tiers})


class FickleExtender:
    """It fails, stalls and says no until it is calmed, and remembers each placement that it approved."""

    def __init__(self, rng, injected):
        self.calm = False
        self.approved = set()
        self._rng, self._injected = rng, injected

    def __call__(self, call):
        verb, roll = call.url.rpartition("/")[2], 1 if self.calm else self._rng.random()
        if roll < 0.03:
            self._injected["extender error or timeout"] += 1
            return Response(b"", status=500) if roll < 0.015 else Response(b"{}", delay=5)
        no = {"jobEnqueueable": {"status": -1}, "predicate": {"status": "no"}, "jobReady": {"status": False}}
        reply = {"prioritize": {"nodeScore": {}}, "jobReady": {"status": True}}.get(verb, {})
        if roll < (0.2 if verb == "jobReady" else 0.08) and verb in no:
            reply = no[verb]
        elif verb == "jobReady":
            tasks = json.loads(call.body)["job"]["Tasks"].values()
            self.approved |= {(task["UID"], task["NodeName"]) for task in tasks}
        return Response(json.dumps(reply).encode(), delay=0.1)
