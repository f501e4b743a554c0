"""Clusters in which `tdm` or `rescheduling` names victims. The simulator starts at midnight, UTC."""

from pumice.api import keys
from pumice.api.effects import Delete, Ground
from pumice.api.times import format_time
from tests.support.cluster import Cluster

ANY_ZONE = {keys.REVOCABLE_ZONE: "*"}


RESCHEDULING = """{name: rescheduling, arguments: {%s strategies: [{name: lowNodeUtilization, params: {
    thresholds: {cpu: 20, memory: 20, pods: 20}, targetThresholds: {cpu: 50, memory: 50, pods: 50}}}]}}"""


def config(plugin, gang="{name: gang}", actions="enqueue, shuffle, allocate, backfill"):
    return (
        f"actions: {actions}\ntiers:\n"
        f"  - plugins: [{plugin}]\n"
        f"  - plugins: [{{name: priority}}, {gang}, {{name: conformance}}, {{name: pdb}}, {{name: cdp}}]\n"
        "  - plugins: [{name: predicates}, {name: proportion}, {name: nodeorder}]\n"
    )


def tdm(window="0:00-1:00"):
    return f"{{name: tdm, arguments: {{tdm.revocable-zone.night: '{window}'}}}}"


def lent(text=None, cpu=8, **options):
    cluster = Cluster(text or config(tdm()), **options)
    cluster.add_node("lent", cpu=cpu, labels={keys.REVOCABLE_ZONE: "night"})
    return cluster


def crowded(arguments=""):
    """Jobs that are submitted before `spare_node` land on the node `hot`."""
    cluster = Cluster(config(f"{RESCHEDULING % arguments}, {{name: usage}}"))
    cluster.add_node("hot", cpu=10)
    return cluster


def spare_node(cluster, **options):
    cluster.advance("1m")
    cluster.add_node("cold", **{"cpu": 10} | options)


def measure(cluster, **percents):
    for name, percent in percents.items():
        cluster.apply(
            {
                "apiVersion": "metrics.k8s.io/v1beta1",
                "kind": "NodeMetrics",
                "metadata": {"name": name},
                "timestamp": format_time(cluster.now),
                "usage": {"cpu": f"{percent * 100}m", "memory": "1Gi"},
            }
        )
    cluster.advance("45s")


def effects(cluster):
    return [write.effect for write in cluster.writes]


def shuffled(cluster):
    deletions = (each for each in effects(cluster) if isinstance(each, Delete) and each.cause)
    return [each.target.name for each in deletions if each.cause.rule is Ground.SHUFFLE]


def told(job):
    return [event.message for event in job.group.events if event.reason == "NotEvicted"]


def on_eviction(action):
    return {"policies": [{"event": "PodEvicted", "action": action}]}
