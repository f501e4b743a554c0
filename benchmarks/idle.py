"""What Pumice writes and uses while nothing happens: `python -m benchmarks.idle --help`."""

import argparse
import asyncio
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.audit import audit_flags
from benchmarks.rig import USER, Rig, job, running_rig
from benchmarks.usage import cpu_seconds
from pumice.api.volcano.batch import Job
from pumice.kube.client import connect

_NODES = 100
_RUNNING, _WAITING = 50, 50
_SETTLE = 90
_SCRAPE_EVERY = 30
_ITS_WRITES = {"users": [USER], "verbs": ["create", "update", "patch", "delete"]}


def main() -> None:
    parser = argparse.ArgumentParser(description="Counts writes in the API server's audit log.")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--scheduler-conf", default="gpu-cluster")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "audit.log")
        with running_rig(_NODES, options.scheduler_conf, audit_flags(log, _ITS_WRITES)) as rig:
            phases = asyncio.run(_submit(rig))
            before = len(log.read_text().splitlines())
            started, used = time.monotonic(), cpu_seconds(rig.pid)
            while (elapsed := time.monotonic() - started) < 60 * options.minutes:
                time.sleep(_SCRAPE_EVERY)
                rig.scrape()
            share = (cpu_seconds(rig.pid) - used) / elapsed
            entries = map(json.loads, log.read_text().splitlines()[before:])
            writes = Counter(f"{entry['verb']} {entry['objectRef']['resource']}" for entry in entries)
    print(f"Jobs: {dict(phases)}\nWrites in {elapsed:.0f} s: {dict(writes)}\nCPU: {share:.2%} of a core")


async def _submit(rig: Rig) -> Counter[str]:
    """Fill the cluster, add Jobs that must wait, and return the phases once all is quiet."""
    async with connect(rig.plane.kubeconfig) as client:
        for number in range(_RUNNING + _WAITING):
            await client.create(Job.api, job(f"job-{number}", pods=_NODES // _RUNNING, gpu=8))
        await asyncio.sleep(_SETTLE)
        return Counter(str(found.status.state.phase) for found in (await client.list(Job)).objects)


if __name__ == "__main__":
    main()
