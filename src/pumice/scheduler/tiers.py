"""Volcano's rules for combining the answers of plugins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pumice.api.quantity import Resources
from pumice.api.volcano.cards import Sharing
from pumice.scheduler import protocols
from pumice.scheduler.dra.plugin import DynamicResources
from pumice.scheduler.eviction.terms import Claim, Rule
from pumice.scheduler.protocols import Arguments, Plugin, SortKey, Vote
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.rooms import UNCHARGED
from pumice.scheduler.state.state import KeepsQuotas, State, TracksTasks
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.topology.domains import Domains

_ON = """
    enableJobOrder enableTaskOrder enableQueueOrder enableJobReady enableJobPipelined enableJobEnqueued
    enableJobStarving enablePreemptable enableReclaimable enablePreemptive enablePredicate enableNodeOrder
    enableBestNode enableTargetJob enableReservedNodes enabledVictim enabledOverused enabledAllocatable
    enabledHyperNodeOrder enabledHyperNodeGradient enabledSubJobReady enabledSubJobPipelined
    enabledSubJobOrder
"""
SWITCHES = dict.fromkeys(_ON.split(), True) | {"enableHierarchy": False, "enabledClusterOrder": False}
VICTIM_SWITCHES = {
    Rule.PREEMPT: "enablePreemptable",
    Rule.RECLAIM: "enableReclaimable",
    Rule.SHUFFLE: "enabledVictim",
}


@dataclass(frozen=True, slots=True)
class PluginConfig:
    name: str
    type: type[Plugin]
    arguments: Arguments
    switches: Mapping[str, bool]


class Tiers:
    def __init__(self, tiers: Sequence[Sequence[PluginConfig]], state: State) -> None:
        built = [[(config, config.type(config.arguments, state)) for config in tier] for tier in tiers]
        for tier in built:
            for config, plugin in tier:
                plugin.switches = config.switches

        def by_tier(protocol: type, switch: str = "") -> list[list[Any]]:
            return [
                [p for config, p in tier if isinstance(p, protocol) and config.switches.get(switch, True)]
                for tier in built
            ]

        def every(protocol: type, switch: str = "") -> list[Any]:
            return [plugin for tier in by_tier(protocol, switch) for plugin in tier]

        self._queue_orders: list[protocols.OrdersQueues] = every(protocols.OrdersQueues, "enableQueueOrder")
        self._gang_orders: list[protocols.OrdersGangs] = every(protocols.OrdersGangs, "enableJobOrder")
        self._task_orders: list[protocols.OrdersTasks] = every(protocols.OrdersTasks, "enableTaskOrder")
        self._admitters: list[list[protocols.AdmitsGangs]] = by_tier(
            protocols.AdmitsGangs, "enableJobEnqueued"
        )
        for voters in self._admitters:
            voters.sort(key=lambda voter: getattr(voter, "votes_last", False))
        self.admits_by_bid = all(getattr(p, "votes_by_bid", False) for tier in self._admitters for p in tier)
        self.deadlines: list[protocols.SetsDeadlines] = every(protocols.SetsDeadlines, "enableJobPipelined")
        self.hearers: list[protocols.HearsAdmissions] = every(protocols.HearsAdmissions)
        self._limits: list[protocols.LimitsQueues] = every(protocols.LimitsQueues, "enabledAllocatable")
        self._overuses: list[protocols.FindsOveruse] = every(protocols.FindsOveruse, "enabledOverused")
        self._starvers: list[list[protocols.FindsStarving]] = by_tier(
            protocols.FindsStarving, "enableJobStarving"
        )
        self._entitlers: list[protocols.SharesOut] = every(protocols.SharesOut, "enablePreemptive")
        self._sharers: list[protocols.SharesOut] = every(protocols.SharesOut, "enableReclaimable")
        self.vetoes: dict[Rule, list[protocols.VetoesEvictions]] = {
            rule: every(protocols.VetoesEvictions, switch) for rule, switch in VICTIM_SWITCHES.items()
        }
        self.judges: dict[Rule, list[list[protocols.JudgesVictims]]] = {
            rule: by_tier(protocols.JudgesVictims, switch) for rule, switch in VICTIM_SWITCHES.items()
        }
        names = {id(plugin): config.name for tier in built for config, plugin in tier}
        self.shufflers: dict[str, protocols.NamesVictims] = {
            names[id(plugin)]: plugin for plugin in every(protocols.NamesVictims, "enabledVictim")
        }
        self.timekeepers: list[protocols.KeepsTime] = every(protocols.KeepsTime)
        self.eviction_clearers: list[protocols.ClearsEvictions] = every(protocols.ClearsEvictions)
        self.eviction_noters: list[protocols.NotesEvictions] = every(protocols.NotesEvictions)
        self.spares_critical = any(config.name == "conformance" for tier in tiers for config in tier)
        self.filters: list[protocols.FiltersNodes] = every(protocols.FiltersNodes, "enablePredicate")
        # A pod whose claims are not allocated cannot start, so no configuration leaves this out.
        self.filters.append(devices := DynamicResources(state))
        readers = (*self.filters, *every(protocols.ScoresFill, "enableNodeOrder"))
        self.pod_keys = sorted({key for plugin in readers for key in getattr(plugin, "pod_keys", ())})
        """The labels and annotations that tell pods' shapes apart."""
        self.entanglers: list[protocols.EntanglesNodes] = every(protocols.EntanglesNodes, "enablePredicate")
        self.scorers: list[protocols.ScoresNodes] = every(protocols.ScoresNodes, "enableNodeOrder")
        self._node_plugins: list[Any] = list(dict.fromkeys((*self.filters, *self.scorers)))
        self._all_answer_for_runs = all(isinstance(p, protocols.AnswersForRuns) for p in self._node_plugins)
        self.fill_scorers: list[protocols.ScoresFill] = every(protocols.ScoresFill, "enableNodeOrder")
        self.grouping: protocols.GroupsTasks = (*every(protocols.GroupsTasks, "enableJobReady"), _Singly())[0]
        self.grouping.by_sub_group = self.grouping in every(protocols.GroupsTasks, "enabledSubJobReady")
        self.clearers: list[protocols.ClearsBinds] = sorted(
            [*every(protocols.ClearsBinds), devices], key=lambda plugin: plugin.clearance_order
        )
        sharers = every(protocols.SharesCards, "enablePredicate")
        self.sharing: Sharing | None = sharers[0].sharing() if sharers else None
        state.cards.rankers = [plugin.rank_cards for plugin in every(protocols.RanksCards, "enableNodeOrder")]
        networks: list[protocols.KnowsNetwork] = every(protocols.KnowsNetwork)
        self.domains = networks[0].network_domains() if networks else Domains(state)
        state.quotas = next(iter(every(KeepsQuotas)), None)
        state.track_with(every(TracksTasks))

    # In an order, the first plugin that sees a difference decides, which is how tuples compare.

    def queue_key(self, queue: QueueState, admitting: bool = False) -> SortKey:
        created = queue.object.created if queue.object else 0
        return (*[plugin.queue_key(queue, admitting) for plugin in self._queue_orders], created, queue.name)

    def gang_key(self, gang: Gang) -> SortKey:
        return (*[plugin.gang_key(gang) for plugin in self._gang_orders], gang.created, gang.key)

    def task_key(self, task: Task) -> SortKey:
        name = task.pod.name
        suffix = name.rpartition("-")[2]
        index = int(suffix) if suffix.isdecimal() else 0
        return (*[plugin.task_key(task) for plugin in self._task_orders], index, task.pod.created, name)

    def refuse_admission(self, gang: Gang, despite_room: bool = False) -> Blocker | None:
        """In a tier, one vote against refuses. Otherwise a permit admits, and later tiers are not asked."""
        for tier in self._admitters:
            votes = []
            for plugin in tier:
                if isinstance(vote := plugin.vote_admission(gang), Blocker):
                    if despite_room and vote.reason is Reason.UNSCHEDULABLE:
                        continue
                    return vote
                votes.append(vote)
            if Vote.PERMIT in votes:
                break
        return None

    def limit_gang(self, gang: Gang, request: Resources) -> Blocker | None:
        """A fair share that has shrunk takes nothing from a running gang, and so neither a lost member."""
        blocker = self.limit(gang.queue, request) or self._kept_for_holder(gang, request)
        if blocker and blocker.reason is not Reason.QUOTA:
            owed = all(amount <= gang.owed.get(name, 0) for name, amount in request.items())
            return None if owed else blocker
        return blocker

    def _kept_for_holder(self, gang: Gang, request: Resources) -> Blocker | None:
        hold = gang.queue.hold
        if not hold or hold.gang is gang or gang.priority > hold.gang.priority or gang.owed:
            return None
        both = {name: amount + hold.quota.get(name, 0) for name, amount in request.items()}
        if both == request or not (blocker := self.limit(gang.queue, both)):
            return None
        return Blocker(
            blocker.reason, f'What queue "{gang.queue.name}" has left is held for {hold.gang.key}.'
        )

    def limit(self, queue: QueueState, request: Resources) -> Blocker | None:
        """Every plugin must agree that the queue may have this much more."""
        if queue.name == UNCHARGED:
            return None
        for limits in self._limits:
            if blocker := limits.limit(queue, request):
                return blocker
        for overuses in self._overuses:
            if blocker := overuses.overuse(queue):
                return blocker
        return None

    def limit_ahead(self, gang: Gang, request: Resources) -> Blocker | None:
        """What the queue would say to the gang, even if something else has refused it first."""
        if not gang.admitted and gang.min_resources:
            for plugin in (plugin for tier in self._admitters for plugin in tier):
                vote = plugin.vote_admission(gang) if isinstance(plugin, protocols.LimitsQueues) else None
                if isinstance(vote, Blocker) and vote.reason is Reason.QUOTA:
                    return vote
        limits = self._limits if len(request) > 1 else ()
        return next(filter(None, (plugin.limit(gang.queue, request) for plugin in limits)), None)

    def steady(self, run: Sequence[Task]) -> bool:
        """Whether every filter and scorer can answer once for these pods of one shape."""
        return self._all_answer_for_runs and all(plugin.steady(run) for plugin in self._node_plugins)

    def starving(self, gang: Gang) -> bool:
        """The first tier with an opinion decides, unanimously."""
        tier = next(filter(None, self._starvers), [])
        return bool(tier) and all(plugin.starving(gang) for plugin in tier)

    def may_reclaim(self, claim: Claim) -> bool:
        return all(plugin.may_reclaim(claim) for plugin in self._entitlers)

    def borrower_keys(self, queues: list[QueueState], claim: Claim) -> dict[QueueState, list[SortKey]]:
        return {queue: [plugin.borrower_key(queue, claim) for plugin in self._sharers] for queue in queues}

    def borrowers(self, queues: list[QueueState], claim: Claim) -> list[QueueState]:
        """Those that the claim may take from. Without a plugin that shares out, nobody has borrowed."""
        ranks = self.borrower_keys(queues, claim)
        return sorted((q for q, keys in ranks.items() if keys and None not in keys), key=ranks.__getitem__)


class _Singly:
    """Without the gang plugin, every pod stands alone."""

    by_sub_group = False

    def short_sub_group(self, task: Task) -> None:
        return None

    def too_few_beside(self, task: Task) -> None:
        return None

    def too_few(self, gang: Gang) -> None:
        return None

    def ready(self, gang: Gang) -> bool:
        return True

    def can_spare(self, task: Task) -> bool:
        return True

    def batch(self, gang: Gang, candidates: Sequence[Task]) -> list[Task]:
        return [candidates[0]] if candidates else []
