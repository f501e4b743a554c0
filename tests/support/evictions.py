"""A cluster that evicts, and what the log of writes says about evictions."""

from pumice.api.effects import Delete
from pumice.api.kubernetes.pod import Pod
from tests.support.cluster import Cluster

ACTIONS = ("preempt", "reclaim", "gangpreempt", "gangreclaim")
EXEMPT = {"volcano.sh/preemptable": "false"}
HOST = "kubernetes.io/hostname"


def config(actions="preempt, reclaim", shares="name: proportion"):
    return f"""
actions: enqueue, allocate, {actions}, backfill
tiers:
  - plugins:
      - name: priority
      - {{name: gang, enablePreemptable: false}}
      - name: conformance
      - name: pdb
  - plugins:
      - {{name: drf, enablePreemptable: false}}
      - name: predicates
      - {{{shares}}}
      - name: nodeorder
"""


def evicted(cluster):
    """The pods that the scheduler has deleted, in order."""
    deletions = (w for w in cluster.writes if isinstance(w.effect, Delete) and w.status in (0, 200))
    pods = (w.effect.target for w in deletions if w.component == "volcano")
    return list({pod.uid: pod for pod in pods if isinstance(pod, Pod)}.values())


class Scene(Cluster):
    """`low` gangs are those that the action may evict for `high` ones."""

    def __init__(self, action, text=None):
        super().__init__(text or config(action))
        self.action = action
        self.add_priority_class("high", 100)
        self.add_queue("a")
        self.add_queue("b", weight=1000)
        self.rank = {"queue": "b"} if "reclaim" in action else {"queue": "a", "priority_class": "high"}

    def low(self, name, pods=1, **options):
        gang = self.add_gang(name, pods, **{"queue": "a", "cpu": None, **options})
        self.advance(5)
        return gang

    def high(self, pods=1, wait=5, name="high", **options):
        gang = self.add_gang(name, pods, **{"cpu": None, **self.rank, **options})
        self.advance(wait)
        return gang

    @property
    def victims(self):
        return sorted(pod.name for pod in evicted(self))

    def assert_quiet(self):
        before = len(self.writes)
        self.advance("5m")
        assert self.writes[before:] == []


def on(node):
    return {"nodeSelector": {HOST: node}}


def budget(cluster, allowed, healthy=0):
    status = {"disruptionsAllowed": allowed, "currentHealthy": healthy, "desiredHealthy": healthy - allowed}
    cluster.apply(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "web", "namespace": "default"},
            "spec": {"selector": {"matchLabels": {"app": "web"}}},
            "status": status,
        }
    )
