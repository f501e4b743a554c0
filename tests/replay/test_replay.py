"""Replays from files, as `pumice simulate` reads them."""

import json

import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.times import format_time
from pumice.controllers.descheduler.config import parse_descheduler_config
from pumice.core import Options
from pumice.inputs.workload import Workload, read_workload
from pumice.replay.comparison import compare
from pumice.replay.outcome import Ending, Waits
from pumice.replay.run import replay
from pumice.scheduler.config import parse_config
from pumice.simulator.documents import merged
from pumice.simulator.simulation import EPOCH
from tests.support import devices
from tests.support import manifests as m

HOUR = 3600
NODE = m.node("a", gpu=8)
PREEMPT = """
actions: enqueue, allocate, preempt
tiers:
  - plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: cdp}]
  - plugins: [{name: predicates}]
"""
URGENT = m.priority_class("urgent", 100)


@pytest.fixture
def run(tmp_path):
    def run(*documents, config=None, options=None, **more):
        (path := tmp_path / "input.json").write_text(json.dumps({"kind": "List", "items": documents}))
        options = options or (Options(parse_config(config)) if config else Options())
        return replay(read_workload([str(path)]), options, **more)

    return run


def stamp(seconds):
    return format_time(EPOCH + seconds)


def at(seconds, document, **status):
    return merged(document, {"metadata": {"creationTimestamp": stamp(seconds)}, "status": status or None})


def job(name, pods=1, gpu=8, runs_for=None, **spec):
    return m.job(name, [m.task("w", pods, gpu=gpu, runs_for=runs_for)], **spec)


def ran(since, until):
    stop = {"name": "main", "state": {"terminated": {"exitCode": 0, "finishedAt": stamp(until)}}}
    return {"phase": "Succeeded", "startTime": stamp(since), "containerStatuses": [stop]}


def owned(child, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return merged(child, {"metadata": {"ownerReferences": [reference]}})


def workload(kind, name="app", api="apps/v1", runs_for=None, **spec):
    template = m.template(gpu=4, runs_for=runs_for, labels={"app": name}, schedulerName="volcano")
    spec |= {"template": template, "selector": {"matchLabels": {"app": name}}}
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}


def runs(outcome):
    return {job.name: job.runs for job in outcome.jobs}


def test_pods_that_name_no_scheduler_are_placed_with_a_note(run):
    nameless = {"spec": {"schedulerName": None}}
    outcome = run(
        NODE,
        merged(m.pod("filler", gpu=2), {"spec": {"schedulerName": None, "nodeName": "a"}}),
        merged(m.pod("plain", gpu=2), nameless),
        merged(workload("StatefulSet"), {"spec": {"template": nameless}}),
        m.pod("foreign", schedulerName="default-scheduler"),
    )
    assert {pod.name: (pod.node, pod.queue) for pod in outcome.pods} == {
        "filler": ("a", None),
        "plain": ("a", "default"),
        "app-0": ("a", "default"),
        "foreign": (None, None),
    }
    assert "no schedulerName, simulated as if it were volcano: 2." in outcome.notes[0]


def test_the_figures_of_two_queues_that_take_turns(run):
    outcome = run(
        NODE,
        m.queue("red"),
        m.queue("blue"),
        at(0, job("first", runs_for="3h", queue="red")),
        at(HOUR, job("second", gpu=4, runs_for="1h", queue="blue")),
    )
    summary = outcome.summary
    assert (outcome.ending, summary.makespan, summary.jobs) == (Ending.AT_REST, 4 * HOUR, 2)
    assert summary.waits == Waits(HOUR, 2 * HOUR, 2 * HOUR)
    assert summary.allocation[keys.GPU] == 28 / 32
    assert {q.name: q.share[keys.GPU] for q in summary.queues} == {"blue": 0.1429, "red": 0.8571}
    assert outcome.allocation.times == [0, 3 * HOUR, 4 * HOUR]
    assert outcome.allocation.queues == {"blue": [0, 4, 0], "red": [8, 0, 0]}


def test_a_node_needs_only_a_name_and_allocatable(run):
    bare = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "a"},
        "status": {"allocatable": {"cpu": 2}},
    }
    outcome = run(bare, m.pod("p"))
    assert [(pod.name, pod.node) for pod in outcome.pods] == [("p", "a")]
    assert outcome.summary.allocation == {"cpu": 0.5}


def test_a_run_time_is_the_annotation_then_the_record_then_the_estimate_then_for_ever(run):
    conditions = [{"status": "Running", "lastTransitionTime": stamp(50)}]
    done = {"state": {"phase": "Completed", "lastTransitionTime": stamp(250)}, "conditions": conditions}
    outcome = run(
        NODE,
        at(0, job("annotated", gpu=1, runs_for="100s", runningEstimate="300s"), **done),
        at(0, job("recorded", gpu=1, runningEstimate="300s"), **done),
        at(0, job("estimated", gpu=1, runningEstimate="300s")),
        at(0, job("endless", gpu=1)),
        at(0, m.pod("pod", node="retired", group="gone"), **ran(10, 410)),
    )
    ends = {job.name: job.ended for job in outcome.jobs}
    assert ends == {"annotated": 100, "recorded": 200, "estimated": 300, "endless": None, "pod": 400}
    assert {pod.node for pod in outcome.pods} == {"a"}


def test_a_finished_job_saved_with_its_pods_runs_once_with_each_pods_time(run):
    saved = merged(at(0, job("j", 2, gpu=4), state={"phase": "Completed"}), {"metadata": {"uid": "u"}})
    pods = [
        owned(at(900, m.pod(f"j-w-{i}", node="a", group="j-u", gpu=4), **ran(900, 1000 + i)), saved)
        for i in range(2)
    ]
    outcome = run(NODE, saved, *pods, owned(at(1, m.pod_group("j-u", 2), phase="Completed"), saved))
    assert [(pod.name, pod.placed, pod.ended) for pod in outcome.pods] == [
        ("j-w-0", 0, 100),
        ("j-w-1", 0, 101),
    ]


def test_a_running_pod_keeps_its_node_unless_replayed_work_has_taken_it(run):
    running = at(60, m.pod("old", node="a", gpu=8), phase="Running", startTime=stamp(60))
    assert [pod.node for pod in run(NODE, m.node("b", gpu=16), running).pods] == ["a"]
    assert runs(run(NODE, at(0, job("j", runs_for="1h")), running))["old"] == ((HOUR, HOUR),)


def test_years_in_which_only_nodes_existed_are_skipped(run):
    old = merged(NODE, {"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}})
    assert run(old, at(0, job("j", runs_for="1h"))).summary.makespan == HOUR


@pytest.mark.parametrize(
    ("table", "arrivals"),
    [
        ("name,submit,gpu\nblank,,1\nlate,1h,1", {"undated": 0, "blank": 0, "late": HOUR}),
        ("name,arrival,gpu\nlate,1h,1", {"undated": 0, "late": HOUR}),
        (
            "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time\nlate,1,1,0,0,60",
            {"undated": 0, "late": 60},
        ),
        ("name,submit,gpu\nblank,,1\ndated,2027-05-01,1", {"undated": 0, "blank": 0, "dated": 0}),
    ],
)
def test_work_without_a_date_comes_at_the_start_from_which_a_table_counts(tmp_path, table, arrivals):
    (tmp_path / "input.json").write_text(json.dumps([NODE, job("undated", gpu=1)]))
    (tmp_path / "jobs.csv").write_text(table)
    outcome = replay(read_workload([str(tmp_path)]), Options())
    assert {job.name: job.arrived for job in outcome.jobs} == arrivals


def test_a_snapshot_starts_at_its_time_with_running_pods_in_place():
    running = at(0, m.pod("old", node="b", gpu=8, runs_for="3h"), phase="Running", startTime=stamp(0))
    documents = [m.node("b", gpu=8), running, at(60, job("next", runs_for="1h"))]
    outcome = replay(Workload(documents, taken_at=EPOCH + HOUR), Options())
    assert outcome.start == stamp(HOUR)
    assert runs(outcome) == {"old": ((0, 2 * HOUR),), "next": ((2 * HOUR, 3 * HOUR),)}
    assert {job.name: job.wait for job in outcome.jobs} == {"old": None, "next": 2 * HOUR}


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "StatefulSet"])
def test_a_workload_gets_pods_and_an_evicted_one_is_replaced(run, kind):
    urgent = at(60, job("urgent", gpu=4, runs_for="1h", priority_class="urgent"))
    outcome = run(NODE, URGENT, at(0, workload(kind, replicas=2)), urgent, config=PREEMPT)
    app = outcome.jobs[0]
    assert (app.kind, app.name, app.pods, app.evictions, outcome.summary.jobs) == (kind, "app", 2, 1, 2)
    assert sorted(pod.phase for pod in outcome.pods) == ["Evicted", "Running", "Running", "Succeeded"]


def test_a_workload_that_comes_with_its_pods_gets_no_more(run):
    replicas = merged(workload("ReplicaSet", "app-5d4", replicas=1), {"metadata": {"uid": "u"}})
    outcome = run(NODE, workload("Deployment", replicas=1), owned(m.pod("app-5d4-x"), replicas))
    assert [pod.name for pod in outcome.pods] == ["app-5d4-x"]


@pytest.mark.parametrize(
    ("kind", "api", "left"),
    [("ReplicaSet", "apps/v1", []), ("Job", "batch/v1", []), ("StatefulSet", "apps/v1", ["app-0"])],
)
def test_only_a_statefulset_has_yet_to_replace_a_pod_that_was_saved_while_terminating(run, kind, api, left):
    owner = merged(workload(kind, api=api), {"metadata": {"uid": "u"}})
    leaving = {"metadata": {"deletionTimestamp": stamp(30), "deletionGracePeriodSeconds": 30}}
    pod = merged(owned(m.pod("app-0", node="a", gpu=8), owner), leaving)
    outcome = run(NODE, owner, at(0, pod, phase="Running"))
    assert [pod.name for pod in outcome.pods if pod.ended is None] == left


def test_a_batch_job_runs_its_completions_in_waves(run):
    outcome = run(NODE, workload("Job", api="batch/v1", runs_for="1m", parallelism=2, completions=5))
    assert [pod.placed for pod in outcome.pods] == [0, 0, 60, 60, 120]
    done = {"startTime": stamp(0), "completionTime": stamp(90)}
    assert runs(run(NODE, at(0, workload("Job", api="batch/v1"), **done))) == {"app": ((0, 90),)}


def test_another_schedulers_pod_takes_room_if_it_is_bound_and_else_stays_unplaced(run):
    other = {"schedulerName": "default-scheduler", "gpu": 8}
    outcome = run(NODE, m.pod("bound", node="a", runs_for="1h", **other), m.pod("loose", **other), job("j"))
    assert [(job.name, job.wait) for job in outcome.jobs] == [("j", HOUR)]
    assert [(pod.name, pod.reason) for pod in outcome.pods if not pod.node] == [("loose", "OtherScheduler")]
    assert "schedulerName" in outcome.notes[0]


def test_what_never_starts_has_the_schedulers_reason(run):
    picky = m.pod("picky", nodeSelector={"disk": "ssd"})
    outcome = run(NODE, job("huge", 3), job("lost", queue="nowhere"), picky)
    why = {job.name: f"{job.reason}: {job.message}" for job in outcome.jobs}
    assert keys.GPU in why["huge"]
    assert why["lost"].startswith("QueueNotFound")
    assert "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector" in why["picky"]
    assert [(pod.node, bool(pod.message)) for pod in outcome.pods] == [(None, True)] * 5


def test_it_ends_though_a_hold_is_reviewed_for_ever_and_skips_a_long_lull(run):
    held = [NODE, m.queue("q", dequeueStrategy="fifo"), at(10, job("waits", queue="q"))]
    forever = run(*held, at(0, job("holds", gpu=1, queue="q")))
    assert (forever.ending, forever.duration) == (Ending.AT_REST, 10)
    assert "Room is held for it" in forever.jobs[1].message
    assert (
        run(*held, at(0, job("holds", gpu=1, queue="q", runs_for="87600h"))).jobs[1].started == 87600 * HOUR
    )


def test_it_waits_for_a_cooldown_and_for_a_reservation_to_expire(run):
    cooling = m.job("low", [m.task("w", gpu=8, annotations={keys.COOLDOWN_TIME: "5h"})])
    outcome = run(NODE, URGENT, at(0, cooling), at(9, job("high", priority_class="urgent")), config=PREEMPT)
    assert outcome.jobs[1].started == pytest.approx(5 * HOUR, abs=2)
    room = m.reservation("room", gpu=8, reservation_spec={"ttl": "48h"})
    outcome = run(NODE, at(0, room), at(0, job("tiny", gpu=0)), at(9, job("j")))
    assert outcome.jobs[1].started == pytest.approx(48 * HOUR, abs=2)


def test_a_restart_loop_is_stopped_unless_until_says_when(run):
    policies = [{"event": "PodFailed", "action": "RestartJob"}]
    looping = m.job("j", [m.task(runs_for="1m", exit_code=1)], policies=policies, maxRetry=10**9)
    assert run(NODE, looping).ending is Ending.LOOP
    outcome = run(NODE, looping, until=lambda start: start + 2 * HOUR)
    assert (outcome.ending, outcome.duration) == (Ending.UNTIL, 2 * HOUR)


def test_the_descheduler_evicts_and_its_rounds_do_not_keep_the_run_going(run):
    config = parse_descheduler_config("""
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerConfiguration
        deschedulingInterval: 2m
        profiles:
        - name: default
          plugins: {deschedule: {enabled: [{name: RemovePodsViolatingNodeTaints}]}}
    """)
    replicas = merged(workload("ReplicaSet", replicas=3), {"metadata": {"uid": "u"}})
    pods = [owned(at(0, m.pod(f"p{i}", node=n)), replicas) for i, n in enumerate("aab")]
    options = Options().with_descheduler(config)
    outcome = run(NODE, m.node("b", taints=["broken"]), replicas, *pods, job("huge", 9), options=options)
    assert (outcome.ending, outcome.summary.evictions) == (Ending.AT_REST, 1)
    assert [pod.node for pod in outcome.pods if pod.name == "p2"] == ["b", "a"]


def test_usage_has_no_load_to_go_by_and_a_note_says_so(run, caplog):
    config = "actions: allocate\ntiers: [plugins: [name: usage]]\nmetrics: {address: 'http://127.0.0.1:1'}"
    outcome = run(NODE, job("j"), config=config)
    assert outcome.summary.started == 1
    assert "no measured load" in outcome.notes[0]
    assert "Prometheus" not in caplog.text


def test_an_extender_is_left_out_and_a_note_says_so(run):
    extender = (
        "{name: extender, arguments: {extender.urlPrefix: 'http://127.0.0.1:1', extender.predicateVerb: p}}"
    )
    outcome = run(NODE, job("j"), config=f"actions: enqueue, allocate\ntiers: [plugins: [{extender}]]")
    assert outcome.summary.started == 1
    assert "extender" in outcome.notes[0]


def test_a_comparison_names_who_gains_and_who_loses(run):
    documents = NODE, URGENT, at(0, job("first", runs_for="1h")), at(1, job("low", runs_for="1h"))
    documents += (at(2, job("high", runs_for="1h", priority_class="urgent")),)
    plain = "actions: allocate\ntiers: [plugins: [{name: gang}, {name: predicates}]]"
    found = compare(run(*documents, config=plain), run(*documents, config=plain.replace("gang", "priority")))
    assert [(shift.name, shift.after - shift.before) for shift in found.gains] == [("high", -HOUR)]
    assert [(shift.name, shift.after - shift.before) for shift in found.losses] == [("low", HOUR)]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (job("j", runs_for="soon"), "run-for"),
        (m.pod("p", priorityClassName="missing"), "PriorityClass"),
        (workload("Deployment", replicas=10**9), "number of pods"),
    ],
)
def test_bad_input_names_its_cause(run, document, cause):
    with pytest.raises(PumiceError, match=cause):
        run(NODE, document)


def test_one_namespace_in_the_input_does_not_hold_up_the_others(run):
    other = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "other"}}
    assert run(NODE, other, job("training")).summary.started == 1


def test_pods_get_claims_from_a_template_and_free_them(run):
    claim = devices.claim("pair", devices.exactly(2))
    template = claim | {"kind": "ResourceClaimTemplate", "spec": {"spec": claim["spec"]}}
    jobs = [job(name, gpu=0, runs_for="1h") for name in ("first", "second")]
    for each in jobs:
        spec = each["spec"]["tasks"][0]["template"]["spec"]
        spec["resourceClaims"] = [{"name": "gpus", "resourceClaimTemplateName": "pair"}]
    outcome = run(NODE, devices.device_class(), devices.resource_slice("a", 3), template, *jobs)
    assert [each.started for each in outcome.jobs] == [0, HOUR]


@pytest.mark.parametrize("period", ["1m", "10m"])
def test_windows_open_and_close_on_time_and_the_simulation_still_ends(run, period):
    arguments = {"tdm.revocable-zone.day": "10:00-12:00", "tdm.evict.period": period}
    config = f"actions: allocate, shuffle\ntiers: [{{plugins: [{{name: tdm, arguments: {arguments}}}]}}]"
    node = m.node("a", gpu=8, labels={keys.REVOCABLE_ZONE: "day"})

    def guest(name, runs_for):
        notes = {keys.REVOCABLE_ZONE: "*"}
        return m.job(name, [m.task("w", gpu=8, runs_for=runs_for, annotations=notes)])

    outcome = run(node, guest("first", "90m"), guest("second", "90m"), job("never"), config=config)
    assert (outcome.ending, outcome.duration) == (Ending.AT_REST, 35.5 * HOUR)
    if period == "1m":
        assert run(node, guest("too-long", "3h"), config=config).ending is Ending.LOOP
