"""What users do and what befalls a cluster. Each function says whether it found something to act on."""

from pumice.api import keys
from tests.chaos import settings
from tests.chaos.world import NODES, QUEUES
from tests.support import manifests, moves


def _pick(run, kind, test=lambda _: True):
    """Races are found where Pumice is at work, so what it has just written about is preferred."""
    found = [each for each in run.cluster.list(kind) if test(each)]
    if run.rng.random() < 0.6:
        latest = " ".join(repr(write.effect) for write in run.cluster.simulation.link.writes[-4:])
        found = [each for each in found if f"'{each.name}" in latest] or found
    return run.rng.choice(found) if found else None


def command(job, action):
    return {
        "apiVersion": "bus.volcano.sh/v1alpha1",
        "kind": "Command",
        "metadata": {"generateName": f"{job.name}-"},
        "action": action,
        "target": job.object.as_owner(),
    }


def _make_room(run):
    """A long backlog costs time and shows nothing new."""
    jobs = [job for job in run.cluster.list("Job") if not job.object.finished]
    if len(jobs) > 5:
        run.cluster.delete(min(jobs, key=lambda job: (job.running > 0, job.object.created)))


def submit_job(run):
    _make_room(run)
    run.world.submit_job()


def submit_gang(run):
    if len(run.world.gangs) < 3:
        run.world.submit_gang()


def issue_command(run):
    if job := _pick(run, "Job", lambda job: not job.object.finished):
        actions = ["ResumeJob"] if "Abort" in job.phase else ["RestartJob", "AbortJob"] * 3 + ["TerminateJob"]
        run.cluster.apply(command(job, run.rng.choice(actions)))


def scale(run):
    if job := _pick(run, "Job", lambda job: not job.object.finished):
        first, *rest = job.spec["tasks"]
        replicas = first["minAvailable"] + (first["replicas"] == first["minAvailable"])
        run.cluster.patch(job, {"spec": {"tasks": [first | {"replicas": replicas}, *rest]}})


def reserve(run):
    spec = {"ttl": "2m", "allocateOnce": run.rng.random() < 0.5}
    owners = [{"labelSelector": {"matchLabels": {"owns": "room"}}}]
    name = run.world.name("room")
    run.cluster.apply(manifests.reservation(name, owners=owners, gpu=4, reservation_spec=spec))


def migrate(run):
    if pod := _pick(run, "Pod", lambda pod: pod.running and pod.object.controller):
        name, spec = run.world.name("move"), {"ttl": "2m"}
        if (roll := run.rng.random()) < 0.3:
            node = pod.node if roll < 0.2 else run.rng.choice(NODES)
            spec["reservationOptions"] = {"template": {"spec": {"template": {"spec": {"nodeName": node}}}}}
        run.cluster.apply(moves.migration(pod.name, name=name, **spec))


def finish(run):
    if pod := _pick(run, "Pod", lambda pod: pod.running and pod.labels.get("app") != "web"):
        for member in pod.group.pods if pod.group and run.rng.random() < 0.7 else [pod]:
            if member.running:
                run.world.end(member, 0)


def pod_fails(run):
    if pod := _pick(run, "Pod", lambda pod: pod.running):
        run.world.end(pod, run.rng.choice([1, 1, 1, 3]))
    return pod


def pod_deleted(run):
    if pod := _pick(run, "Pod", lambda pod: not pod.object.finished):
        run.cluster.delete(pod, grace=run.rng.choice([0, None]))
    return pod


def node_vanishes(run):
    if node := _pick(run, "Node"):
        run.cluster.delete(node)
        run.world.tend()
        run.later(run.rng.choice([0, 5, 40]), lambda: run.world.restore(node.name))
    return node


def node_shrinks(run):
    return _spoil_node(run, {"status": {"allocatable": {keys.GPU: "4"}}})


def node_cordoned(run):
    return _spoil_node(run, {"spec": {"unschedulable": True}})


def node_tainted(run):
    return _spoil_node(run, {"spec": {"taints": [{"key": settings.BAD_TAINT, "effect": "NoSchedule"}]}})


def _spoil_node(run, patch):
    if node := _pick(run, "Node"):
        run.cluster.patch(node, patch)
        run.later(run.rng.choice([10, 70]), lambda: run.world.restore(node.name))
    return node


def job_replaced(run):
    if job := _pick(run, "Job"):
        run.cluster.delete(job)
        run.world.submit_job(job.name)
    return job


def object_deleted(run):
    kind = run.rng.choice(["PodGroup", "Reservation", "PodMigrationJob"])
    if found := _pick(run, kind, lambda each: kind != "PodGroup" or each.object.controller):
        run.cluster.delete(found)
    return found


def queue_replaced(run):
    queue = run.cluster.get("Queue", run.rng.choice(QUEUES))
    manifest = manifests.queue(queue.name, **queue.spec)
    run.cluster.delete(queue)
    run.cluster.apply(manifest)
    return queue


def configuration_reloaded(run):
    run.cluster.configure(run.configuration())
    return True


WORK = {submit_job: 9, submit_gang: 3, issue_command: 2, scale: 2, reserve: 1, migrate: 5, finish: 4}
MISHAPS = {
    pod_fails: 4,
    pod_deleted: 3,
    node_vanishes: 0.7,
    node_shrinks: 0.5,
    node_cordoned: 0.5,
    node_tainted: 1,
    job_replaced: 1,
    object_deleted: 1.5,
    queue_replaced: 0.3,
    configuration_reloaded: 1,
}
