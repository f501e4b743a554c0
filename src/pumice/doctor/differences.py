"""What Pumice treats differently from Volcano, as far as a cluster can show it. See docs/compatibility.md.

What Pumice lacks outright is not listed here: it comes from the lists that the scheduler itself goes by.
"""

from typing import NamedTuple

from pumice.api import keys
from pumice.api.kubernetes.devices import ResourceClaim, ResourceSlice
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Api
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.doctor.findings import Severity

SETTINGS = {
    ("preempt", "reclaim", "gangpreempt", "gangreclaim"): (
        "evicting actions run last, take only the pods that are needed, and no tier overrules a protection."
    ),
    ("capacity",): "a queue reclaims only while it is within `deserved` in every resource that is judged.",
    ("proportion",): "shares are rounded up, and queues take turns at admission by weight.",
    (
        "deviceshare",
    ): "unhealthy cards are not used, and without a SchedulePolicy the first card that fits is.",
    ("extender",): "one that fails refuses, or abstains if it is ignorable, whatever the verb.",
    ("pdb",): "a budget selects pods as the Eviction API does, so an empty selector matches all.",
    ("resourcequota",): "a ResourceQuota with scopes is left to the API server.",
    ("shuffle",): "every protection holds, and a gang that is at its minimum leaves whole or stays.",
    ("tdm",): "a window across midnight stays open until its end on the next day.",
    ("rescheduling",): "it really evicts, where Volcano's finds no readings unless metricsPeriod is 10m.",
    ("sla",): "an overdue gang holds room across cycles, and lends it to short jobs.",
}
"""By the actions or plugins that it concerns."""

PASSIVE_KINDS = ("NodeShard", "ColocationConfiguration")
"""Kinds that start no work by themselves, so that nothing stops when they are not served."""


class Difference(NamedTuple):
    api: Api
    path: tuple[str, ...]
    severity: Severity
    effect: str
    fix: str = "None is needed, if that suits you."
    value: str = ""
    """The value that makes the difference. Empty for any but "none"."""


_WARNING, _NOTE = Severity.WARNING, Severity.NOTE
_NOTES, _TASKS = ("metadata", "annotations"), ("spec", "tasks")
_REQUESTS = ("spec", "devices", "requests", "exactly")
_OWN_AFFINITY = "Give the pods a nodeSelector or node affinity."
_WAITS = "a pod that needs it waits.", "Leave such pods to kube-scheduler."

FIELDS = (
    Difference(
        Queue.api, ("spec", "dequeueStrategy"), _NOTE, "the first waiting gang holds room.", value="fifo"
    ),
    Difference(Queue.api, ("spec", "guarantee", "resource"), _NOTE, "more than the cluster has is ignored."),
    Difference(
        Queue.api, (*_NOTES, keys.HIERARCHY), _NOTE, "a branch's share counts all that its queues hold."
    ),
    Difference(
        Job.api, (*_TASKS, "dependsOn"), _NOTE, "a dependency that can no longer be met fails the Job."
    ),
    Difference(
        Job.api, ("spec", "policies", "exitCode"), _NOTE, "any container's matches, not only the first."
    ),
    Difference(
        Job.api, (*_TASKS, "policies", "exitCode"), _NOTE, "any container's matches, not only the first."
    ),
    Difference(Job.api, ("spec", "policies", "timeout"), _NOTE, "timers are stored, and outlive a restart."),
    Difference(Job.api, (*_TASKS, "policies", "timeout"), _NOTE, "timers are stored, and outlive a restart."),
    Difference(
        PodGroup.api,
        ("spec", "networkTopology", "mode"),
        _NOTE,
        "without HyperNodes and their plugin the gang waits, and is not placed just anywhere.",
        value="hard",
    ),
    Difference(Pod.api, (*_NOTES, "volcano.sh/resource-group"), _WARNING, "it has no effect.", _OWN_AFFINITY),
    Difference(ResourceClaim.api, (*_REQUESTS, "adminAccess"), _WARNING, *_WAITS),
    Difference(ResourceClaim.api, (*_REQUESTS, "capacity"), _WARNING, *_WAITS),
    Difference(ResourceSlice.api, ("spec", "devices", "consumesCounters"), _WARNING, *_WAITS),
    Difference(ResourceSlice.api, ("spec", "devices", "taints"), _WARNING, *_WAITS),
)
"""Of pods, which are too many to decode whole, only annotations can be listed."""
