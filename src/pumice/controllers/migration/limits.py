"""How many migrations may run at once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import msgspec

from pumice.api import keys
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, Struct, key_of
from pumice.api.volcano.batch import owning_job
from pumice.controllers.migration.members import members
from pumice.controllers.migration.settings import Gate, MigrationSettings
from pumice.controllers.migration.sizes import allowance, replicas, siblings, workload_of
from pumice.runtime.store import Store


class Unit(Struct, frozen=True):
    """What one job counts as. It is kept on the job, because its pods vanish on the way."""

    version: Literal[1]
    namespace: str
    workload: str
    pods: tuple[str, ...]
    nodes: tuple[str, ...]

    @staticmethod
    def of(pods: Sequence[Pod]) -> "Unit":
        nodes = sorted({pod.spec.node_name for pod in pods} - {""})
        names = sorted(pod.name for pod in pods)
        return Unit(1, pods[0].namespace, workload_of(pods[0]) or "", tuple(names), tuple(nodes))

    @property
    def keys(self) -> list[Key]:
        return [key_of(self.namespace, name) for name in self.pods]


def pod_of(job: PodMigrationJob, store: Store) -> Pod | None:
    return store[Pod].get(key_of(job.spec.pod_ref.namespace, job.spec.pod_ref.name))


def admitted(job: PodMigrationJob) -> bool:
    return job.annotations.get(keys.PASSED_ARBITRATION) == "true" or job.phase == "Running"


def unit_of(job: PodMigrationJob, store: Store) -> Unit:
    """A job that was not admitted here has no record, and is counted by what is left of its pods."""
    with suppress(ValueError):
        return msgspec.json.decode(job.annotations.get(keys.ADMITTED, ""), type=Unit)
    if pod := pod_of(job, store):
        moving = members(pod, store)
        return Unit.of([pod] if isinstance(moving, str) else moving)
    return Unit(1, job.spec.pod_ref.namespace, "", (job.spec.pod_ref.name,), ())


class Limits:
    """The migrations under way. A gang that moves whole is one, on each node that it leaves."""

    def __init__(self, settings: MigrationSettings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._total = 0
        self._nodes, self._namespaces = Counter[str](), Counter[str]()
        self._workloads: dict[str, list[Unit]] = defaultdict(list)
        self._jobs: dict[Key, str] = {}
        self._down: dict[str, tuple[int, int, set[Key]]] = {}
        """By workload: how many moving pods are present, how many have left, and the other unready ones."""
        for job in store[PodMigrationJob].values():
            if admitted(job) and not job.finished:
                self.count(job, unit_of(job, store))

    def count(self, job: PodMigrationJob, unit: Unit) -> None:
        if all(key in self._jobs for key in unit.keys):
            return
        self._jobs.update(dict.fromkeys(unit.keys, job.name))
        self._total += 1
        self._nodes.update(unit.nodes)
        self._namespaces[unit.namespace] += 1
        self._workloads[unit.workload].append(unit)
        self._down.pop(unit.workload, None)

    def migrating(self, pod: Pod) -> bool:
        """Whether some of the pod's workload is being moved."""
        return bool(self._workloads.get(workload_of(pod) or "no workload"))

    def rival(self, unit: Unit) -> str | None:
        """The job that already moves one of these pods."""
        return next((self._jobs[key] for key in unit.keys if key in self._jobs), None)

    def obstacle(self, pod: Pod, unit: Unit) -> str | None:
        """What a job must wait for. It names no figure that changes during the wait."""
        if other := self.rival(unit):
            return f'Waiting for PodMigrationJob "{other}", which moves the same pod'
        if keys.EVICT in pod.annotations:
            return None
        settings = self._settings
        counts: list[tuple[Gate, int, int, str]] = [
            ("MaxMigratingGlobally", settings.max_migrating_globally, self._total, "the cluster"),
            (
                "MaxMigratingPerNamespace",
                settings.max_migrating_per_namespace,
                self._namespaces[unit.namespace],
                f"namespace {unit.namespace}",
            ),
        ]
        for node in unit.nodes:
            counts += [
                ("MaxMigratingPerNode", settings.max_migrating_per_node, self._nodes[node], f"node {node}")
            ]
        if unit.workload:
            size, others = replicas(pod, self._store), self._workloads[unit.workload]
            most = allowance(settings.max_migrating_per_workload, size)
            counts += [("MaxMigratingPerWorkload", most, len(others), unit.workload)]
            # Pods that move together are all down for a while, so no such limit could ever let them go.
            if len(unit.pods) == 1:
                most = allowance(settings.max_unavailable_per_workload, size)
                counts += [
                    ("MaxUnavailablePerWorkload", most, self._unavailable(pod, unit.workload), unit.workload)
                ]
        for gate, most, count, where in counts:
            if 0 < most <= count and settings.checks(gate):
                return f"Waiting: {where} is at its limit of {most} (m{gate[1:]})"
        return None

    def _unavailable(self, pod: Pod, workload: str) -> int:
        """Besides this pod. The unready replacement of a pod that has left is not counted again."""
        if workload not in self._down:
            moving = {key for unit in self._workloads[workload] for key in unit.keys}
            # An elastic Job may have pods that never find room.
            elastic = owning_job(pod) is not None
            unready = {
                other.key
                for other in siblings(pod, self._store)
                if not other.finished
                and (other.terminating or not other.ready)
                and (other.spec.node_name or not elastic)
            }
            left = sum(key not in self._store[Pod] for key in moving)
            self._down[workload] = len(moving) - left, left, unready - moving
        present, left, unready = self._down[workload]
        return present + max(left, len(unready) - (pod.key in unready))
