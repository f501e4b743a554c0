"""A flow runs each step once, in order, and says what keeps it from doing so."""

from collections import defaultdict
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pumice.api import keys
from pumice.api.effects import Create, Patch
from pumice.api.volcano.batch import Job
from pumice.api.volcano.flow import JobFlow, JobTemplate
from pumice.cli import app
from pumice.inputs.redaction import redacted
from pumice.simulator.faults import Faults
from tests.controllers.stories import assert_quiet, command, on, said
from tests.support import flows
from tests.support.cluster import Cluster

CHAIN = {"a": "", "b": "a"}
DIAMOND = {"a": "", "b": "a", "c": "a", "d": "bc"}
NO_TTL = {"ttlSecondsAfterFinished": 0}


def start(cluster, steps, job_spec=None, **spec):
    """A flow named f, whose steps take a minute each."""
    cluster.add_nodes(1)
    for name in steps:
        cluster.apply(flows.template(name, job_spec, runs_for="1m"))
    return cluster.apply(flows.flow("f", steps, **spec))


def count_runs(cluster):
    """Gives a function that says how many Jobs have borne each name."""
    uids = defaultdict(set)

    def see(stored, deleted):
        if stored.kind is Job:
            uids[stored.object.name].add(stored.object.uid)

    cluster.server.watchers.append(see)
    return lambda: {name: len(found) for name, found in uids.items()}


def jobs(cluster):
    return {job.name: job.phase for job in cluster.list("Job")}


def phase(flow):
    return flow.status["state"]["phase"]


def problem(flow):
    return flow.annotations.get(keys.PROBLEM)


def test_a_step_starts_when_all_its_targets_have_completed(cluster):
    flow = start(cluster, DIAMOND)
    slow = cluster.apply(flows.template("c", runs_for="5m"))
    cluster.advance(30)
    assert (phase(flow), jobs(cluster)) == ("Running", {"f-a": "Running"})
    cluster.advance("3m")
    assert jobs(cluster) == {"f-a": "Completed", "f-b": "Completed", "f-c": "Running"}
    assert (flow.status["completedJobs"], flow.status["runningJobs"]) == (["f-a", "f-b"], ["f-c"])
    assert flow.status["conditions"]["f-c"]["taskStatusCount"] == {"worker": {"phase": {"Running": 1}}}
    cluster.advance("5m")

    assert (phase(flow), problem(flow)) == ("Succeed", None)
    assert said(flow, "Created") == [f"Created Job f-{step}" for step in "abcd"]
    record = flow.object.status.job_status_list[2]
    assert [period.state for period in record.running_histories] == ["Pending", "Running", "Completed"]
    assert (record.end_timestamp - record.start_timestamp).seconds == pytest.approx(300, abs=3)
    made = cluster.get("Job", "f-c")
    marks = {keys.CREATED_BY_JOB_FLOW: "default.f", keys.CREATED_BY_JOB_TEMPLATE: "default.c"}
    assert made.labels == marks and marks.items() <= made.annotations.items()
    assert slow.status == {"jobDependsOnList": ["f-c"]}
    assert_quiet(cluster)

    cluster.delete(flow)
    cluster.advance("1m")
    assert (jobs(cluster), slow.status) == ({}, {})


def test_a_failed_step_ends_the_flow_and_keeps_its_jobs(cluster):
    flow = start(cluster, {"a": "", "b": "", "c": "b"}, jobRetainPolicy="delete")
    cluster.apply(
        flows.template("a", {"policies": [on("PodFailed", "TerminateJob")]}, runs_for=5, exit_code=1)
    )
    cluster.advance("10m")
    assert (phase(flow), jobs(cluster)) == ("Failed", {"f-a": "Terminated", "f-b": "Completed"})
    assert (flow.status["terminatedJobs"], flow.status["completedJobs"]) == (["f-a"], ["f-b"])
    assert said(flow, "Failed") == ["No further step starts, since f-a did not complete"]


def test_a_suspended_step_holds_the_flow_until_it_is_resumed(cluster):
    flow = start(cluster, CHAIN)
    cluster.advance(10)
    command(cluster, "AbortJob", "f-a")
    cluster.advance("10m")
    assert (phase(flow), flow.status["unKnowJobs"]) == ("Running", ["f-a"])
    command(cluster, "ResumeJob", "f-a")
    cluster.advance("10m")
    assert phase(flow) == "Succeed"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"a": "", "b": "c", "c": "b"}, "dependsOn has a cycle: b -> c -> b"),
        ({"a": "a"}, "dependsOn has a cycle: a -> a"),
        ({"a": "", "b": "z"}, "vertex is not defined: step b depends on z"),
        ({}, "spec.flows has no step"),
    ],
)
def test_a_flow_that_cannot_succeed_starts_nothing_until_it_is_mended(cluster, steps, message):
    flow = start(cluster, steps)
    cluster.advance("1m")
    assert problem(flow).endswith(message) and said(flow, "Invalid") == [problem(flow)]
    assert (phase(flow), jobs(cluster)) == ("Pending", {})

    cluster.apply(flows.template("a", runs_for="1m"))
    cluster.apply(flows.flow("f", {"a": ""}))
    cluster.advance("2m")
    assert (phase(flow), problem(flow)) == ("Succeed", None)


def test_a_missing_template_is_reported_before_its_turn_and_holds_only_its_step(cluster):
    flow = start(cluster, CHAIN)
    cluster.delete(cluster.get("JobTemplate", "b"))
    cluster.advance(10)
    assert problem(flow) == "JobTemplate b does not exist in namespace default"
    cluster.advance("5m")
    assert jobs(cluster) == {"f-a": "Completed"}
    cluster.apply(flows.template("b", runs_for="1m"))
    cluster.advance("2m")
    assert (phase(flow), problem(flow)) == ("Succeed", None)


def test_a_patch_and_a_probe_are_reported_and_the_flow_runs_as_under_volcano(cluster):
    flow = start(cluster, CHAIN)
    probe = {"tcpSocketList": [{"port": 80}]}
    first = {"name": "a", "patch": {"jobSpec": {"maxRetry": 9}}}
    cluster.patch(flow, {"spec": {"flows": [first, {"name": "b", "dependsOn": {"probe": probe}}]}})
    cluster.advance("5m")
    assert "the patch of step a is ignored" in problem(flow)
    assert "the probe of step b is ignored" in problem(flow)
    assert (phase(flow), cluster.get("Job", "f-a").spec["maxRetry"]) == ("Succeed", 3)


def test_another_job_of_a_steps_name_is_not_taken_for_it(cluster):
    stranger = cluster.submit("f-a", runs_for=1)
    flow = start(cluster, CHAIN)
    cluster.advance("5m")
    assert problem(flow) == "step a needs the name f-a, which another Job has"
    assert (phase(flow), list(jobs(cluster))) == ("Pending", ["f-a"])
    cluster.delete(stranger)
    cluster.advance("5m")
    assert (phase(flow), problem(flow)) == ("Succeed", None)


def test_a_refused_job_is_reported_once_and_tried_again(cluster):
    cluster.refuse(lambda request: 403 if isinstance(request, Create) and request.kind is Job else None)
    flow = start(cluster, CHAIN)
    cluster.advance("5m")
    assert problem(flow).startswith("Cannot create Job f-a") and len(said(flow, "Invalid")) == 1
    cluster.refuse(None)
    cluster.advance("5m")
    assert (phase(flow), problem(flow)) == ("Succeed", None)


def test_deleting_a_job_runs_it_again_only_if_it_had_not_finished(cluster):
    runs = count_runs(cluster)
    flow = start(cluster, CHAIN)
    cluster.advance(90)
    for name in ("f-a", "f-b"):
        cluster.delete(cluster.get("Job", name))
    cluster.advance("5m")
    assert (phase(flow), runs()) == ("Succeed", {"f-a": 1, "f-b": 2})


def refuse_flow_writes(request):
    return 503 if isinstance(request, Patch) and isinstance(request.target, JobFlow) else None


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_outcome_is_not_lost_while_the_flow_cannot_be_written(cluster, by_hand):
    runs = count_runs(cluster)
    flow = start(cluster, CHAIN, NO_TTL)
    cluster.advance(30)
    cluster.refuse(refuse_flow_writes)
    cluster.advance("2m")
    assert jobs(cluster) == {"f-a": "Completed"}
    if by_hand:
        cluster.delete(cluster.get("Job", "f-a"))
        cluster.advance(10)
    else:
        cluster.restart()
    cluster.refuse(None)
    cluster.advance("5m")
    assert (phase(flow), runs(), jobs(cluster)) == ("Succeed", {"f-a": 1, "f-b": 1}, {})


def live(faults, steps, job_spec):
    cluster = Cluster(faults=faults)
    runs = count_runs(cluster)
    flow = start(cluster, steps, job_spec, jobRetainPolicy="delete")
    cluster.advance("10m")
    cluster.inject()
    cluster.advance("10m")
    assert (phase(flow), problem(flow), jobs(cluster)) == ("Succeed", None, {}), faults
    assert runs() == {f"f-{step}": 1 for step in steps}, faults
    assert flow.status["completedJobs"] == sorted(runs())
    return cluster


@pytest.mark.parametrize("job_spec", [None, NO_TTL])
def test_a_crash_at_any_write_doubles_nothing(job_spec):
    calm = live(Faults(), CHAIN, job_spec)
    for write in range(1, len(calm.writes) + 1):
        live(Faults(crash_after_write=write), CHAIN, job_spec)
    assert_quiet(calm)


@pytest.mark.parametrize("seed", range(10))
def test_lag_and_lost_replies_double_nothing(seed):
    live(Faults.everything(seed), DIAMOND, NO_TTL)


def test_a_flow_that_volcano_began_is_carried_on(cluster):
    """Volcano keeps a deleted Job only in jobStatusList."""
    cluster.stop()
    runs = count_runs(cluster)
    flow = start(cluster, {"a": "", "b": "a", "c": "b"})
    since = "2025-12-31T23:00:00Z"
    records = [
        {"name": name, "state": state, "runningHistories": [{"state": state, "startTimestamp": since}]}
        for name, state in (("f-a", "Completed"), ("f-b", "Pending"))
    ]
    status = {"state": {"phase": "Running"}, "pendingJobs": ["f-b"], "jobStatusList": records}
    cluster.patch(flow, {"status": status})
    job = cluster.submit("f-b", runs_for="1m")
    cluster.patch(job, {"metadata": {"ownerReferences": [flow.object.as_owner()]}})
    cluster.start()
    cluster.advance("5m")
    assert (phase(flow), runs()) == ("Succeed", {"f-b": 1, "f-c": 1})
    assert flow.status["jobStatusList"][1]["runningHistories"][0]["startTimestamp"] == since


def test_without_the_flow_controller_flows_are_left_alone():
    cluster = Cluster(without_controllers=frozenset({"jobflow-controller"}))
    flow = start(cluster, CHAIN)
    cluster.advance("1m")
    assert (flow.status, jobs(cluster)) == ({}, {})


def test_a_snapshot_keeps_what_a_template_asks_for_and_not_its_secrets():
    template = flows.template("a", gpu=8)
    template["spec"]["tasks"][0]["template"]["spec"]["containers"][0]["env"] = [
        {"name": "K", "value": "hush"}
    ]
    saved = str(redacted(JobTemplate, template))
    assert keys.GPU in saved and "hush" not in saved


def test_check_and_simulate_take_a_flow(tmp_path):
    examples = Path(__file__).parents[2] / "examples"
    good = examples / "jobflow.yaml"
    run = CliRunner().invoke
    assert run(app, ["check", str(good)]).exit_code == 0
    simulated = run(app, ["simulate", str(good), str(examples / "simulate/cluster.json"), "-o", "json"])
    assert simulated.exit_code == 0 and "experiment-compare" in simulated.output

    bad = tmp_path / "bad.yaml"
    text = good.read_text().replace("[prepare]", "[compare]").replace("  name: train\n", "  name: trains\n")
    bad.write_text(text.replace("spec:\n  tasks:", "spec:\n  minAvailable: 9\n  tasks:", 1))
    checked = run(app, ["check", str(bad)])
    assert checked.exit_code == 1
    for words in ("has a cycle", 'JobTemplate "train" is not in these files', "greater than total replicas"):
        assert words in checked.output
    assert "has a cycle" in run(app, ["simulate", str(bad), str(examples / "simulate/cluster.json")]).output
