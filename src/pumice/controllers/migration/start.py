"""Starting a job: checking what it asks for, and storing which pods it moves."""

import msgspec

from pumice.api import keys
from pumice.api.effects import ConfirmGone, Effect, Patch
from pumice.api.koordinator.migration import Member, Plan, PodMigrationJob
from pumice.api.kubernetes.names import is_subdomain
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, key_of
from pumice.controllers.migration.members import members
from pumice.controllers.migration.progress import FORBIDDEN, INVALID, Progress
from pumice.controllers.migration.protections import count_evictions
from pumice.controllers.migration.reservations import keeps_name, template_of
from pumice.controllers.migration.settings import MigrationSettings
from pumice.runtime.store import Store

_MODES = ("ReservationFirst", "EvictDirectly")
_POLICIES = ("Eviction", "Delete", "SoftEviction")
_LARGEST_PLAN = 240_000
"""All of an object's annotations must fit in 256 KiB."""


def start(
    job: PodMigrationJob, store: Store, settings: MigrationSettings, progress: Progress
) -> list[Effect]:
    ref = job.spec.pod_ref
    if not (is_subdomain(ref.namespace) and is_subdomain(ref.name)):
        return progress.fail("InvalidPodRef", "Abort job caused by invalid PodRef")
    if not (pod := store[Pod].get(key := key_of(ref.namespace, ref.name))):
        return [ConfirmGone(Pod.named(ref.namespace, ref.name)), *missing_pod(key, progress)]
    if job.annotations.get(keys.PASSED_ARBITRATION) != "true":
        return []
    if pod.terminating:
        return missing_pod(key, progress)
    if isinstance(moved := members(pod, store), str):
        return progress.fail(FORBIDDEN, moved)
    try:
        plan = _plan(job, moved, settings)
    except ValueError as error:
        return progress.fail(INVALID, f"Abort job caused by invalid spec: {error}")
    if plan.members[0].reservation and (scheduler := pod.spec.scheduler_name) not in settings.scheduler_names:
        message = f'Pod "{key}" is placed by the scheduler "{scheduler}", which would not use the Reservation'
        return progress.fail("Unschedulable", message)
    if isinstance(refusal := count_evictions(moved, store), str):
        return progress.fail(FORBIDDEN, refusal)
    if len(text := msgspec.json.encode(plan).decode()) > _LARGEST_PLAN:
        return progress.fail(FORBIDDEN, f"A gang of {len(moved)} pods is too large for one job to move")
    body = {"metadata": {"annotations": {keys.MIGRATION: text}}, "spec": {"podRef": {"uid": pod.uid}}}
    return [Patch(job, body, guarded=True)]


def missing_pod(key: str, progress: Progress) -> list[Effect]:
    return progress.fail("MissingPod", f'Abort job caused by missing Pod "{key}"')


def policy_of(job: PodMigrationJob, pod: Pod, settings: MigrationSettings) -> str:
    """Raises ValueError."""
    label = pod.labels.get(keys.EVICT_POLICY) or job.labels.get(keys.EVICT_POLICY)
    return _one_of(_POLICIES, label or settings.eviction_policy, "the eviction policy")


def delete_options(job: PodMigrationJob, settings: MigrationSettings) -> Json:
    """Raises ValueError. The only precondition is the stored UID."""
    given = job.spec.delete_options
    options = (settings.default_delete_options or {}) if given is None else given
    if options.get("dryRun"):
        raise ValueError("deleteOptions.dryRun would never move the pod")
    kept = {key: options[key] for key in ("gracePeriodSeconds", "propagationPolicy") if key in options}
    return kept | ({"propagationPolicy": "Orphan"} if options.get("orphanDependents") else {})


def _plan(job: PodMigrationJob, moved: list[Pod], settings: MigrationSettings) -> Plan:
    mode = _one_of(_MODES, job.spec.mode or settings.default_job_mode, "mode")
    delete_options(job, settings)
    ref = job.spec.reservation_options.reservation_ref
    theirs, stem = ref.name if ref else "", template_of(job).metadata.name or job.uid
    for name in filter(None, (theirs, stem)):
        if not is_subdomain(name):
            raise ValueError(f"{name[:60]!r} is not the name of a Reservation")
    listed = []
    for position, pod in enumerate(moved):
        policy_of(job, pod, settings)
        # A finished pod holds no room, and needs none.
        if mode == "EvictDirectly" or pod.finished:
            name, generated = "", False
        elif position:
            name, generated = f"{stem}-{position}", True
        else:
            name, generated = theirs or stem, not theirs
        listed.append(Member(pod.name, pod.uid, pod.spec.node_name, name, generated, keeps_name(pod)))
    return Plan(1, job.uid, moved[0].namespace, tuple(listed))


def _one_of(choices: tuple[str, ...], word: str, what: str) -> str:
    if word not in choices:
        raise ValueError(f"{what} is {word[:40]!r}, and must be one of {', '.join(choices)}")
    return word
