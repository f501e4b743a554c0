"""PodDisruptionBudgets."""

from typing import ClassVar

from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.api.meta import Api, Object, Struct


class BudgetSpec(Struct, frozen=True):
    selector: LabelSelector | None = None


class BudgetStatus(Struct, frozen=True):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class PodDisruptionBudget(Object, frozen=True):
    api: ClassVar[Api] = Api("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()

    def covers(self, pod: Pod) -> bool:
        """As in the Eviction API, an empty selector covers the namespace and an absent one nothing."""
        selector = self.spec.selector
        return selector is not None and pod.namespace == self.namespace and selector.matches(pod.labels)
