"""What must come true once the trouble has stopped. Each function yields what is wrong."""

from collections import Counter

from pumice.api import keys
from pumice.api.effects import Bind
from pumice.controllers.job.ledger import read_ledger
from tests.chaos.world import NODES, QUEUES, rack
from tests.support import cards, devices

_STILL = 150
"""Longer than any back-off, timeout or ttl in a scenario."""


def goes_quiet(run):
    writes = run.cluster.simulation.link.writes
    for _ in range(24):
        before = len(writes)
        run.wait(_STILL, turns=3)
        # A move may wait in silence for its turn under the rate limit.
        if len(writes) == before and all(
            move.object.finished for move in run.cluster.list("PodMigrationJob")
        ):
            return
    yield f"Pumice is still at work after an hour, lastly: {writes[-1].component} {writes[-1].effect!r:.400}"


def nothing_is_half_done(run):
    cluster = run.cluster
    for job in cluster.list("Job"):
        if job.phase not in ("Pending", "Running", "Aborted", "Completed", "Terminated", "Failed"):
            yield f"{job.key} stays {job.phase}"
        elif job.phase not in ("Pending", "Running"):
            yield from (f"{p.key} outlives its {job.phase} Job" for p in job.pods if not p.object.finished)
        elif read_ledger(job.object).timers:
            yield f"a timer of {job.key} never fires"
        elif any("PodFailed" in policy.all_events for policy in job.object.spec.policies):
            yield from (f"no policy acts on the failure of {p.key}" for p in job.pods if p.phase == "Failed")
        if "networkTopology" in job.spec and len({rack(node) for node in job.nodes}) > 1:
            yield f"{job.key} spans racks"
    yield from run.actions.unheeded()
    yield from (f"Command {each.key} is never obeyed" for each in cluster.list("Command"))
    for room in cluster.list("Reservation"):
        if not room.object.finished:
            yield f"Reservation {room.key} keeps its room"
    sharing = [pod.manifest for pod in cluster.list("Pod") if cards.ASSIGNED in pod.annotations]
    for card in cards.overbooked([node.manifest for node in cluster.list("Node")], sharing):
        yield f"card {card} stays overbooked"
    for queue in QUEUES:
        pods = [
            pod for group in cluster.list("PodGroup") if group.spec["queue"] == queue for pod in group.pods
        ]
        asked = (pod.spec["containers"][0]["resources"]["requests"] for pod in pods if pod.running)
        used = sum(int(requests.get(keys.GPU, 0)) for requests in asked)
        if used > int(cluster.get("Queue", queue).spec["capability"][keys.GPU]):
            yield f"queue {queue} stays past its capability, with {used} GPUs"


def a_new_leader_finds_nothing_to_bind(run):
    """It would if the old one's books had leaked room, or it had missed a reason to try again."""
    writes = run.cluster.simulation.link.writes
    before, waiting = len(writes), {pod.uid: pod.waiting_on for pod in run.cluster.list("Pod")}
    run.cluster.restart()
    run.wait(5)
    if all(write.component != "job-controller" for write in writes[before:]):
        for write in writes[before:]:
            if isinstance(write.effect, Bind) and (why := waiting.get(write.effect.pod.uid)):
                yield f"{write.effect.pod.key} fitted, but waited for a restart: {why}"


def everything_gets_its_turn(run):
    cluster, world = run.cluster, run.world
    cluster.delete(world.web.handle)
    world.web, idle = None, 0
    while idle < 8 and (
        left := [pod for pod in cluster.list("Pod") if not pod.object.finished] or _open(run)
    ):
        running = [pod for pod in cluster.list("Pod") if pod.running]
        for pod in running:
            world.end(pod, 0)
        idle = 0 if running else idle + 1
        if idle == 3:
            for pod in _failed_pods_in_the_way(run):
                run.seen["failed pods deleted to let a gang start"] += 1
                cluster.delete(pod, grace=0)
        run.wait(5 if running else 30)
    if idle == 8:
        yield f"{left[0].key} never runs in an empty cluster: {left[0].waiting_on or left[0].status}"


def _failed_pods_in_the_way(run):
    """As in Volcano, a failed pod that no policy acts on stays, and is no part of its gang's minimum."""
    for job in _open(run):
        if not job.group or not any(pod.waiting_reason == "NotEnoughTasks" for pod in job.pods):
            continue
        usable = Counter(pod.annotations[keys.TASK_SPEC] for pod in job.pods if pod.phase != "Failed")
        least, by_task = job.group.spec["minMember"], Counter(job.group.spec.get("minTaskMember"))
        if usable.total() < least or (by_task.total() <= least and by_task - usable):
            yield from (pod for pod in job.pods if pod.phase == "Failed")


def _open(run):
    return [job for job in run.cluster.list("Job") if not job.object.finished and job.phase != "Aborted"]


def no_room_has_leaked(run):
    """Gangs that need every GPU, every card and every device start."""
    cluster = run.cluster
    run.wait(200, turns=2)
    cluster.add_queue("probe")
    members = [{"gpu": 8, "extra": cards.vgpu(2, memory=1000), **devices.uses(f"all-{n}")} for n in NODES]
    for name in NODES:
        cluster.apply(devices.claim(f"all-{name}", devices.exactly(2)))
    probe = cluster.add_gang("probe", members, queue="probe")
    run.wait(10)
    if probe.running < len(NODES):
        yield f"the empty cluster lacks room: {probe.waiting_on}"
