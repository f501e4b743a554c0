"""One migration lands, and one stops because its room is on the pod's own node."""

from pumice.api import keys
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job
from pumice.local.demo.stage import Stage

TITLE = "A pod moves only when it has somewhere to go"


async def play(stage: Stage) -> None:
    tuning = await stage.submit("tuning", pods=2, gpu=2)
    opt_in = {"metadata": {"annotations": {keys.MIGRATE: "member"}}}
    await stage.client.patch(Job.api, tuning.name, opt_in, stage.namespace)
    await stage.until("tuning runs", lambda: tuning.running == 2)
    first, second = tuning.pod(0), tuning.pod(1)
    await stage.say(f"{first.name} runs on {first.spec.node_name}. A PodMigrationJob asks to move it.")

    job = await _migrate(stage, "move", first, {})
    await stage.expect(
        "the pod lands in its Reservation",
        lambda: (
            job.phase == "Succeeded"
            and first.spec.node_name != tuning.pod(0).spec.node_name == job.status.node_name
            and tuning.retries == 0
        ),
    )
    await stage.say(
        f"Room is reserved on {job.status.node_name} first. Then the pod is evicted, and lands there."
    )

    container = {"name": "trainer", "resources": {"limits": {keys.GPU: 2}}}
    pinned = {
        "schedulerName": keys.DEFAULT_SCHEDULER,
        "nodeName": second.spec.node_name,
        "containers": [container],
    }
    owners = [{"labelSelector": {"matchLabels": {keys.JOB_NAME: tuning.name}}}]
    spec = {"template": {"spec": pinned}, "owners": owners}
    await stage.client.create(Reservation.api, {"metadata": {"name": "next-door"}, "spec": spec})
    await stage.say(
        f"{second.name} is sent to a Reservation on {second.spec.node_name}, where it is already."
    )
    stopped = await _migrate(stage, "stay", second, {"reservationRef": {"name": "next-door"}})
    await stage.expect(
        "the job stops, and the pod is untouched",
        lambda: (
            "on the same node as the Pod" in stopped.status.message
            and tuning.pod(1).uid == second.uid
            and not tuning.pod(1).terminating
        ),
    )
    await stage.say(f"The job stops, and the pod is untouched: {stopped.status.message}")

    await stage.client.delete(Reservation.api, "next-door")
    await stage.finish(tuning)
    await stage.until("tuning completes", lambda: tuning.phase == "Completed")


async def _migrate(stage: Stage, name: str, pod: Pod, options: Json) -> PodMigrationJob:
    metadata = {"name": name, "annotations": {keys.EVICT: "true"}}
    spec = {"podRef": {"namespace": pod.namespace, "name": pod.name}, "reservationOptions": options}
    await stage.client.create(PodMigrationJob.api, {"metadata": metadata, "spec": spec})
    await stage.until(
        f'the PodMigrationJob "{name}" ends',
        lambda: name in stage.migrations and stage.migrations[name].finished,
    )
    return stage.migrations[name]
