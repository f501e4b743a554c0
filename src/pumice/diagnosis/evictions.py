"""Eviction counts and their limits: the subject's own, and those that keep it waiting."""

from contextlib import suppress

from pumice.api import keys
from pumice.api.eviction_counts import Tally, tallies
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Object, Struct
from pumice.api.volcano.batch import Job, job_of, owning_job
from pumice.api.volcano.scheduling import PodGroup
from pumice.diagnosis.whatif import Trial
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import STARTED
from pumice.simulator.documents import typed


class Capped(Struct, frozen=True):
    """A running workload with pods that have used up their evictions."""

    kind: str
    namespace: str
    name: str
    evictions: tuple[Tally, ...]


async def own_evictions(client: Client, subject: Object) -> tuple[Tally, ...]:
    """Of the subject's Job, or else its PodGroup. Empty if they cannot be read."""
    namespace, holder = subject.namespace, subject
    with suppress(ApiError, ValueError):
        if owner := owning_job(subject):
            holder = typed(Job, await client.get(Job.api, owner.name, namespace))
        elif isinstance(subject, Pod):
            if not (name := subject.annotations.get(keys.GROUP_NAME)):
                return ()
            holder = typed(PodGroup, await client.get(PodGroup.api, name, namespace))
        pods = [subject] if isinstance(subject, Pod) else []
        if isinstance(holder, PodGroup) and keys.EVICTION_COUNTS in holder.annotations:
            listed = (await client.list(Pod, namespace)).objects
            pods = [
                p for p in listed if isinstance(p, Pod) and p.annotations.get(keys.GROUP_NAME) == holder.name
            ]
        return tuple(tallies(holder, pods))
    return ()


def capped(claimant: Gang, trial: Trial) -> tuple[Capped, ...]:
    """Those of other queues, and those of the claimant's own whose priority is not higher."""
    state, found = trial.scheduler.state, []
    for gang in state.gangs.values():
        outranks = gang.queue is claimant.queue and gang.priority > claimant.priority
        if gang is claimant or outranks or not gang.group or not gang.count(*STARTED):
            continue
        holder = job_of(gang.group, state.store[Job]) or gang.group
        if keys.EVICTION_COUNTS in holder.annotations:
            with suppress(ValueError):
                rows = tallies(holder, (task.pod for task in gang.having(*STARTED)), gang.group)
                if spent := tuple(row for row in rows if row.protected):
                    found.append(Capped(holder.api.kind, holder.namespace, holder.name, spent))
    return tuple(found)
