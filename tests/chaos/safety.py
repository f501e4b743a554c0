"""Promises checked at every write, beyond the simulator's own, from books that Pumice has no part in."""

import math
from collections import Counter, defaultdict

from pumice.api import keys
from pumice.api.effects import Bind, Delete, Evict
from pumice.api.eviction_counts import count_key, read_counts
from pumice.api.koordinator.migration import PodMigrationJob, plan_of
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.devices import ResourceClaim
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.storage import SELECTED_NODE
from pumice.api.times import parse_duration
from pumice.api.volcano.batch import LIVE_PHASES, Job, owning_job
from pumice.api.volcano.bus import Command
from pumice.api.volcano.cooldown import eviction_limit
from pumice.controllers.job.ledger import read_ledger
from tests.support import cards, devices


class Check:
    """`changed(old, new)` hears of each version of `kinds`, and yields what is wrong."""

    kinds = ()

    def __init__(self, run):
        self.run, self.cluster, self.server = run, run.cluster, run.cluster.server
        self.link = run.cluster.simulation.link
        self._last = {}
        self.server.watchers.append(self._watch)

    def _watch(self, stored, deleted):
        if stored.kind in self.kinds:
            old = self._last.get(stored.object.uid)
            self._last[stored.object.uid] = stored.object
            self.run.wrongs += self.changed(old or stored.object, stored.object, deleted, not old)

    def recent(self, time):
        """Too recent for Pumice to have known."""
        return self.server.now - time < self.cluster.invariants.staleness

    def removal(self, old, new, deleted):
        """The request of Pumice's, if any, that takes this pod down just now."""
        landing = self.link.landing
        going = isinstance(new, Pod) and not old.terminating and (deleted or new.terminating)
        if going and landing and isinstance(landing.request, Delete | Evict):
            return landing if landing.request.target.uid == new.uid else None
        return None


class Placements(Check):
    kinds = (Pod, ResourceClaim)

    def __init__(self, run):
        super().__init__(run)
        self._orphaned = set()

    def changed(self, old, new, deleted, created):
        if isinstance(new, ResourceClaim):
            yield from self._devices()
        elif (landing := self.link.landing) and isinstance(landing.request, Bind):
            self.run.seen["binds"] += 1
            if landing.orphaned:
                self._orphaned.add(new.uid)
            yield from self._bound(new, new.spec.node_name)

    def _devices(self):
        taken = Counter(d for s in self.server[ResourceClaim].values() for d in devices.allocated(s.document))
        yield from (f"device {device} is given out twice" for device, count in taken.items() if count > 1)

    def _bound(self, pod, name):
        if self.run.extender and (pod.uid, name) not in self.run.extender.approved:
            yield f"{pod.key} is bound to {name} without the extender's jobReady"
        here = [s for s in self.server[Pod].values() if s.object.spec.node_name == name]
        here = [s for s in here if not s.object.finished and s.object.uid not in self._orphaned]
        if cards.ASSIGNED in pod.annotations and (node := self.server[Node].get(name)):
            self.run.seen["binds to shared cards"] += 1
            sharing = [s.document for s in here if cards.ASSIGNED in s.object.annotations]
            yield from (f"card {card} is overbooked" for card in cards.overbooked([node.document], sharing))
        if (
            "apart" in pod.labels
            and sum(s.object.labels == pod.labels and not s.object.terminating for s in here) > 1
        ):
            yield f"{pod.key} is bound against its anti-affinity"
        if claim := self.cluster.get("ResourceClaim", pod.name):
            self.run.seen["binds with devices"] += 1
            users = [user["uid"] for user in claim.status.get("reservedFor", ())]
            if pod.uid not in users or not devices.allocated(claim.manifest)[0].startswith(f"{name}/"):
                yield f"{pod.key} is bound to {name} without its device: {claim.status}"
        if claim := self.cluster.get("PersistentVolumeClaim", pod.name):
            self.run.seen["binds with volumes"] += 1
            if not claim.spec.get("volumeName") or claim.annotations[SELECTED_NODE] != name:
                yield f"{pod.key} is bound to {name} without its volume"


class Actions(Check):
    """Each action has a cause of its own, waits for its timeout, and takes down only the pods of its time."""

    kinds = (Job, Pod, Command)

    def __init__(self, run):
        super().__init__(run)
        self._causes = defaultdict(dict)
        """By Job and event, when each pod raised it."""
        self._obeyed = set()
        self._born, self._doomed, self._scaled = {}, defaultdict(int), defaultdict(lambda: -math.inf)
        self._lives = Counter()
        self._ran, self._succeeded, self._lost = {}, {}, []

    def unheeded(self):
        """The pods that were lost in a Job's present attempt, though its policy is to restart it for that."""
        for uid, pod in self._lost:
            job, stored = self._last[uid], self.server[Job].get(self._last[uid].key)
            if stored and stored.object.uid == uid and job.phase in LIVE_PHASES and _attempt(pod, job):
                for policy in job.spec.policies:
                    if (policy.event, policy.action, policy.delay) == ("PodEvicted", "RestartJob", 0):
                        yield f"no policy acts on the eviction of {pod.key}"

    def changed(self, old, new, deleted, created):
        if isinstance(new, Job):
            yield from () if deleted else self._job(old, new)
        elif isinstance(new, Pod) and (owner := owning_job(new)):
            yield from self._pod(owner.uid, old, new, deleted, created)

    def _pod(self, job, old, new, deleted, created):
        now = self.server.now
        if created:
            self._born[new.uid] = self.server.version, now
            self._lives[job, new.name] += 1
            version, time = self._succeeded.get((job, new.name), (0, 0))
            if (
                self._doomed[job, new.name] < version
                and self._scaled[job] < time
                and _attempt(new, self._last[job])
            ):
                yield f"{new.key} succeeded, and runs again"
        if new.status.phase in ("Running", "Succeeded"):
            self._ran.setdefault(new.uid, now)
        if deleted and new.status.phase == "Running" and self._scaled[job] < 0:
            self._lost.append((job, new))
        raised = {
            "PodPending": created,
            "PodFailed": new.status.phase == "Failed",
            "PodEvicted": deleted or new.terminating,
        }
        for event in filter(raised.get, raised):
            self._causes[job, event].setdefault(new.uid, now)
        if (landing := self.removal(old, new, deleted)) and landing.chain.component == "job-controller":
            version, time = self._born[new.uid]
            owner = self._last[job]
            live = owner.phase in LIVE_PHASES
            scaled = self._scaled[job] >= time - self.cluster.invariants.staleness
            if live and not scaled and _attempt(new, owner) and self._doomed[job, new.name] < version:
                yield f"{new.key} is deleted, though no action has fired since it was created"

    def _job(self, old, new):
        before, after = read_ledger(old), read_ledger(new)
        if old.spec != new.spec and not self.link.landing:
            self._scaled[new.uid] = self.server.now
        for task, ledger in after.tasks.items():
            for index in ledger.doomed:
                self._doomed[new.uid, f"{new.name}-{task}-{index}"] = self.server.version
            for index in ledger.succeeded:
                self._succeeded[new.uid, f"{new.name}-{task}-{index}"] = self.server.version, self.server.now
            counts = {index: count for count, indexes in ledger.restarts.items() for index in indexes}
            earlier = before.tasks[task].restarts if task in before.tasks else {}
            self.run.seen["restarts of pods and tasks"] += ledger.restarts != earlier
            for index, count in counts.items():
                if count > self._lives[new.uid, f"{new.name}-{task}-{index}"]:
                    yield f"{new.name}-{task}-{index} is charged {count} restarts, more than it had pods"
        if not old.status.retry_count <= new.status.retry_count <= new.spec.max_retry:
            yield f"the retries of {new.key} go from {old.status.retry_count} to {new.status.retry_count}"
        if after.command and after.command != before.command:
            self.run.seen["commands"] += 1
            if (new.uid, after.command) in self._obeyed:
                yield f"a Command for {new.key} is obeyed twice"
            # A Command names its Job, and only their timestamps tell it from one for a namesake.
            if self._last[after.command].created < new.created:
                yield f"{new.key} obeys a Command for an earlier Job"
            self._obeyed.add((new.uid, after.command))
        elif new.status.version > old.status.version and old.phase in LIVE_PHASES:
            yield from self._fired(new, new.status.state.reason)

    def _fired(self, job, event):
        if event not in ("PodPending", "PodFailed", "PodEvicted"):
            return
        policy = next(p for p in job.spec.policies if event in p.all_events or p.exit_code)
        self.run.seen["timed actions on Jobs" if policy.timeout else "actions on Jobs"] += 1
        version = str(job.status.version - 1)
        causes = self._causes[job.uid, event].items()
        times = [time for uid, time in causes if self._last[uid].annotations[keys.JOB_VERSION] == version]
        if not times:
            yield f"{policy.action} fires for {job.key}, but no pod of this attempt raised {event}"
        elif policy.timeout and self.server.now < min(times) + parse_duration(policy.timeout):
            yield f"{policy.action} fires for {job.key} before its timeout"
        elif policy.timeout and self._recovered(job):
            yield f"{policy.action} fires for {job.key} after its timeout, though every pod has recovered"

    def _recovered(self, job):
        pods = [pod.object for pod in self.cluster.get("Job", job.name).pods]
        well = [pod for pod in pods if pod.status.phase == "Running" and not pod.terminating]
        known = [
            pod for pod in well if self.server.now - self._ran[pod.uid] > self.cluster.invariants.staleness
        ]
        whole = len(known) == sum(task["replicas"] for task in job.spec.raw_tasks)
        return whole and not self.recent(self._scaled[job.uid])


def _attempt(pod, job):
    """Whether the pod was made for the Job's present attempt."""
    return pod.annotations[keys.JOB_VERSION] == str(job.status.version)


class Caps(Check):
    kinds = (Pod,)

    def __init__(self, run):
        super().__init__(run)
        self._evictions = Counter()
        self._bound_at = {}

    def changed(self, old, new, deleted, created):
        if new.spec.node_name:
            self._bound_at.setdefault(new.uid, self.server.now)
        if not (landing := self.removal(old, new, deleted)) or not new.spec.node_name or new.finished:
            return
        moved = landing.chain.component == "migration-controller"
        preempted = landing.chain.component == "volcano" and new.condition("DisruptionTarget")
        # The release of a half-bound gang does not count. It alone sends its event in the same chain.
        if not moved and not (preempted and not isinstance(landing.chain.steps[0], Delete)):
            return
        self.run.seen["evictions"] += not moved
        cooldown = parse_duration(new.annotations.get(keys.COOLDOWN_TIME, "0s"))
        if self.server.now < self._bound_at[new.uid] + cooldown:
            yield f"{new.key} is evicted within its cooldown"
        if owner := owning_job(new):
            holder = self.cluster.get("Job", owner.name)
            holder = holder if holder and holder.uid == owner.uid else None
        else:
            holder = self.cluster.get("PodGroup", new.annotations.get(keys.GROUP_NAME, ""))
        if holder and (limit := eviction_limit(new, holder.object)):
            self.run.seen["evictions under a cap"] += 1
            self._evictions[key := (holder.uid, count_key(new))] += 1
            count, stored = self._evictions[key], read_counts(holder.object).get(key[1])
            if count > limit:
                yield f"{new.key} is evicted {count} times, past its cap of {limit}"
            if not stored or stored.evictions < count:
                yield f"{new.key} is evicted {count} times, and its count is {stored}"


class Migrations(Check):
    kinds = (Pod, PodMigrationJob, Reservation)

    def __init__(self, run):
        super().__init__(run)
        self._members = defaultdict(set)
        self._held = {}
        """By Reservation, its node and until when it was Available."""

    def changed(self, old, new, deleted, created):
        if isinstance(new, Reservation):
            if new.phase == "Available" and not deleted:
                self._held[new.name] = new.status.node_name, math.inf
            elif old.phase == "Available":
                self._held[new.name] = old.status.node_name, self.server.now
            self.run.seen["plans of Defragment"] += created and keys.DEFRAGMENT_PLAN in new.annotations
        elif isinstance(new, PodMigrationJob):
            for member in plan.members if (plan := plan_of(new)) else ():
                self._members[member.uid].add(member.reservation)
            self.run.seen["stops on the same node"] += "same node" in new.status.message and not old.finished
        elif (
            landing := self.removal(old, new, deleted)
        ) and landing.chain.component == "migration-controller":
            if new.finished:
                return  # It has no replacement to find room for.
            self.run.seen["evictions by migration"] += 1
            held = (self._held[name] for name in self._members[new.uid] if name in self._held)
            nodes = {node for node, until in held if until == math.inf or self.recent(until)}
            if not nodes - {new.spec.node_name}:
                room = nodes or "no node"
                yield f"{new.key} is evicted from {new.spec.node_name} with room reserved on {room}"
