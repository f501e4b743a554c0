"""Plans carried out by the real scheduler and controllers."""

import pytest

from pumice.api import keys
from pumice.api.effects import Record
from pumice.api.errors import PumiceError
from pumice.controllers.descheduler.config import parse_descheduler_config
from pumice.core import Options, build_core
from pumice.defragment.plan import FIRST_HOLD
from pumice.defragment.settings import Arguments, Settings
from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster
from tests.support.scattered import MIGRATION, scatter


def scattered(*layout, pods=1, arguments=None, **options):
    settings = Settings(Arguments(**{"min_wait": "1m", **(arguments or {})}), MIGRATION)
    cluster = Cluster(migration=MIGRATION, defragment=settings)
    scatter(cluster, *layout, **options)
    return cluster, cluster.submit("big", pods, gpu=8)


def holds(cluster):
    return [hold for hold in cluster.list("Reservation") if keys.DEFRAGMENT in hold.labels]


def small_pods(cluster):
    return {pod.uid: pod for pod in cluster.list("Pod") if pod.name.startswith("n")}


def until_held(cluster):
    for _ in range(120):
        cluster.advance("1s")
        if cluster.list("PodMigrationJob"):
            return
    raise AssertionError("no plan began")


def test_pods_move_and_the_gang_starts_on_the_nodes_that_were_held():
    cluster, big = scattered([1, 1, 1], [1, 1, 1], [2, 2, 1], [2, 2, 1], pods=2)
    cluster.advance("50s")
    assert not cluster.list("Reservation")
    cluster.advance("2m")
    assert (big.running, sorted(big.nodes)) == (2, ["node-0", "node-1"])
    assert [job.phase for job in cluster.list("PodMigrationJob")] == ["Succeeded"] * 6
    assert [pod.phase for pod in small_pods(cluster).values()] == ["Running"] * 12
    assert not holds(cluster)
    assert [reason for reason in big.group.reasons if "Defrag" in reason] == ["Defragmenting", "Defragmented"]
    told = [
        w.effect
        for w in cluster.writes
        if isinstance(w.effect, Record) and w.effect.reason == "Defragmenting"
    ]
    assert sum("Moving off node-" in event.message for event in told) == 6


def test_small_pods_cannot_refill_a_held_node():
    cluster, big = scattered([2, 2], [2, 2], stops_after="20s")
    until_held(cluster)
    late = cluster.add_gang("late", gpu=1)
    cluster.advance("2m")
    assert (big.running, late.running) == (1, 0)


def test_a_target_avoids_a_held_node_that_has_room_to_spare():
    cluster, big = scattered([4], [4])
    cluster.add_node("wide", gpu=15)
    cluster.delete(big)
    cluster.add_gang("fixed", gpu=3, node="wide")
    cluster.advance("1s")
    big = cluster.submit("bigger", 2, gpu=8)
    cluster.advance("3m")
    assert sorted(big.nodes) == ["node-0", "wide"]
    assert cluster.get("Job", "n0-0").nodes == ["node-1"]


def test_a_gang_that_fills_its_quota_exactly_starts():
    cluster, big = scattered([4], [4])
    cluster.patch(cluster.get("Queue", "default"), {"spec": {"capability": {keys.GPU: "16"}}})
    cluster.advance("3m")
    assert big.running == 1


def test_a_dry_run_only_tells():
    cluster, big = scattered([4], [4], arguments={"dry_run": True})
    cluster.advance("3m")
    assert not cluster.list("Reservation") and not cluster.list("PodMigrationJob")
    assert big.group.reasons.count("DefragmentDryRun") == 1


def test_a_moved_workload_is_left_alone_for_its_cooldown():
    cluster, big = scattered([2], [], arguments={"cooldown": "30m"})
    cluster.delete(big)
    cluster.add_gang("fixed", gpu=1, node="node-1")
    cluster.advance("1s")
    big = cluster.submit("first", gpu=8)
    cluster.advance("3m")
    assert big.nodes == ["node-0"]
    cluster.delete(big)
    cluster.delete(cluster.get("Pod", "fixed-0"))
    cluster.advance("1m")
    cluster.add_gang("fixed-again", gpu=1, node="node-0")
    second = cluster.submit("second", gpu=8)
    cluster.restart()
    cluster.advance("20m")
    assert second.running == 0
    cluster.advance("20m")
    assert second.nodes == ["node-1"]


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ("leaves", None),
        ("called off", None),
        ("aborted", "could not be moved"),
        ("nothing", "did not start within 5m"),
    ],
)
def test_everything_is_released_and_nothing_moves_when_a_plan_ends_early(trouble, message):
    cluster, big = scattered([2], [6], [2, 2, 2], pods=1, arguments={"timeout": "5m"})
    before = small_pods(cluster)
    # The room for the targets goes between the plan and its first job.
    cluster.refuse(lambda request: 503 if "PodMigrationJob" in repr(getattr(request, "kind", "")) else None)
    cluster.advance("100s")
    assert [hold.phase for hold in holds(cluster)] == ["Waiting"]
    rival = cluster.add_gang("rival", 2, gpu=2)
    cluster.advance("1s")
    assert rival.running == 2
    cluster.refuse(None)
    until_held(cluster)
    (job,) = cluster.list("PodMigrationJob")
    if trouble == "leaves":
        cluster.delete(big)
    elif trouble == "called off":
        cluster.delete(cluster.get("Reservation", FIRST_HOLD))
    elif trouble == "aborted":
        cluster.patch(job, {"status": {"phase": "Aborted"}})
    cluster.advance("5m" if trouble == "nothing" else "10s")
    assert not cluster.list("Reservation")
    assert job.phase == "Aborted"
    assert small_pods(cluster).keys() == before.keys()
    if message:
        assert [message in e.message for e in big.group.events if e.reason == "DefragmentFailed"] == [True]


def test_a_crash_at_any_write_moves_each_pod_once_and_leaks_no_room():
    def story(**crash):
        cluster, big = scattered([2], [3], [5], [6], pods=2)
        cluster.advance("55s")
        start, before = len(cluster.writes), small_pods(cluster)
        cluster.inject(Faults(**{when: start + write for when, write in crash.items()}))
        cluster.advance("3m")
        after = small_pods(cluster)
        assert (big.running, len(after.keys() - before.keys())) == (2, 2), crash
        assert [pod.phase for pod in after.values()] == ["Running"] * 4, crash
        assert [job.phase for job in cluster.list("PodMigrationJob")] == ["Succeeded"] * 2, crash
        assert all(found.phase == "Succeeded" for found in cluster.list("Reservation")), crash
        assert cluster.simulation.crashes == len(crash)
        return cluster.writes[start:]

    for write, made in enumerate(story(), 1):
        if not isinstance(made.effect, Record):
            story(crash_after_write=write)


def configured(arguments, top=""):
    config = parse_descheduler_config(f"""
apiVersion: descheduler/v1alpha2
kind: DeschedulerConfiguration
{top}
profiles:
  - name: gpu
    plugins: {{balance: {{enabled: [{{name: Defragment}}]}}}}
    pluginConfig:
      - {{name: Defragment, args: {arguments}}}
      - {{name: MigrationController, args: {{skipCheckExpectedReplicas: true}}}}
""")
    return Options().with_descheduler(config)


@pytest.mark.parametrize(
    ("top", "running"), [("", 1), ("dryRun: true", 0), ("maxNoOfPodsToEvictTotal: 1", 0)]
)
def test_the_descheduler_configuration_switches_it_on(top, running):
    cluster = Cluster(core=lambda: build_core(configured("{minWait: 10s}", top))[0])
    scatter(cluster, [2, 2], [2, 2])
    big = cluster.submit("big", gpu=8)
    cluster.advance("2m")
    assert (big.running, len(cluster.list("PodMigrationJob"))) == (running, 2 * running)


def test_a_misspelt_argument_is_an_error_at_the_start():
    with pytest.raises(PumiceError, match=r"the args of Defragment: unknown .*minWiat"):
        configured("{minWiat: 1m}")


def test_a_gang_that_has_opted_in_moves_whole():
    cluster, big = scattered([], [], [])
    cluster.delete(big)
    cluster.add_gang("fixed", gpu=1, node="node-2")
    cluster.patch(cluster.get("Node", "node-2"), {"spec": {"unschedulable": True}})
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "pair"}}}
    preferred = {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]
    }
    pair = cluster.submit(
        "pair",
        2,
        gpu=2,
        labels={"app": "pair"},
        annotations={keys.MIGRATE: "gang"},
        affinity={"podAntiAffinity": preferred},
        job_spec={"policies": [{"event": "PodEvicted", "action": "RestartJob"}]},
    )
    cluster.advance("1s")
    assert sorted(pair.nodes) == ["node-0", "node-1"]
    cluster.patch(cluster.get("Node", "node-2"), {"spec": {"unschedulable": False}})
    before, big = {pod.uid for pod in pair.pods}, cluster.submit("bigger", gpu=8)
    cluster.advance("3m")
    assert (big.running, pair.running, pair.status.get("retryCount", 0)) == (1, 2, 0)
    assert not before & {pod.uid for pod in pair.pods}
    assert [job.phase for job in cluster.list("PodMigrationJob")] == ["Succeeded"]
    assert keys.DEFRAGMENTED_AT in pair.annotations


@pytest.mark.parametrize("seed", range(5))
def test_the_gang_starts_and_no_hold_is_left_despite_every_kind_of_fault(seed):
    cluster, big = scattered([2], [3], [5], [6], pods=2)
    cluster.inject(Faults.everything(seed))
    cluster.advance("10m")
    cluster.inject()
    cluster.advance("1m")
    assert big.running == 2
    assert [pod.phase for pod in small_pods(cluster).values()] == ["Running"] * 4
    assert all(found.phase == "Succeeded" for found in cluster.list("Reservation"))
