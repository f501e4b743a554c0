"""One gang of high priority arrives on a settled cluster, and the step that places it is timed."""

import time
from collections.abc import Iterable
from itertools import chain

import msgspec

from benchmarks.driving import DEFAULT_QUEUE, load, settle
from benchmarks.workloads import Objects
from pumice.api import keys
from pumice.api.inputs import Seen
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.scheduling import PodGroup, PriorityClass
from pumice.core import Options, build_core
from pumice.scheduler.config import Config
from pumice.scheduler.state.state import State

_NAME = "urgent"
GANG = f"default/{_NAME}"
_HIGH = PriorityClass.api, {"metadata": {"name": "high"}, "value": 100}


def gpu_pod_spec(gpus: int) -> Json:
    resources = {"requests": {"cpu": "4", keys.GPU: str(gpus)}}
    container = {"name": "main", "image": "trainer", "resources": resources}
    return {"containers": [container], "schedulerName": keys.DEFAULT_SCHEDULER}


def time_arrival(
    config: Config, cluster: Objects, group: Json, gpus: int, pod_labels: Iterable[Json]
) -> tuple[float, State]:
    """CPU seconds, and the books afterwards. `group` is the PodGroup's spec."""
    core, scheduler = build_core(Options(config, components=("scheduler",)))
    assert scheduler
    load(core, chain([DEFAULT_QUEUE, _HIGH], cluster))
    settle(core)

    def show(kind: type[Pod | PodGroup], name: str, spec: Json, labels: Json) -> None:
        metadata: Json = {"name": name, "namespace": "default", "uid": name, "resourceVersion": "1"}
        metadata |= {"annotations": {keys.GROUP_NAME: _NAME}, "labels": labels}
        core.receive(Seen(kind, msgspec.convert({"metadata": metadata, "spec": spec}, kind)), 0)

    show(PodGroup, _NAME, group | {"priorityClassName": "high"}, {})
    for index, labels in enumerate(pod_labels):
        show(Pod, f"{_NAME}-{index}", gpu_pod_spec(gpus), labels)
    started = time.process_time()
    core.step(0)
    return time.process_time() - started, scheduler.state
