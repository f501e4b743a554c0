"""Configurations and steps for tests of Reservations on the simulator."""

from tests.support.manifests import reservation

SHARED = {"allocateOnce": False}
OWNS = {"owns": "kept"}
CAPACITY = """
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: gang}]
- plugins: [{name: overcommit}, {name: predicates}, {name: capacity, enableHierarchy: true}]
"""
PROPORTION = CAPACITY.replace("capacity, enableHierarchy: true", "proportion")


def reserve(cluster, name="kept", own_labels=None, **options):
    manifest = reservation(name, **options)
    manifest["metadata"]["labels"] = own_labels or {}
    made = cluster.apply(manifest)
    cluster.advance("5s")
    return made


def said(kept):
    return next(c.get("message") for c in kept.status["conditions"] if c["type"] == "Scheduled")


def assert_silent(cluster):
    cluster.assert_no_writes("3m", after_restart="1m")
