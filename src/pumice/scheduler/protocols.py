"""What a plugin can do. A plugin's methods are its registration: it implements any of these."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Protocol, runtime_checkable

import msgspec

from pumice.api.effects import Patch
from pumice.api.quantity import Resources
from pumice.api.volcano.cards import Sharing
from pumice.runtime.errands import Errand
from pumice.scheduler.eviction.terms import Claim, Veto
from pumice.scheduler.reasons import Blocker, Refusal
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.nodes import Mask, Rows, Scores
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.sub_groups import SubGroup
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.topology.domains import Domains

if TYPE_CHECKING:
    from pumice.scheduler.eviction.round import Round
    from pumice.scheduler.placing.placement import Placement

SortKey = Any
"""Anything comparable. Lower goes first."""

Weight = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A plugin's or action's `arguments`. A field named `prefix*` gathers the keys with that prefix."""


class Plugin:
    """Built anew, from validated arguments, whenever the configuration is loaded."""

    arguments_type: ClassVar[type[Arguments]] = Arguments
    switches: Mapping[str, bool] = {}
    """Its `enable*` switches, set once it is built."""
    votes_last = False
    """Its vote is costly, so it is asked only if no other in its tier refuses."""
    votes_by_bid = False
    """Its vote reads only the books and the gang's `Bid`, so one answer stands for like gangs."""
    tracks_binding = True
    """If false, `track` is spared a task's step from placed to binding, which moves no room."""

    def __init__(self, arguments: Any, state: State) -> None:
        self.state = state


class Vote(Enum):
    PERMIT = auto()
    ABSTAIN = auto()


@runtime_checkable
class OrdersQueues(Protocol):
    def queue_key(self, queue: QueueState, admitting: bool) -> SortKey:
        """Must not fall when a queue is given more. `admitting` says whose turn it is to be admitted."""


@runtime_checkable
class OrdersGangs(Protocol):
    def gang_key(self, gang: Gang) -> SortKey: ...


@runtime_checkable
class OrdersTasks(Protocol):
    def task_key(self, task: Task) -> SortKey: ...


@runtime_checkable
class AdmitsGangs(Protocol):
    def vote_admission(self, gang: Gang) -> Vote | Blocker:
        """Asked about gangs that have `minResources`. A blocker is a vote against."""


@runtime_checkable
class SetsDeadlines(Protocol):
    def deadline(self, gang: Gang) -> float:
        """From when the gang is overdue, and may hold room as it frees. Infinity for never."""


@runtime_checkable
class HearsAdmissions(Protocol):
    def admitted(self, gang: Gang) -> None: ...


@runtime_checkable
class LimitsQueues(Protocol):
    def limit(self, queue: QueueState, request: Resources) -> Blocker | None:
        """Why the queue may not be given this much more."""


@runtime_checkable
class FindsOveruse(Protocol):
    def overuse(self, queue: QueueState) -> Blocker | None:
        """Why the queue may be given nothing more."""


@runtime_checkable
class GroupsTasks(Protocol):
    by_sub_group: bool
    """Whether `subGroupPolicy` counts."""

    def short_sub_group(self, task: Task) -> SubGroup | None:
        """The task's sub-group, if that is not whole yet."""

    def too_few_beside(self, task: Task) -> Blocker | None:
        """Why a pending task's sub-group could not start even if every pending pod fitted."""

    def too_few(self, gang: Gang) -> Blocker | None:
        """Why the gang could not start even if every pending pod fitted."""

    def ready(self, gang: Gang) -> bool:
        """Whether the tasks that have nodes are enough to start with."""

    def can_spare(self, task: Task) -> bool:
        """Whether its gang would be ready without it."""

    def batch(self, gang: Gang, candidates: Sequence[Task]) -> list[Task]:
        """The earliest candidates that must be placed together next, or none if no set of them will do."""


@runtime_checkable
class FiltersNodes(Protocol):
    def filter(self, task: Task) -> Sequence[Refusal]:
        """Asked for every placement, so keep what can be kept in a `PerShape`. Masks are never changed."""


@runtime_checkable
class EntanglesNodes(Protocol):
    def entangles(self, task: Task) -> bool:
        """Whether a pod that leaves one node may lift the filter's refusal of another."""


@runtime_checkable
class KnowsNetwork(Protocol):
    def network_domains(self) -> Domains:
        """No switch turns it off, since a hard `networkTopology` is a promise."""


@runtime_checkable
class ScoresNodes(Protocol):
    def score(self, task: Task, feasible: Mask) -> Scores | None:
        """A score for every row, of which only the feasible ones count; None for no preference.

        `feasible` is not the plugin's to change or keep.
        """


@runtime_checkable
class AnswersForRuns(Protocol):
    """A filter or scorer that can often be asked once for several pods. One that lacks this never is."""

    def steady(self, run: Sequence[Task]) -> bool:
        """Whether its answers for the first of these like pods hold for all, wherever they are placed."""


@runtime_checkable
class ScoresFill(Protocol):
    def score_fill(self, shape: Shape, rows: Rows) -> Scores:
        """Score these rows, each by its resource columns alone. Only rows that changed are asked again.

        Shapes that differ only in pod affinity or spread share the answer.
        """


@runtime_checkable
class SharesCards(Protocol):
    def sharing(self) -> Sharing | None:
        """The way of sharing GPU cards that it filters for. Pods that use another wait."""


@runtime_checkable
class RanksCards(Protocol):
    def rank_cards(self, task: Task, row: int) -> Scores:
        """A score for each column of `state.cards`. Of the node's cards that fit, the highest are taken.

        Asked before the task is on the node's books. The first such plugin overrules binpack and spread.
        """


@runtime_checkable
class ClearsBinds(Protocol):
    """Has to hear from outside before placed tasks are bound. Other gangs go on meanwhile."""

    clearance_order: ClassVar[int]
    """Lower goes first. What may still move a task must come before what ties it to its node."""

    def must_clear(self, gang: Gang, tasks: Sequence[Task]) -> bool: ...

    def clear(self, gang: Gang, tasks: Sequence[Task], placement: "Placement") -> Errand[Blocker | None]:
        """Move each task that is refused to PENDING, and say why. The rest is bound if the gang is ready."""


@runtime_checkable
class FindsStarving(Protocol):
    def starving(self, gang: Gang) -> bool:
        """Whether the gang may evict others for its next batch."""


@runtime_checkable
class VetoesEvictions(Protocol):
    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        """No tier can overrule it. Victims that the plan has taken already are off their nodes."""


@runtime_checkable
class JudgesVictims(Protocol):
    def judge_victim(self, victim: Task, claim: Claim) -> Vote | Veto:
        """A vote in the plugin's tier. A refusal ends the search among the victim's siblings."""


@runtime_checkable
class NamesVictims(Protocol):
    """Wants pods gone for no other gang's sake. The action `shuffle` asks it."""

    def next_round(self) -> float | None: ...

    def name_victims(self, round: "Round") -> None:
        """Must first put its next round off. The round refuses whatever is protected."""


@runtime_checkable
class KeepsTime(Protocol):
    """Its answers change with the time of day."""

    def tick(self, now: float) -> bool:
        """Called before each step. True if an answer has changed, which wakes every gang."""

    def changes(self) -> Sequence[float]:
        """When each answer changes next."""


@runtime_checkable
class SharesOut(Protocol):
    """Knows what each queue deserves."""

    def may_reclaim(self, claim: Claim) -> bool: ...

    def borrower_key(self, queue: QueueState, claim: Claim) -> SortKey | None:
        """None if the claim can take nothing from this queue. Lower keys give back first."""


@runtime_checkable
class ClearsEvictions(Protocol):
    def clear_victims(self, claim: Claim, victims: Sequence[Task]) -> Errand[dict[Task, Veto] | Blocker]:
        """Hear from outside which victims to plan without. A blocker ends the plan until its `retry_at`."""


@runtime_checkable
class NotesEvictions(Protocol):
    def note(self, victims: Sequence[Task], vetoing: bool) -> list[Patch] | Veto:
        """Guarded patches of annotations, stored before anything is evicted. It may be asked again.

        `vetoing` is false where the plugin is switched off for this rule: it must then refuse nothing.
        """
