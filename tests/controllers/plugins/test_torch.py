"""Real `torch.distributed` processes, started from what the pytorch plugin writes."""

import os
import subprocess

import pytest

from pumice.local.processes import free_ports
from tests.controllers.plugins.jobs import env, run
from tests.support.manifests import task

PYTHON = os.environ.get("PUMICE_TORCH_PYTHON")
ALL_REDUCE = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([10 ** dist.get_rank()])
dist.all_reduce(total)
print(total.item())
dist.destroy_process_group()
"""


@pytest.mark.skipif(not PYTHON, reason="set PUMICE_TORCH_PYTHON to a Python that has torch")
def test_two_masters_and_a_worker_all_reduce(cluster):
    job = run(cluster, {"pytorch": [f"--port={free_ports(1)[0]}"]}, [task("master", 2), task("worker")])
    master = job.pods[0].spec
    dns = {f"{master['hostname']}.{master['subdomain']}": "127.0.0.1"}
    processes = []
    try:
        for pod in job.pods:
            variables = {
                name: dns.get(value, value) for name, value in env(pod).items() if isinstance(value, str)
            }
            assert variables["MASTER_ADDR"] == "127.0.0.1"
            variables["GLOO_SOCKET_IFNAME"] = "lo"
            processes.append(
                subprocess.Popen([PYTHON, "-c", ALL_REDUCE], env=variables, stdout=subprocess.PIPE, text=True)
            )
        assert [process.communicate(timeout=120)[0].split()[-1:] for process in processes] == [["111"]] * 3
    finally:
        for process in processes:
            process.kill()
            process.wait()
