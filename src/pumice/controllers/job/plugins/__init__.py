"""Job plugins: what a Job's pods need to find and reach each other."""

from collections.abc import Sequence

from pumice.api.effects import Create, Delete, Patch
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job, JobSpec, Task
from pumice.controllers.job.plugins.env import Env
from pumice.controllers.job.plugins.hcclrank import HcclRank
from pumice.controllers.job.plugins.hosts import Hosts
from pumice.controllers.job.plugins.mpi import Mpi
from pumice.controllers.job.plugins.plugin import Owned, Plugin
from pumice.controllers.job.plugins.pod_draft import PodDraft
from pumice.controllers.job.plugins.pytorch import PyTorch
from pumice.controllers.job.plugins.ray import Ray
from pumice.controllers.job.plugins.ssh import Ssh
from pumice.controllers.job.plugins.svc import Svc
from pumice.controllers.job.plugins.tensorflow import TensorFlow

Listed = dict[str, tuple[str, ...] | None]

JOB_PLUGINS: dict[str, type[Plugin]] = {
    "env": Env,
    "svc": Svc,
    "ssh": Ssh,
    "pytorch": PyTorch,
    "mpi": Mpi,
    "tensorflow": TensorFlow,
    "ray": Ray,
    "hcclrank": HcclRank,
}
"""In the order in which they apply: hcclrank reads the RANK that pytorch sets."""

_IMPLIED = {"pytorch": ("svc",), "mpi": ("svc", "ssh"), "tensorflow": ("svc",), "ray": ("svc",)}


def with_implied(plugins: Listed) -> Listed:
    return plugins | {
        needed: () for name in plugins for needed in _IMPLIED.get(name, ()) if needed not in plugins
    }


class Plugins:
    """Built once for each edit of the spec. Raises ValueError for an unknown plugin or a bad argument."""

    def __init__(self, job_name: str, spec: JobSpec, tasks: Sequence[Task]) -> None:
        for name in spec.plugins:
            if name not in JOB_PLUGINS:
                raise ValueError(f"unable to find job plugin: {name}; there are {', '.join(JOB_PLUGINS)}")
        self.names = tuple(name for name in JOB_PLUGINS if name in spec.plugins)
        hosts = Hosts(job_name, tasks)
        self._plugins: list[Plugin] = []
        for name in self.names:
            try:
                self._plugins.append(JOB_PLUGINS[name](spec.plugins[name] or (), hosts))
            except ValueError as error:
                raise ValueError(f"plugin {name}: {error}") from None

    def create(self, job: Job) -> list[Create]:
        """Safe to repeat: an object that this Job already owns is left as it is."""
        metadata = {"namespace": job.namespace, "ownerReferences": [job.as_owner()]}
        return [
            Create(each.kind, {"metadata": {"name": each.name, **metadata}, **each.content}, each.ssh_keys)
            for each in self._owned(job)
        ]

    def refresh(self, job: Job) -> list[Patch]:
        return [
            Patch(each.kind.named(job.namespace, each.name), each.scaled, owner=job.uid)
            for each in self._owned(job)
            if each.scaled
        ]

    def delete(self, job: Job) -> list[Delete]:
        return [Delete(each.kind.named(job.namespace, each.name), owner=job.uid) for each in self._owned(job)]

    def prepare(self, pod: Json, task: Task, index: int) -> Json:
        if not self._plugins:
            return pod
        draft = PodDraft(pod, task.name, index)
        for plugin in self._plugins:
            plugin.prepare(draft)
        return pod | {"metadata": draft.metadata, "spec": draft.spec}

    def _owned(self, job: Job) -> list[Owned]:
        return [each for plugin in self._plugins for each in plugin.owned(job)]
