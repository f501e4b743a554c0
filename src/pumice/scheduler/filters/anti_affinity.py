"""A running pod's anti-affinity binds newcomers too."""

import numpy as np

from pumice.scheduler.reasons import Refusal, Stage
from pumice.scheduler.state.nodes import Nodes
from pumice.scheduler.state.tasks import OCCUPYING, Task


class ExistingAntiAffinity:
    """Errs on the side of refusing: a namespace selector is taken to match every namespace."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._repelling: dict[Task, None] = {}

    def track(self, task: Task, sign: int) -> None:
        if sign < 0:
            self._repelling.pop(task, None)
        elif task.status in OCCUPYING and task.shape.spec.affinity.pod_anti_affinity.required:
            self._repelling[task] = None

    def filter(self, task: Task) -> list[Refusal]:
        if not self._repelling:
            return []
        refused = np.zeros(len(self._nodes), np.bool_)
        for other in self._repelling:
            for term in other.shape.spec.affinity.pod_anti_affinity.required:
                namespaces = term.namespaces or (other.pod.namespace,)
                in_scope = term.namespace_selector is not None or task.pod.namespace in namespaces
                if in_scope and term.label_selector and term.label_selector.matches(task.pod.labels):
                    domains = self._nodes.label(term.topology_key).codes
                    refused |= (domains == domains[other.node]) & (domains > 0)
        return [
            Refusal("node(s) didn't satisfy existing pods anti-affinity rules", refused, Stage.POD_AFFINITY)
        ]
