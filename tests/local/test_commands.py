"""`pumice up` and `pumice demo`, as installed, each on a control plane of its own."""

import os
import signal
import subprocess

from tests.support.plane import PUMICE, alive, eventually, http_get

JOB = """
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: train}
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}]
"""
SESSION = """
kubectl apply -f -
kubectl wait --timeout=40s --for=jsonpath={.status.running}=2 vcjob/train
kubectl delete --timeout=40s --cascade=foreground vcjob/train
kubectl get nodes,pods -o name
"""


def launch(scratch, *arguments):
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": scratch}
    return subprocess.Popen([PUMICE, *arguments], env=os.environ | {"TMPDIR": str(scratch)}, **how)


def children(parent):
    rows = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
    return [pid for pid, ppid in map(str.split, rows.splitlines()) if int(ppid) == parent.pid]


def test_up_prints_commands_that_work_and_ctrl_c_leaves_nothing(tmp_path):
    with launch(tmp_path, "up", "--nodes=2", "--gpus=4") as up:
        try:
            guide = ""
            while "Ctrl-C" not in guide and (line := up.stdout.readline()):
                guide += line
            assert "No container runs" in guide
            dashboard = guide.split("The dashboard is at http://")[1].split("/")[0]
            eventually(lambda: '"gpu-1"' in http_get(dashboard, "/api/overview")[1])
            started = children(up)
            commands = "".join(line for line in guide.splitlines(keepends=True) if line.startswith("  "))
            env = os.environ | {"KUBECACHEDIR": str(tmp_path / "kubectl")}
            session = subprocess.run(
                ["sh", "-ec", commands + SESSION], input=JOB, env=env, capture_output=True, text=True
            )
        finally:
            up.send_signal(signal.SIGINT)
        assert "Traceback" not in up.stdout.read()
    assert session.returncode == 0, session.stderr
    assert session.stdout.endswith("node/gpu-0\nnode/gpu-1\n")
    assert up.returncode == 0
    assert len(started) >= 4
    assert not alive(started)
    assert not [*tmp_path.glob("pumice-*")]


def test_up_refuses_a_bad_configuration_before_starting_anything(tmp_path):
    (tmp_path / "scheduler.yaml").write_text("actions: alocate\n")
    with launch(tmp_path, "up", "--scheduler-conf=scheduler.yaml") as up:
        output = up.stdout.read()
    assert up.returncode == 1
    assert output.startswith("Error:")
    assert "alocate" in output


def test_the_demo_tells_its_story_in_plain_text_and_ends_by_itself(tmp_path):
    with launch(tmp_path, "demo") as demo:
        output = demo.stdout.read()
    assert demo.returncode == 0, output
    assert "waits, and says why" in output
    assert "Both jobs are Completed" in output
    assert "sweep-worker-[0-3] with 2 of 2 evictions used" in output
    assert "Then the pod is evicted, and lands there" in output
    assert "on the same node as the Pod" in output
    assert "\x1b" not in output
    assert not [*tmp_path.iterdir()]
