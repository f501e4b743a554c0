"""What a round of `pumice run --shadow` costs on a full cluster: python -m benchmarks.shadow [NODES]."""

import resource
import sys
import time

from pumice.api.inputs import Listed, Seen
from pumice.core import Options
from pumice.shadow.differences import Shadow
from pumice.simulator.server import ApiServer
from tests.support import manifests


def main(nodes: int) -> None:
    """Each node runs a gang of 8 pods, 100 more gangs wait, and one starts before each round."""
    server, shadow = ApiServer(0), Shadow(Options(), 90, 0)

    def add_gang(name: str, node: str | None = None) -> None:
        server.apply(manifests.pod_group(name, 8) | {"status": {"phase": "Running" if node else "Inqueue"}})
        for index in range(8):
            server.apply(manifests.pod(f"{name}-{index}", group=name, gpu=1, node=node))

    server.apply(manifests.queue("default"))
    for number in range(nodes):
        server.apply(manifests.node(f"node-{number}", gpu=8))
        add_gang(f"running-{number}", f"node-{number}")
    for number in range(100):
        add_gang(f"waiting-{number:03}")
    for kind in shadow.kinds:
        objects = [stored.object for stored in server[kind].values()]
        shadow.history.receive(Listed(kind, objects, server.version), 0)
    server.watchers.append(
        lambda new, gone: shadow.history.receive(Seen(new.kind, new.object, gone), server.now)
    )
    for number in range(5):
        server.now += 5
        server.apply(manifests.node(f"new-{number}", gpu=8))
        for index in range(8):
            server.bind(f"default/waiting-{number:03}-{index}", f"new-{number}")
        began = time.process_time()
        shadow.end(shadow.begin(server.now)(), server.now)
        took = time.process_time() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"{took:.2f} s of CPU, {peak} MiB at most, {shadow.totals}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
