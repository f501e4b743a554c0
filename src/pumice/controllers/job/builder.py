"""Creates and deletes what a Job owns. It acts on the stored status, never on a draft."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from pumice.api import keys
from pumice.api.effects import Cause, Create, Delete, Failure, Ground, Step, Together
from pumice.api.evictions import evicted_by_pumice, note_evictions
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.storage import PersistentVolumeClaim
from pumice.api.meta import key_of
from pumice.api.volcano.batch import Job, Task
from pumice.api.volcano.scheduling import PodGroup
from pumice.controllers.children import BATCH
from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.census import Census
from pumice.controllers.job.dependencies import withheld
from pumice.controllers.job.draft import Draft, Why
from pumice.controllers.job.gang import attainable
from pumice.controllers.job.group import create_group, group_name, outdated, update_group
from pumice.controllers.job.pods import build_pod
from pumice.controllers.job.roster import TERMINATING
from pumice.controllers.job.volumes import create_claim
from pumice.runtime.store import Store


class Builder(Struct, frozen=True):
    store: Store
    job: Job
    group: PodGroup | None
    census: Census
    failure: Failure | None
    refused_tasks: set[str]

    def furnish(self, blueprint: Blueprint, draft: Draft) -> Why | None:
        """See to the plugins' objects and the claims, which come before any pod. Tells what is lacking."""
        job, plugins = self.job, blueprint.plugins
        markers = {f"plugin-{name}": name for name in plugins.names}
        replicas = tuple(task.replicas for task in blueprint.tasks) if markers else ()
        steps: list[Step] = []
        if not markers.keys() <= draft.resources.keys():
            steps += plugins.create(job)
            # An object that is there already may date from before a crash, and the Job from after an edit.
            steps += plugins.refresh(job) if self.failure or job.status.state.phase else ()
        elif replicas != draft.listed:
            # Someone may have deleted what is to be patched.
            steps += plugins.create(job) if self.failure else ()
            steps += plugins.refresh(job)
        draft.resources |= markers
        draft.listed = replicas
        lacking = None
        for volume in blueprint.volumes:
            name = volume.volume_claim_name
            if key_of(job.namespace, name) not in self.store[PersistentVolumeClaim]:
                if volume.volume_claim is None:
                    lacking = Why("PVCError", f"PersistentVolumeClaim {name} does not exist", warning=True)
                    continue
                steps.append(create_claim(job, volume))
            draft.resources[f"volume-pvc-{name}"] = name
        draft.before += steps
        return lacking

    def build(self, blueprint: Blueprint) -> list[Step]:
        job, group = self.job, self.group
        if group and outdated(group, job):
            return self.delete_group()
        spec = attainable(blueprint, self.census)
        if not group:
            # The old pods name the new group too, and would pass for its members.
            unreadable = (PodGroup, key_of(job.namespace, group_name(job))) in self.store.unreadable
            return [] if unreadable or job.phase == "Restarting" else [create_group(job, spec)]
        if patch := update_group(group, job, spec):
            return [patch]
        if not group.admitted or group.terminating:
            return []
        return self._strike_out_evictions() or self._create_pods(blueprint, group)

    def delete_pods(self, *, all_active: bool = False) -> list[Step]:
        def condemned() -> Iterator[Delete]:
            for task in self.census.tasks.values():
                if not (task.doomed or (all_active and task.active)):
                    continue
                doomed = (task.doomed & task.stored.doomed) - task.roster.phase(TERMINATING)
                if all_active:
                    grounds = {Ground.JOB_END: doomed | task.active}
                else:
                    grounds = {
                        Ground.JOB_POLICY: doomed & task.wanted,
                        Ground.JOB_SCALE_DOWN: doomed - task.wanted,
                    }
                for ground, indexes in grounds.items():
                    yield from (Delete(pod, cause=Cause(ground)) for pod in task.pods(indexes))

        deletes = list(islice(condemned(), BATCH))
        return [Together(deletes)] if deletes else []

    def delete_group(self) -> list[Step]:
        return [Delete(self.group)] if self.group and not self.group.terminating else []

    def unfurnish(self, blueprint: Blueprint, draft: Draft) -> None:
        """Claims stay: they hold the Job's data."""
        if markers := [key for key in draft.resources if key.startswith("plugin-")]:
            draft.before += blueprint.plugins.delete(self.job)
            draft.resources = {key: value for key, value in draft.resources.items() if key not in markers}

    def _strike_out_evictions(self) -> list[Step]:
        """The note must not outlive its pod, or it would excuse the replacement's failure too."""
        noted, tasks = evicted_by_pumice(self.job), self.census.tasks
        kept = {
            name: pods & (tasks[name].roster.present | tasks[name].vacated)
            for name, pods in noted.items()
            if name in tasks
        }
        return [] if kept == noted else [note_evictions(self.job, kept)]

    def _create_pods(self, blueprint: Blueprint, group: PodGroup) -> list[Step]:
        """A task whose pods are refused gets one try at a time, and does not hold up the other tasks."""
        refused = self.refused_tasks
        if not self.failure:
            refused.clear()
        elif isinstance(request := self.failure.request, Create) and request.kind is Pod:
            refused.add(request.body["metadata"]["labels"][keys.TASK_SPEC])

        def missing(tasks: list[Task]) -> Iterator[Create]:
            for task in tasks:
                for index in self.census[task.name].missing:
                    yield Create(Pod, build_pod(self.job, blueprint, task, index, group.name))

        due = [
            t
            for t in blueprint.tasks
            if self.census[t.name].missing and not withheld(t, blueprint, self.census)
        ]
        batch = list(islice(missing([task for task in due if task.name not in refused]), BATCH))
        retry = islice(missing([task for task in due if task.name in refused]), 1)
        return [Together(batch), *retry] if batch else [*retry]
