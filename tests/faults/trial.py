"""One run of the load, with Pumice as a process behind the proxy, and the audit at its end."""

import sys
from collections import Counter
from pathlib import Path

from pumice.local.processes import free_ports
from tests.faults.audit import audit
from tests.faults.history import History
from tests.faults.load import CONFIG, COPIES, Load
from tests.support.plane import eventually, http_get
from tests.support.proxy import Proxy

# With the default of 30 to 40 s, a stall alone would take half of the suite's time.
_SHORT_WATCHES = "import pumice.kube.watch; pumice.kube.watch.SECONDS = (3, 4); "


class Trial:
    def __init__(self, plane, stack):
        self.plane, self._stack = plane, stack
        self.history = History(plane)
        self.replicas, self._proxies = [], []
        self.proxy = self.new_proxy()
        self.kubeconfig = plane.account.kubeconfig
        self._conf = plane.control.folder / "faults.conf"
        self._conf.write_text(CONFIG)
        # Each run has Leases of its own, so that none waits for those of the run before it.
        plane.account.grant("coordination.k8s.io", ["leases"], ["get", "watch", "create", "patch"])
        plane.start_kubelet()
        self.load = Load(plane)

    @property
    def requests(self):
        return [request for proxy in self._proxies for request in proxy.log]

    def new_proxy(self):
        self._proxies.append(self._stack.enter_context(Proxy(self.plane.control)))
        return self._proxies[-1]

    def start(self, *flags, proxy=None, short_watches=False):
        """Start a replica, and wait until it has listed everything."""
        address = f"127.0.0.1:{free_ports(1)[0]}"
        program = f"{_SHORT_WATCHES if short_watches else ''}from pumice.cli import main; main()"
        flags = (
            f"--kubeconfig={(proxy or self.proxy).kubeconfig(self.kubeconfig)}",
            f"--scheduler-conf={self._conf}",
            f"--listen-address={address}",
            f"--leader-elect-resource-namespace={self.plane.namespace}",
            *flags,
        )
        replica = self.plane.start(Path(sys.executable), "-c", program, "run", *flags)
        self.replicas.append(replica)
        self._stack.callback(replica.process.kill)  # before its proxy goes
        eventually(lambda: replica.process.poll() is not None or http_get(address, "/readyz")[0] == 200, 120)
        assert replica.process.poll() is None, replica.log
        return replica

    def run_to_breakpoint(self):
        assert self.load.run(until=lambda: self.proxy.breakpoint), f"never sent: {[*self.proxy.break_at]}"
        return self.proxy.breakpoint.name

    def finish(self, **faults):
        """Let every story end, and audit. `faults` are counts, of which none may be zero."""
        self.load.run()
        changes = self.history.read()
        violations = audit(changes, self.requests)
        for request in self.requests:
            if request.fault:
                faults[str(request.fault)] = faults.get(str(request.fault), 0) + 1
        made = Counter(kind for kind, _ in {_identity(change.object) for change in changes if change.object})
        print(
            f"FIGURES load {COPIES}: {made['Job']} jobs, {made['Pod']} pods, {len(changes)} changes, "
            f"{len(self.requests)} requests, faults {faults}, {len(violations)} violations"
        )
        assert violations == []
        assert faults and all(faults.values())
        assert self.replicas[-1].process.poll() is None
        assert not any("Traceback" in replica.log for replica in self.replicas)
        return changes


def _identity(obj):
    return obj["kind"], obj["metadata"].get("uid")
