"""The parts of a gang that its `subGroupPolicy` names. Totals are kept up by `State.move`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from pumice.api.volcano.scheduling import SubGroupPolicy, sub_group_of
from pumice.scheduler.state.tasks import COUNTED, Status, SubGroupKey, Task


@dataclass(slots=True, eq=False)
class SubGroup:
    key: SubGroupKey
    policy: SubGroupPolicy
    counted: int = 0
    pending: dict[Task, None] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "-".join(filter(None, (self.policy.name, *self.key.values)))

    @property
    def size(self) -> int:
        return max(self.policy.sub_group_size, 1)

    @property
    def lacking(self) -> int:
        """How many more of its pods must be placed together."""
        return max(self.size - self.counted, 0)

    @property
    def usable(self) -> bool:
        """Whether it would be whole if its pending pods were placed."""
        return len(self.pending) >= self.lacking


@dataclass(slots=True)
class SubGroups:
    policies: tuple[SubGroupPolicy, ...] = ()
    by_key: dict[SubGroupKey, SubGroup] = field(default_factory=dict)
    whole: Counter[int] = field(default_factory=Counter)
    """How many lack nothing, by the position of their policy."""

    def key_for(self, labels: Mapping[str, str]) -> SubGroupKey | None:
        found = sub_group_of(self.policies, labels)
        return SubGroupKey(*found) if found else None

    def count(self, task: Task, key: SubGroupKey, before: Status) -> None:
        if (sub_group := self.by_key.get(key)) is None:
            sub_group = self.by_key[key] = SubGroup(key, self.policies[key.policy])
        was_whole = not sub_group.lacking
        sub_group.counted += (task.status in COUNTED) - (before in COUNTED)
        self.whole[key.policy] += (not sub_group.lacking) - was_whole
        if task.status is Status.PENDING:
            sub_group.pending[task] = None
        else:
            sub_group.pending.pop(task, None)
        if not sub_group.counted and not sub_group.pending:
            del self.by_key[key]
