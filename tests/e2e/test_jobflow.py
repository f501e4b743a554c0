"""A flow from its creation to its deletion, through the commands, on a real API server."""

import json

import yaml
from typer.testing import CliRunner

from pumice.api import keys
from pumice.cli import app
from tests.support import flows
from tests.support.plane import eventually


def test_a_script_written_for_vcctl_takes_a_flow_through_its_life(plane, either_crds, tmp_path):
    def cli(line, status=0):
        done = CliRunner().invoke(app, [*line.split(), "-n", plane.namespace, "-k", str(plane.kubeconfig)])
        assert done.exit_code == status, done.output
        return done.output

    def saved(name, *documents):
        (tmp_path / name).write_text(yaml.safe_dump_all(documents))
        return tmp_path / name

    def described():
        return json.loads(cli("jobflow describe -N f -o json"))

    plane.add_nodes(1)
    plane.start_kubelet()
    plane.run_pumice()
    here = plane.namespace
    first = saved(
        "first.yaml",
        flows.template("a", {"ttlSecondsAfterFinished": 0}, runs_for="0.2s"),
        flows.template("b", runs_for="0.2s"),
    )
    last = saved("last.yaml", flows.template("c", runs_for="0.2s"))
    flow = saved("flow.yaml", flows.flow("f", {"a": "", "b": "a", "c": "ab"}, jobRetainPolicy="delete"))

    assert cli("jobflow list") == "No resources found\n"
    assert "only JobFlows" in cli(f"jobflow create -f {first}", 255)
    assert cli(f"jobtemplate create -f {first}") == "".join(
        f"Created JobTemplate: {here}/{n}\n" for n in "ab"
    )
    assert cli(f"jobflow create --file {flow}") == f"Created JobFlow: {here}/f\n"
    eventually(lambda: described()["status"]["completedJobs"] == ["f-a", "f-b"])
    headings, row = cli("jobflow get -N f").splitlines()
    assert headings.split() == ["Name", "Namespace", "Phase", "Age", "Problem"]
    assert row.split()[:3] == ["f", here, "Running"] and "JobTemplate c does not exist" in row
    eventually(lambda: yaml.safe_load(cli("jobtemplate describe b"))["status"]["jobDependsOnList"] == ["f-b"])
    assert cli("jobtemplate list").split() == ["Name", "Namespace", "a", here, "b", here]

    cli(f"jobtemplate create -f {last}")
    eventually(lambda: described()["status"]["state"]["phase"] == "Succeed")
    # A ttl deletes in the foreground, which takes a garbage collector to finish.
    eventually(lambda: all("deletionTimestamp" in job["metadata"] for job in plane.list("vcjob")))
    done = described()
    assert keys.PROBLEM not in done["metadata"].get("annotations", {})
    assert [record["state"] for record in done["status"]["jobStatusList"]] == ["Completed"] * 3
    assert done["status"]["conditions"]["f-c"]["taskStatusCount"] == {"worker": {"phase": {"Succeeded": 1}}}
    eventually(lambda: [event["count"] for event in plane.events(done, "Created")] == [1, 1, 1])

    assert cli("jobflow delete -N f") == f"Deleted JobFlow: {here}/f\n"
    assert cli("jobflow get f", 255).startswith("Failed to get jobflow:")
    cli("jobtemplate delete a")
    assert f"Deleted JobTemplate: {here}/b" in cli(f"jobtemplate delete -f {first}", 255)
    assert [each["metadata"]["name"] for each in yaml.safe_load_all(cli("jobtemplate describe"))] == ["c"]
