"""A scripted extender for the simulator."""

import json

import yaml

from pumice.simulator.links import Response

YES, NO = {"status": True}, {"status": False}
NAME = "The extender at extender.test:8713"
FINE = {
    "onSessionOpen": Response(b""),
    "onSessionClose": Response(b""),
    "jobEnqueueable": {"status": 1},
    "jobEnqueued": {},
    "queueOverused": {},
    "predicate": {},
    "prioritize": {"nodeScore": {}},
    "allocateFunc": {},
    "deallocateFunc": {},
    "jobReady": YES,
}


def config(verbs, url="http://user:secret@extender.test:8713/", switches=None, **arguments):
    given = {"urlPrefix": url, **{f"{verb}Verb": verb for verb in verbs}, **arguments}
    extender = {"name": "extender", "arguments": {f"extender.{k}": v for k, v in given.items()}}
    later = [{"name": name} for name in ("predicates", "proportion", "nodeorder")]
    tiers = [[{"name": "priority"}, {"name": "gang"}], [extender | (switches or {}), *later]]
    return yaml.dump({"actions": "enqueue, allocate, backfill", "tiers": [{"plugins": t} for t in tiers]})


class Extender:
    """Each verb has a reply, a `Response`, or a function of the request that gives either."""

    def __init__(self, cluster, verbs, **options):
        self.verbs = verbs
        self.calls = []
        self._cluster = cluster
        cluster.simulation.link.extender = self._answer
        cluster.configure(config(verbs, **options))

    def requests(self, verb):
        return [request for _, called, request in self.calls if called == verb]

    def times(self, verb):
        return [time for time, called, _ in self.calls if called == verb]

    def _answer(self, call):
        verb, request = call.url.rpartition("/")[2], json.loads(call.body)
        self.calls.append((self._cluster.now, verb, request))
        reply = self.verbs[verb]
        reply = reply(request) if callable(reply) else reply
        return reply if isinstance(reply, Response) else after(0, reply)


def after(delay, reply):
    return Response(json.dumps(reply).encode(), delay=delay)


def chosen(request):
    """The placement that a jobReady request shows."""
    return {task["Name"]: task["NodeName"] for task in request["job"]["TaskStatusIndex"]["2"].values()}


def only_on(*nodes):
    return lambda request: {"status": "" if request["node"]["Name"] in nodes else "no licence"}


def placement(gang):
    return {pod.name: pod.node for pod in gang.pods}
