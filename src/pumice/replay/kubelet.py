"""The kubelet of a replay: the simulated one, with more ways to know how long a pod runs."""

import math

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import key_of
from pumice.api.run_times import expected_end, run_time
from pumice.api.volcano.batch import Job, owning_job
from pumice.replay.timeline import Timeline
from pumice.runtime.kubelet import Kubelet, annotated_duration
from pumice.runtime.store import Store
from pumice.simulator.server import ApiServer


class ReplayKubelet(Kubelet):
    def __init__(self, store: Store, server: ApiServer, timeline: Timeline) -> None:
        super().__init__(store)
        self._jobs = server[Job]
        self._timeline = timeline

    def run_time(self, pod: Pod) -> float:
        owner, timeline = owning_job(pod), self._timeline
        stored = self._jobs.get(key_of(pod.namespace, owner.name)) if owner else None
        job = stored.object if stored and isinstance(stored.object, Job) else None
        for holder in (pod, job):
            if holder and keys.RUN_FOR in holder.annotations:
                return annotated_duration(holder, keys.RUN_FOR, math.inf)
        recorded = timeline.pod_times.get(pod.key, timeline.job_times.get(job.key) if job else None)
        if recorded is not None:
            return recorded
        # As in a forecast, an estimate that is overrun already says nothing.
        if (expected_end(job, pod, timeline.start) or 0) < timeline.start:
            return math.inf
        return run_time(job, [pod]) or math.inf
