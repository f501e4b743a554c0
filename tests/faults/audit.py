"""What must hold whatever went wrong, from the API objects' history and the proxy's log alone."""

import json
from collections import Counter, defaultdict

import msgspec

from pumice.api import keys
from pumice.api.eviction_counts import Count, read_counts
from pumice.api.volcano.batch import Job
from tests.support.cards import ASSIGNED, overbooked


def audit(changes, requests):
    """The violations, as sentences. Room is checked at every bind, and the rest at the end."""
    objects, lives, found = defaultdict(dict), defaultdict(dict), []
    kinds = {}
    for change in changes:
        if not (new := change.object):
            objects[kinds.get(change.key)].pop(change.key, None)
            continue
        kind = kinds[change.key] = new["kind"]
        old = objects[kind].get(change.key)
        objects[kind][change.key] = lives[kind][new["metadata"]["uid"]] = new
        if kind == "Pod" and _node(new) and not (old and _node(old)):
            found += _overbooking(new, objects)
    found += _half_bound(objects)
    found += _miscounted(objects, lives)
    found += _repeated(lives, requests)
    return found


def _overbooking(pod, objects):
    holding = [each for each in objects["Pod"].values() if _node(each) and not _finished(each)]
    node = _named(objects["Node"], _node(pod))
    neighbours = [each for each in holding if _node(each) == _node(pod)]
    if sum(map(_gpus, neighbours)) > int(node["status"]["allocatable"].get(keys.GPU, 0)):
        yield f"node {_name(node)} is overbooked"
    if ASSIGNED in _notes(pod):
        yield from (f"card {card} is overbooked" for card in overbooked([node], neighbours))
    queue = _named(objects["Queue"], _notes(pod)[keys.QUEUE_NAME])
    if queue and (cap := queue["spec"].get("capability", {}).get(keys.GPU)):
        members = [each for each in holding if _notes(each)[keys.QUEUE_NAME] == _name(queue)]
        if sum(map(_gpus, members)) > int(cap):
            yield f"queue {_name(queue)} is overbooked"


def _half_bound(objects):
    bound = Counter(_notes(pod)[keys.GROUP_NAME] for pod in objects["Pod"].values() if _node(pod))
    for group in objects["PodGroup"].values():
        if 0 < bound[_name(group)] < group["spec"]["minMember"]:
            yield f"gang {_name(group)} is half bound"


def _miscounted(objects, lives):
    """Each pod that was replaced is in exactly one count: its Job's retries, or its own evictions."""
    for job in objects["Job"].values():
        name, status = _name(job), job.get("status", {})
        pods = [pod for pod in lives["Pod"].values() if _notes(pod)[keys.JOB_NAME] == name]
        retries = status.get("retryCount", 0)
        if retries != (failures := sum(_phase(pod) == "Failed" for pod in pods)):
            yield f"job {name} counts {retries} retries for {failures} failures"
        counts = read_counts(msgspec.convert(job, Job))
        for pod, made in Counter(map(_name, pods)).items():
            evictions = counts.get(pod, Count()).evictions
            if made - 1 != retries + evictions:
                yield f"pod {pod} was replaced {made - 1} times for {retries} retries, {evictions} evictions"
            if evictions > int(_notes(job)[keys.MAX_COOLDOWN_TIMES]):
                yield f"pod {pod} was evicted past its cap"
        phases = Counter(_phase(pod) for pod in objects["Pod"].values() if _notes(pod)[keys.JOB_NAME] == name)
        for phase in ("Running", "Succeeded"):
            if status.get(phase.lower(), 0) != phases[phase]:
                yield f"job {name} miscounts its {phase} pods"


def _repeated(lives, requests):
    evictions = Counter(
        (request.path, json.loads(request.body)["deleteOptions"]["preconditions"]["uid"])
        for request in requests
        if request.applied and request.path.endswith("/eviction")
    )
    yield from (f"{path} went through {times} times" for (path, _), times in evictions.items() if times > 1)
    rooms = Counter(_notes(room).get(keys.REPLACES) for room in lives["Reservation"].values())
    yield from (f"room was reserved {times} times for pod {uid}" for uid, times in rooms.items() if times > 1)


def _named(objects, name):
    return next((each for each in objects.values() if _name(each) == name), None)


def _name(obj):
    return obj["metadata"]["name"]


def _notes(obj):
    return obj["metadata"].get("annotations", {})


def _node(pod):
    return pod["spec"].get("nodeName")


def _phase(pod):
    return pod["status"].get("phase")


def _finished(pod):
    return _phase(pod) in ("Succeeded", "Failed")


def _gpus(pod):
    return int(pod["spec"]["containers"][0]["resources"]["requests"].get(keys.GPU, 0))
