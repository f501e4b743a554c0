"""Small components for testing the drivers and the runtime without the real scheduler."""

from pumice.api.effects import Bind
from pumice.api.kubernetes.pod import Pod
from pumice.runtime.core import Core
from pumice.runtime.runner import Runner
from pumice.runtime.store import Store


class Scripted:
    """A controller of pods that does what `decide(pod, now, failure)` says."""

    name = "scripted"
    kinds = (Pod,)

    def __init__(self, store, decide):
        self._pods = store[Pod]
        self._decide = decide

    def observe(self, change):
        yield change.latest.key

    def reconcile(self, key, now, failure):
        return self._decide(self._pods[key], now, failure) if key in self._pods else []


def scripted(decide):
    """A factory of cores that run one `Scripted` controller."""

    def build():
        store = Store()
        return Core(store, [Runner(Scripted(store, decide), store)])

    return build


def idle(pod, now, failure):
    return []


def bind_blindly(pod, now, failure):
    """Bind to node-0, whether or not there is room. A pod labelled `skip` is left waiting."""
    return [] if pod.spec.node_name or "skip" in pod.labels else [Bind(pod, "node-0")]
