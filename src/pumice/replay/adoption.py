"""Gives Pumice the pods that name no scheduler. They are hand-written: the API server always names one."""

from collections.abc import Sequence

from pumice.api import keys
from pumice.api.meta import Json
from pumice.replay import workloads
from pumice.simulator.documents import merged


def adopt(documents: Sequence[Json], scheduler_name: str, notes: list[str]) -> list[Json]:
    named = {"spec": {"schedulerName": scheduler_name}}
    adopted, count = [], 0
    for document in documents:
        kind = document["apiVersion"], document["kind"]
        if kind == ("v1", "Pod") and _is_unclaimed(document):
            document, count = merged(document, named), count + 1
        elif kind in workloads.KINDS and _is_unclaimed(document.get("spec", {}).get("template", {})):
            document, count = merged(document, {"spec": {"template": named}}), count + 1
        adopted.append(document)
    if count:
        notes.append(
            f"Pods and workloads with no schedulerName, simulated as if it were {scheduler_name}: {count}. "
            "A cluster would give them to kube-scheduler."
        )
    return adopted


def _is_unclaimed(pod: Json) -> bool:
    """A bound pod outside any gang only stands for room that is taken."""
    spec, annotations = pod.get("spec", {}), pod.get("metadata", {}).get("annotations", {})
    return not spec.get("schedulerName") and (not spec.get("nodeName") or keys.GROUP_NAME in annotations)
