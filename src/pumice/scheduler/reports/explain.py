"""Puts all that keeps a gang waiting into words, for the gang and for each of its pods."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cache

from pumice.api import keys
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reasons import Blocker, Reason, Stage
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.topology.shortfall import domain_shortfall, roomiest
from pumice.scheduler.waiting.eligibility import gang_obstacles, pod_obstacle
from pumice.scheduler.waiting.gate import at_the_gate

_ON_ANY_NODE = (Stage.PRE_FILTER, Stage.VOLUME_RESTRICTIONS, Stage.GROUP_LIMITS)


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: Reason
    message: str


@dataclass(frozen=True, slots=True)
class Explanation:
    gang: Verdict | None
    pods: dict[Task, Verdict]


def explain(gang: Gang, blocker: Blocker | None, placement: Placement) -> Explanation:
    """A pod's message opens with kube-scheduler's sentence whenever no node would take it."""
    with placement.plan.attempt():
        placement.release(gang)
        for task in (gated := at_the_gate(gang)):
            placement.plan.move(task, Status.PENDING)
        found = _Inquiry(gang, placement).explain(blocker)
    if not (gated and found.gang):
        return found
    message = _join((found.gang.message, f"The gate {keys.QUEUE_GATE} stays until the queue has room."))
    return Explanation(Verdict(found.gang.reason, message), found.pods)


class _Inquiry:
    """A cycle stops at a gang's first blocker. This looks for the others too."""

    def __init__(self, gang: Gang, placement: Placement) -> None:
        self._gang, self._placement = gang, placement
        self._grouping = placement.tiers.grouping
        self._pending = placement.pending(gang)
        self._blocked = sorted(gang.having(Status.BLOCKED), key=placement.tiers.task_key)
        # The API server has already said on a gated pod why it waits.
        self._told = self._pending + [task for task in self._blocked if not task.pod.spec.scheduling_gates]
        self._misfits = self._without_a_node(self._told)
        self._obstacles = list(gang_obstacles(gang))
        self._limits: dict[Hashable, Blocker | None] = {}

    def explain(self, blocker: Blocker | None) -> Explanation:
        gang, grouping, misfits = self._gang, self._grouping, self._misfits
        usable = [task for task in self._pending if not grouping.too_few_beside(task)]
        hopeful = [t for t in usable if t not in misfits or misfits[t].reason is Reason.UNSCHEDULABLE]
        ready = grouping.ready(gang)
        batch = grouping.batch(gang, hopeful)
        doomed = not ready and not batch and len(hopeful) < len(usable)
        batch = grouping.batch(gang, usable) if doomed else batch

        shared = self._shared_causes(blocker, batch, ready)
        shortfall, crowded_out = self._try_together(batch, usable)
        misfits = crowded_out | misfits
        hopeless = set(usable).difference(hopeful)
        suspects = (task for task in batch if task in (hopeless if doomed else misfits))
        culprit = next(suspects, None)

        short = any(cause.reason is Reason.TOO_FEW for cause in shared)
        member = self._unusable_member() if short else None
        verdicts = cache(_verdict)
        pods = {}
        for task in self._told:
            own = self._own_cause(task, ready)
            aside = task.status is Status.BLOCKED or grouping.too_few_beside(task)
            misfit, together = misfits.get(task), None if aside else shortfall
            if culprit and not misfit and not aside and (shortfall or not ready):
                lead = f'This pod fits, but pod "{culprit.pod.name}" does not:'
                misfit = Blocker(misfits[culprit].reason, f"{lead} {misfits[culprit].message}")
            elif culprit and doomed and misfit and misfit.reason is Reason.UNSCHEDULABLE:
                sibling = f'Pod "{culprit.pod.name}" fits nowhere: {misfits[culprit].message}'
                together = Blocker(
                    misfits[culprit].reason, _join((shortfall.message if shortfall else "", sibling))
                )
            if verdict := verdicts(misfit, together, own, *shared, None if aside else member) or verdicts(
                blocker
            ):
                pods[task] = verdict
        first = culprit or next(iter(pods), None)
        return Explanation(pods[first] if first else _verdict(None, *shared, member), pods)

    def _shared_causes(self, blocker: Blocker | None, batch: list[Task], ready: bool) -> list[Blocker]:
        gang, causes = self._gang, list(self._obstacles)
        # A Job has no pods before it is admitted, and that is not what it waits for.
        expects_pods = self._pending or self._blocked or (blocker and blocker.reason is Reason.TOO_FEW)
        if expects_pods and (too_few := self._grouping.too_few(gang)):
            causes.append(too_few)
        # Past its minimum, a gang's pods meet the queue's limits one by one, and each is told its own.
        if blocker and blocker.message and blocker.reason is not Reason.TOO_FEW:
            per_pod = ready and gang.admitted and any(self._limit(task) for task in self._pending)
            if not (per_pod and blocker.reason in (Reason.QUOTA, Reason.UNSCHEDULABLE)):
                causes.append(blocker)
        if blocker and not (ready and gang.admitted):
            limit = self._placement.tiers.limit_ahead(gang, self._placement.charge(batch))
            if limit and limit.reason is Reason.QUOTA:
                causes = [cause for cause in causes if cause.reason is not Reason.QUOTA] + [limit]
        if blocker and blocker.no_eviction:
            causes.append(Blocker(Reason.UNSCHEDULABLE, blocker.no_eviction))
        return list({cause.message: cause for cause in causes}.values())

    def _unusable_member(self) -> Blocker | None:
        if not self._blocked:
            return None
        first = self._blocked[0]
        if obstacle := pod_obstacle(first):
            return Blocker(Reason.TOO_FEW, f'Pod "{first.pod.name}" waits: {obstacle.message}')
        gates = ", ".join(gate.name for gate in first.pod.spec.scheduling_gates)
        return Blocker(Reason.TOO_FEW, f'Pod "{first.pod.name}" waits: it is gated by {gates}.')

    def _own_cause(self, task: Task, ready: bool) -> Blocker | None:
        if task.status is Status.BLOCKED:
            return pod_obstacle(task)
        if too_few := self._grouping.too_few_beside(task):
            return too_few
        return self._limit(task) if ready and self._gang.admitted else None

    def _limit(self, task: Task) -> Blocker | None:
        """What the queue says to a task beyond the gang's minimum."""
        if (key := self._grouping.short_sub_group(task) or self._placement.kind(task)) not in self._limits:
            request = self._placement.charge(self._grouping.batch(self._gang, [task, *self._pending]))
            limit = self._placement.tiers.limit_ahead(self._gang, request)
            # A gang that is ruled out has no share to speak of, but a capability would still hold.
            self._limits[key] = (
                limit if limit and (limit.reason is Reason.QUOTA or not self._obstacles) else None
            )
        return self._limits[key]

    def _try_together(
        self, batch: list[Task], usable: list[Task]
    ) -> tuple[Blocker | None, dict[Task, Blocker]]:
        """Place as much of the batch as fits, whatever the quotas, to show what is left over."""
        placement = self._placement
        if len(batch) < 2 or (placement.placer.domains.governs(batch[0]) and placement.fits(batch)):
            return None, {}
        too_small = domain_shortfall(placement.placer, batch)
        with placement.plan.attempt(), roomiest(placement.placer, batch):
            full = set()
            for task in placement.in_order(batch):
                kind = placement.kind(task)
                if kind not in full and (node := placement.placer.best_node(task)) is not None:
                    placement.plan.move(task, Status.PLACED, node)
                else:
                    full.add(kind)
            if not full:
                return None, {}
            left = sum(task.status is Status.PENDING for task in batch)
            crowded_out = self._without_a_node([task for task in usable if task.status is Status.PENDING])
        message = (
            f"{left}/{len(batch)} tasks in gang unschedulable: "
            f"{len(batch)} must start together, and there is room for {len(batch) - left or 'none'}."
        )
        return Blocker(Reason.UNSCHEDULABLE, _join((message, too_small))), crowded_out

    def _without_a_node(self, tasks: list[Task]) -> dict[Task, Blocker]:
        kinds = {task: self._placement.kind(task) for task in tasks}
        samples = {kind: task for task, kind in kinds.items()}
        known = {kind: self._no_node(task) for kind, task in samples.items()}
        return {task: found for task, kind in kinds.items() if (found := known[kind])}

    def _no_node(self, task: Task) -> Blocker | None:
        placer = self._placement.placer
        if not (sentence := placer.why_no_node(task)):
            return None
        refusals = placer.filter(task)
        if failures := [refusal.failure for refusal in refusals if refusal.failure]:
            return Blocker(Reason.ERROR, _join((sentence, *failures)))
        if not (final := [refusal for refusal in refusals if refusal.stage in _ON_ANY_NODE]):
            return Blocker(Reason.UNSCHEDULABLE, sentence)
        first = min(final, key=lambda refusal: refusal.stage)
        cause = first.reason
        unsaid = "" if cause in sentence else f"On any node: {cause}."
        return Blocker(first.verdict, _join((sentence, unsaid)))


def _verdict(misfit: Blocker | None, *others: Blocker | None) -> Verdict | None:
    """The nodes' answer is said first. The reason is that of the first cause that more nodes would leave."""
    causes = [cause for cause in (misfit, *others) if cause]
    if not (message := _join(cause.message for cause in causes)):
        return None
    reasons = (cause.reason for cause in (*others, misfit) if cause)
    return Verdict(next((r for r in reasons if r is not Reason.UNSCHEDULABLE), Reason.UNSCHEDULABLE), message)


def _join(sentences: Iterable[str]) -> str:
    parts = list(filter(None, sentences))
    # kube-scheduler ends one of its sentences without a full stop.
    return " ".join([part if part[-1] in ".:" else f"{part}." for part in parts[:-1]] + parts[-1:])
