"""The books in the shapes that Volcano sends: TaskInfo, NodeInfo, JobInfo and QueueInfo."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import msgspec

from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.quantity import Resources, add, parse_resources
from pumice.api.times import format_time
from pumice.api.volcano.oversubscription import allocatable_of, oversubscription
from pumice.api.volcano.preemptable import says_preemptable
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.scheduler.plugins.priority import task_priority
from pumice.scheduler.state.gangs import Gang, QueueState, total_request
from pumice.scheduler.state.rooms import StandIn
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import NOWHERE, OCCUPYING, STARTED, Status, Task

EMBEDDED = (Pod, Node, PodGroup, Queue)

PENDING, ALLOCATED, BOUND, RUNNING = 1, 2, 16, 32
_CODES = {
    Status.BLOCKED: PENDING,
    Status.PENDING: PENDING,
    Status.PLACED: ALLOCATED,
    Status.PIPELINED: 4,
    Status.BINDING: 8,
    Status.BOUND: BOUND,
    Status.RUNNING: RUNNING,
    Status.RELEASING: 64,
    Status.SUCCEEDED: 128,
    Status.FAILED: 256,
}


class _NodeStatus(msgspec.Struct):
    capacity: dict[str, str | int | float] = {}


class _WholeNode(msgspec.Struct):
    status: _NodeStatus = msgspec.field(default_factory=_NodeStatus)


class Payloads:
    """A `tentative` task has a node that the extender has not been asked about, so it is shown as pending."""

    def __init__(self, state: State, tentative: Callable[[Task], bool]) -> None:
        self._state = state
        self._tentative = tentative
        self._documents = state.store.documents

    def task(self, task: Task, allocated_on: str | None = None) -> Json:
        pod, request = task.pod, resource(task.shape.request)
        code, node = self._code(task), pod.spec.node_name
        if allocated_on:
            code, node = ALLOCATED, allocated_on
        elif code != PENDING and task.node != NOWHERE:
            node = self._state.nodes.names[task.node]
        return {
            "UID": pod.uid,
            "Job": task.gang.key if task.gang and task.gang.name else "",
            "Name": pod.name,
            "Namespace": pod.namespace,
            "TaskRole": task.role,
            "Resreq": request,
            "InitResreq": request,
            "NodeName": node,
            "EvictionOccurred": False,
            "JobAllocatedHyperNode": "",
            "Status": code,
            "LastTransaction": None,
            "Priority": min(max(task_priority(task), -(2**31)), 2**31 - 1),
            "VolumeReady": False,
            "Preemptable": says_preemptable(pod) is not False,
            "BestEffort": task.shape.best_effort,
            "HasRestartableInitContainer": any(
                c.restart_policy == "Always" for c in pod.spec.init_containers
            ),
            "SchGated": bool(pod.spec.scheduling_gates),
            "RevocableZone": pod.annotations.get(keys.REVOCABLE_ZONE, ""),
            "NumaInfo": {"Policy": pod.annotations.get(keys.NUMA_POLICY, ""), "ResMap": {}},
            "Pod": self._documents[pod],
            "PodAnnotations": pod.annotations,
            "DRAResreq": None,
            "ResourceClaimKeys": None,
            "ResourceClaimDRAResreq": None,
            "CustomBindErrHandlerSucceeded": False,
        }

    def node(self, row: int, node: Node) -> Json:
        tasks = [task for task in self._state.nodes.tasks[row] if self._code(task) not in (None, PENDING)]
        document = self._documents[node]
        allocatable = allocatable_of(node)
        capacity = parse_resources(msgspec.json.decode(document, type=_WholeNode).status.capacity)
        add(capacity, extra := oversubscription(node))
        used = total_request(task for task in tasks if task.status in OCCUPYING)
        idle = {name: allocatable.get(name, 0) - used.get(name, 0) for name in allocatable | used}
        slots = allocatable.get("pods", 0)
        return {
            "Name": node.name,
            "Node": document,
            "State": {"Phase": 1, "Reason": ""},
            "Releasing": resource(total_request(t for t in tasks if t.status is Status.RELEASING)),
            "Pipelined": resource(total_request(t for t in tasks if t.status is Status.PIPELINED)),
            "Idle": resource(idle, slots),
            "Used": resource(used),
            "Allocatable": resource(allocatable, slots),
            "Capacity": resource(capacity, capacity.get("pods", 0)),
            "ResourceUsage": {
                "MetricsTime": "0001-01-01T00:00:00Z",
                "CPUUsageAvg": None,
                "MEMUsageAvg": None,
            },
            "Tasks": {task.pod.key: self.task(task) for task in tasks if not isinstance(task.pod, StandIn)},
            "NumaInfo": None,
            "NumaSchedulerInfo": None,
            "UnassignedNumaPods": None,
            "RevocableZone": node.labels.get(keys.REVOCABLE_ZONE, ""),
            "Others": {},
            "OversubscriptionNode": False,
            "OfflineJobEvicting": False,
            "OversubscriptionResource": resource(extra),
            "ImageStates": {},
            "Generation": 0,
            "BindGeneration": 0,
        }

    def job(self, gang: Gang, group: PodGroup) -> Json:
        infos = {task: self.task(task) for task in gang.having(*_CODES)}
        holding = (t for t, info in infos.items() if t.status in STARTED or info["Status"] == ALLOCATED)
        parts = msgspec.json.decode(self._documents[group], type=dict[str, msgspec.Raw])
        whole: Json = {name: parts.get(name, {}) for name in ("metadata", "spec", "status")}
        sub_jobs = _sub_jobs(gang, group, infos)
        return {
            "UID": gang.key,
            "PgUID": group.uid,
            "Name": group.name,
            "Namespace": group.namespace,
            "Queue": gang.queue.name,
            "Priority": gang.priority,
            "MinAvailable": gang.min_member,
            "WaitingTime": None,
            "JobFitErrors": "",
            "NodesFitErrors": {},
            "AllocatedHyperNode": "",
            "NetworkTopology": group.spec.network_topology,
            "SubJobs": sub_jobs,
            "TaskToSubJob": {uid: name for name, sub_job in sub_jobs.items() for uid in sub_job["Tasks"]},
            "MinSubJobs": {f"{gang.key}/{p.name}": p.min_sub_groups for p in group.spec.sub_group_policy},
            **_indexed(list(infos.values())),
            "TaskMinAvailable": group.spec.min_task_member,
            "TaskMinAvailableTotal": sum(group.spec.min_task_member.values()),
            "Allocated": resource(total_request(holding)),
            "TotalRequest": resource(total_request(infos)),
            "CreationTimestamp": format_time(group.created),
            "PodGroup": {**whole, "Version": "v1beta1"},
            "ScheduleStartTimestamp": None,
            "Preemptable": bool(says_preemptable(group)),
            "RevocableZone": group.annotations.get(keys.REVOCABLE_ZONE, ""),
            "Budget": {
                "MinAvailable": group.annotations.get(keys.JDB_MIN_AVAILABLE, ""),
                "MaxUnavailable": group.annotations.get(keys.JDB_MAX_UNAVAILABLE, ""),
            },
        }

    def queue(self, queue: QueueState, found: Queue) -> Json:
        return {
            "UID": queue.name,
            "Name": queue.name,
            "Weight": queue.weight,
            "Weights": found.annotations.get(keys.HIERARCHY_WEIGHTS, ""),
            "Hierarchy": found.annotations.get(keys.HIERARCHY, ""),
            "Queue": self._documents[found],
        }

    def _code(self, task: Task) -> int | None:
        return PENDING if self._tentative(task) else _CODES.get(task.status)


def resource(amounts: Resources, most_tasks: int = 0) -> Json:
    scalars = {name: n * _scale(name) for name, n in amounts.items() if name not in ("cpu", "memory")}
    return {
        "MilliCPU": amounts.get("cpu", 0),
        "Memory": amounts.get("memory", 0),
        "ScalarResources": scalars or None,
        "MaxTaskNum": min(most_tasks, 2**31 - 1),
    }


@lru_cache(256)
def _scale(name: str) -> int:
    """Scalars go in thousandths, which Pumice's own amounts are only for kinds of CPU."""
    return 1 if name == "pods" else 1000 // parse_resources({name: 1})[name]


def _indexed(infos: list[Json]) -> Json:
    by_status: dict[str, Json] = {}
    for info in infos:
        by_status.setdefault(str(info["Status"]), {})[info["UID"]] = info
    return {"Tasks": {info["UID"]: info for info in infos}, "TaskStatusIndex": by_status}


def _sub_jobs(gang: Gang, group: PodGroup, infos: Mapping[Task, Json]) -> Json:
    """Tasks that no policy takes make up one sub-job, which has the job's own name."""
    sub_jobs = {}
    for key in dict.fromkeys(task.sub_group for task in infos):
        members = [info for task, info in infos.items() if task.sub_group == key]
        policy = gang.sub_groups.policies[key.policy] if key else None
        gid = f"{gang.key}/{policy.name}" if policy else gang.key
        uid = "-".join((gid, *key.values)) if key else gid
        index = key.values[0] if key else ""
        sub_jobs[uid] = {
            "GID": gid,
            "UID": uid,
            "Job": gang.key,
            "MinAvailable": policy.sub_group_size if policy else gang.min_member,
            "Priority": max(info["Priority"] for info in members),
            "MatchIndex": int(index) if index.isdecimal() and len(index) < 10 else 0,
            **_indexed(members),
            "AllocatedHyperNode": "",
            "NominatedHyperNode": "",
            "NetworkTopology": policy.network_topology if policy else group.spec.network_topology,
        }
    return sub_jobs
