"""A Job's `volumes`: claims that are mounted in all of its pods, and that outlive restarts."""

import hashlib

from pumice.api.effects import Create
from pumice.api.kubernetes.storage import PersistentVolumeClaim
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job, JobVolume


def claim_name(job: Job, position: int) -> str:
    """It looks random, as Volcano's does, but a second try after a crash finds the same one."""
    return f"{job.name}-pvc-{hashlib.sha256(f'{job.uid}/{position}'.encode()).hexdigest()[:12]}"


def create_claim(job: Job, volume: JobVolume) -> Create:
    metadata = {
        "name": volume.volume_claim_name,
        "namespace": job.namespace,
        "ownerReferences": [job.as_owner()],
    }
    return Create(PersistentVolumeClaim, {"metadata": metadata, "spec": volume.volume_claim})


def with_volumes(spec: Json, volumes: tuple[JobVolume, ...]) -> Json:
    """A claim that is listed twice is mounted once, at its first path."""
    paths = {volume.volume_claim_name: volume.mount_path for volume in reversed(volumes)}
    if not paths:
        return spec
    named = [(f"job-volume-{n}", claim, path) for n, (claim, path) in enumerate(reversed(paths.items()))]
    sources = [{"name": name, "persistentVolumeClaim": {"claimName": claim}} for name, claim, _ in named]
    mounts = [{"name": name, "mountPath": path} for name, _, path in named]
    containers = [
        container | {"volumeMounts": [*(container.get("volumeMounts") or ()), *mounts]}
        for container in spec.get("containers") or ()
    ]
    return spec | {"volumes": [*(spec.get("volumes") or ()), *sources], "containers": containers}
