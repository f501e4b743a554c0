"""A Job in a scene: its manifest, and what the API server last said about it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup
from pumice.controllers.job.ledger import Timer, read_ledger


@dataclass(slots=True)
class Gang:
    name: str
    size: int
    gpu: int
    """Of each pod."""
    phase: str = "Pending"
    retries: int = 0
    timers: Sequence[Timer] = ()
    pods: Sequence[Pod] = ()
    why: str = ""
    """Why it waits, in the scheduler's words."""

    @property
    def running(self) -> int:
        return sum(pod.status.phase == "Running" for pod in self.pods)

    @property
    def nodes(self) -> list[str]:
        """The node of each pod that holds room."""
        return sorted(pod.spec.node_name for pod in self.pods if pod.spec.node_name and not pod.finished)

    def pod(self, index: int) -> Pod:
        return next(pod for pod in self.pods if pod.labels[keys.TASK_INDEX] == str(index))

    def manifest(self, namespace: str, spec: Json, annotations: dict[str, str]) -> Json:
        container = {"name": "trainer", "image": "trainer", "resources": {"limits": {keys.GPU: self.gpu}}}
        pod_spec = {"restartPolicy": "Never", "containers": [container]}
        template = {"metadata": {"annotations": annotations}, "spec": pod_spec}
        tasks = [{"name": "worker", "replicas": self.size, "template": template}]
        return {
            "metadata": {"name": self.name, "namespace": namespace},
            "spec": {"minAvailable": self.size, "tasks": tasks, **spec},
        }

    def update(self, jobs: Sequence[Job], groups: Sequence[PodGroup], pods: Sequence[Pod]) -> None:
        job = next((job for job in jobs if job.name == self.name), None)
        self.phase = job.phase if job else "Deleted"
        self.retries, self.timers = (job.status.retry_count, read_ledger(job).timers) if job else (0, ())
        self.pods = [pod for pod in pods if pod.labels.get(keys.JOB_NAME) == self.name]
        group = next((each for each in groups if each.controller and each.controller.name == self.name), None)
        refusal = group.condition("Unschedulable") if group and self.phase == "Pending" else None
        self.why = refusal.message if refusal and refusal.status == "True" else ""
