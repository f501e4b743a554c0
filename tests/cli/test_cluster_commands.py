"""The installed command on a real API server. The tests are broad, because each start of it costs CPU."""

import json

import pytest
import yaml

from pumice.api import keys
from tests.support import manifests
from tests.support.plane import PUMICE, eventually


@pytest.fixture
def cli(plane):
    plane.use_crds("pumice")

    def run(line, *more, status=0):
        words = line.split()
        where = [] if words[0] == "queue" else [f"-n={plane.namespace}"]
        done = plane.pumice(*words, *more, *where)
        assert (done.returncode, done.stderr) == (status, ""), done.stdout
        return done.stdout

    return run


def table(text):
    headings, *rows = map(str.split, text.splitlines())
    return [dict(zip(headings, row, strict=True)) for row in rows]


def start(plane):
    plane.add_nodes(1, gpu=8)
    plane.start_kubelet()
    plane.run_pumice()


def test_a_script_written_for_vcctl_takes_a_job_through_its_life(plane, cli):
    start(plane)
    assert cli("job list") == "No resources found\n"
    assert cli("job run -N train -r 2 -m 2 -k", plane.kubeconfig) == "run job train successfully\n"
    assert cli("job wait train -p running -t 30s").startswith("job train is Running")
    [job] = table(cli("job list --all-namespaces -q default -S volcano --selector rai"))
    assert [job[column] for column in ("Name", "Phase", "Replicas", "Running")] == [
        "train",
        "Running",
        "2",
        "2",
    ]
    pods = table(cli("pod list -j train -q default"))
    assert [(pod["Name"], pod["Ready"], pod["Status"]) for pod in pods] == [
        (f"train-default0-{index}", "1/1", "Running") for index in range(2)
    ]
    assert table(cli("queue get -n default"))[0]["Running"] == "1"
    assert cli("job wait train -t 0.2s", status=124).startswith("timed out: job train is Running")

    waiter = plane.start(PUMICE, "job", "wait", "train", "-n", plane.namespace)
    assert cli("job suspend -N train") == ""
    cli("job wait train -p Aborted -t 30")
    assert cli("job resume train") == ""
    cli("job wait train -p Running -t 30")
    assert cli("job delete -N train") == "delete job train successfully\n"
    assert (waiter.process.wait(30), waiter.log) == (4, "job train was deleted while Running\n")
    assert (
        cli("job view train", status=255) == 'Failed to view job: jobs.batch.volcano.sh "train" not found\n'
    )


def test_view_tells_what_restarted_and_what_will_fire_and_wait_tells_of_failure(plane, cli, tmp_path):
    start(plane)
    policies = [
        {"event": "PodEvicted", "action": "RestartPod"},
        {"event": "PodFailed", "action": "RestartJob", "timeout": "10m"},
    ]
    train = manifests.job("train", [manifests.task(pods=2)], namespace=plane.namespace, policies=policies)
    train["metadata"]["annotations"] = {"note": "\x1b[2J[bold]"}
    bad = manifests.job("bad", [manifests.task(runs_for="0s", exit_code=3)], namespace=plane.namespace)
    file = tmp_path / "jobs.txt"

    file.write_text(yaml.safe_dump_all([train, bad | {"spec": bad["spec"] | {"minAvaliable": 1}}]))
    assert "spec.minAvaliable" in cli("job run -f", file, status=255)
    assert plane.list("vcjob") == []
    file.write_text(yaml.safe_dump_all([train, bad]), encoding="utf-16", newline="\r\n")
    assert cli("job run -f", file) == "run job train successfully\nrun job bad successfully\n"
    assert cli("job wait bad -t 30s", status=3).startswith("job bad is Failed: ")

    eventually(lambda: plane.get("vcjob", "train")["status"]["running"] == 2)
    plane.delete("pod", "train-worker-0")
    plane.patch("pod", "train-worker-1", {"status": {"phase": "Failed"}}, subresource="status")

    def noticed():
        ledger = plane.get("vcjob", "train")["status"]["controlledResources"][keys.LEDGER]
        return "timers" in ledger and "restarts" in ledger

    eventually(noticed)
    report = json.loads(cli("job view train -o json"))
    assert report["podRestarts"] == [{"pod": "train-worker-0", "restarts": 1}]
    [action] = report["delayedActions"]
    assert (action["action"], action["cause"]) == ("RestartJob", "pod train-worker-1 failed")
    text = cli("job view -N train")
    assert f"RestartJob  {action['due']}" in text
    assert report["events"][0]["message"] in text
    assert "[2J[bold]" in text and "\x1b" not in text


def test_queues_are_created_changed_and_deleted(plane, cli):
    assert cli("queue create -n research -w 3") == ""
    cli("queue operate research -a update -w 5")
    cli("queue operate -n research -a close")
    [command] = plane.list("commands", namespace="default")
    assert (command["action"], command["target"]["name"]) == ("CloseQueue", "research")
    [queue] = yaml.safe_load(cli("queue list -o yaml -s", server_of(plane)))["items"]
    assert (queue["spec"]["weight"], queue["podGroups"]["Running"]) == (5, 0)

    tab = {"_PUMICE_COMPLETE": "complete_bash", "COMP_WORDS": "pumice queue get re", "COMP_CWORD": 3}
    assert plane.pumice(env=tab).stdout == "research\n"

    assert cli("queue operate research", status=255) == "Failed to operate queue: action can not be null\n"
    cli("queue delete research")
    assert plane.list("queues") == []


def server_of(plane):
    return yaml.safe_load(plane.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]


def test_a_deeply_nested_job_spoils_no_command(plane, cli):
    """It is shallow enough to be decoded, and too deep for code that takes several frames a level."""
    plane.run_pumice()
    eventually(lambda: keys.CONFIGURATION in plane.get("queue", "root")["metadata"].get("annotations", {}))
    job = manifests.job("deep", [manifests.task(junk="JUNK")], namespace=plane.namespace)
    plane.create(json.loads(json.dumps(job).replace('"JUNK"', "[" * 600 + "]" * 600)))
    assert json.loads(cli("job list -o json"))["items"][0]["estimatedStart"]["unknown"] == "Never"
    assert "deep" in cli("job list --no-estimate -o yaml")
    assert "junk" in cli("job view deep")
