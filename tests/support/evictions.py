"""A configuration that evicts, and what the log of writes says about evictions."""

from pumice.api.effects import Delete
from pumice.api.kubernetes.pod import Pod

ACTIONS = ("preempt", "reclaim", "gangpreempt", "gangreclaim")
EXEMPT = {"volcano.sh/preemptable": "false"}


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
