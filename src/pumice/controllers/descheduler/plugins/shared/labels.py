"""Finding the pods of a selector without trying it on every pod."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.selectors import Requirement, meets


class LabelIndex:
    def __init__(self, pods: Iterable[Pod]) -> None:
        self._pods: dict[tuple[str, ...], list[Pod]] = defaultdict(list)
        for pod in pods:
            namespace = pod.namespace
            self._pods[namespace,].append(pod)
            for key, value in pod.labels.items():
                self._pods[namespace, key].append(pod)
                self._pods[namespace, key, value].append(pod)

    def matching(self, namespace: str, wanted: Sequence[Requirement]) -> list[Pod]:
        supersets = [[self._pods[namespace,]]]
        for one in wanted:
            if one.operator == "In":
                supersets.append([self._pods[namespace, one.key, value] for value in sorted(set(one.values))])
            elif one.operator == "Exists":
                supersets.append([self._pods[namespace, one.key]])
        smallest = min(supersets, key=lambda lists: sum(map(len, lists)))
        pods = (pod for part in smallest for pod in part)
        return [pod for pod in pods if meets(pod.labels, wanted)]
