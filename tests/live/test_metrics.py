import asyncio
from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest

from pumice.api import keys
from pumice.controllers.descheduler.config import parse_descheduler_config
from pumice.core import Options, build_core
from pumice.live import metrics
from pumice.live.driver import Driver
from pumice.live.metrics import volcano
from tests.support import cards
from tests.support.cluster import Cluster
from tests.support.metrics import Scraper

GPU = "nvidia.com/gpu"


def config(actions="enqueue, allocate, backfill", quotas="{name: proportion}"):
    return f"""
actions: {actions}
tiers:
- plugins: [{{name: priority}}, {{name: gang}}]
- plugins: [{{name: predicates}}, {quotas}]
"""


@pytest.fixture
def scrape(cluster):
    return Scraper(cluster)


def evictions(scrape):
    return {rule: count for (_, rule), count in scrape.series("pumice_evictions_total").items() if count}


def test_queues_are_in_volcanos_units(cluster, scrape):
    cluster.add_nodes(2, gpu=8)
    cluster.add_queue("a", weight=3, capability={GPU: 10})
    cluster.add_gang("training", 2, queue="a", gpu=4, cpu=2, memory="1Gi")
    cluster.advance("1s")
    cluster.add_gang("next", 1, queue="a", gpu=4, cpu=1, memory="1Gi")
    cluster.advance("10s")

    assert scrape.series("volcano_queue_allocated_milli_cpu")["a",] == 4000
    assert scrape.series("volcano_queue_allocated_memory_bytes")["a",] == 2 * 2**30
    gpus = {
        what: scrape.series(f"volcano_queue_{what}_scalar_resources")["a", GPU]
        for what in ("allocated", "request", "deserved", "capacity", "real_capacity")
    }
    assert list(gpus.values()) == [8000, 12000, 10000, 10000, 10000]
    assert scrape.series("volcano_queue_weight")["a",] == 3
    assert scrape.series("volcano_queue_share")["a",] == 0.8
    assert scrape.series("volcano_queue_pod_group_running_count")["a",] == 1


def test_a_parent_queue_includes_its_children(cluster, scrape):
    cluster.configure(config(quotas="{name: capacity, enableHierarchy: true}"))
    cluster.add_nodes(1, gpu=8)
    cluster.add_queue("team", deserved={GPU: 4})
    cluster.add_queue("a", parent="team", deserved={GPU: 2})
    cluster.add_queue("orphan", parent="nobody")
    cluster.add_gang("training", 3, queue="a", gpu=1)
    cluster.advance("10s")

    assert scrape.series("volcano_queue_allocated_scalar_resources")["team", GPU] == 3000
    shares, overused = scrape.series("volcano_queue_share"), scrape.series("volcano_queue_overused")
    assert [(shares[name,], overused[name,]) for name in ("a", "team")] == [(1.5, 1), (0.75, 0)]


def test_waiting_gangs_show_their_reason_and_age(cluster, scrape):
    cluster.add_nodes(1, gpu=8)
    cluster.add_gang("big", 2, gpu=8)
    cluster.advance("1m")
    cluster.add_gang("lost", 1, queue="typo")
    cluster.add_gang("elastic", 2, min_member=1, cpu=1, gpu=5)
    cluster.advance("30s")

    assert scrape.series("pumice_waiting_jobs") == {("default", "Unschedulable"): 1, ("", "QueueNotFound"): 1}
    assert scrape.series("pumice_oldest_wait_seconds") == {("default",): 90, ("",): 30, ("root",): 0}
    assert scrape.series("volcano_unschedule_job_count") == {(): 2}
    assert scrape.series("volcano_unschedule_task_count") == {("big",): 2, ("lost",): 1}


def test_gpus_are_stranded_only_while_a_pod_waits_that_they_cannot_serve(cluster, scrape):
    cluster.add_nodes(2, gpu=8)
    cluster.add_gang("halves", 2, gpu=5)
    cluster.advance("5s")
    assert scrape.series("pumice_stranded_gpus") == {(GPU,): 0}

    cluster.add_gang("four", 1, gpu=4)
    cluster.advance("5s")
    assert scrape.series("pumice_stranded_gpus") == {(GPU,): 6}
    assert scrape.series("pumice_allocated_gpus") == {(GPU,): 10}


def test_gpu_seconds_count_a_job_that_came_and_went_between_scrapes(cluster, scrape):
    cluster.add_nodes(1, gpu=8)
    cluster.submit("short", pods=2, gpu=3, runs_for="100s")
    cluster.advance("10m")

    assert scrape.series("pumice_queue_gpu_seconds_total")["default", GPU] == pytest.approx(600, abs=12)
    assert scrape.series("volcano_job_completed_phase_count") == {("default/short", "default"): 1}
    assert scrape.series("volcano_controller_job_to_pod_creation_latency_milliseconds_count") == {(): 2}
    assert evictions(scrape) == {}


def test_a_gangs_latency_is_its_wait(cluster, scrape):
    cluster.add_gang("late", 2, gpu=1)
    cluster.advance("20s")
    cluster.add_nodes(1, gpu=8)
    cluster.advance("1m")

    assert scrape.series("volcano_e2e_job_scheduling_duration") == {("late", "default", "default"): 20_000}
    assert scrape.series("volcano_e2e_job_scheduling_latency_milliseconds_sum") == {(): 20_000}
    assert scrape.series("volcano_task_scheduling_latency_milliseconds_sum") == {("Bound",): 40_000}
    cycles = scrape.series("volcano_e2e_scheduling_latency_milliseconds_count")[()]
    assert scrape.series("volcano_action_scheduling_latency_milliseconds_count")["allocate",] == cycles > 0


def test_a_preemption_counts_each_victim_once(cluster, scrape):
    cluster.configure(config("enqueue, allocate, preempt"))
    cluster.add_nodes(1, gpu=8)
    cluster.add_priority_class("high", 100)
    cluster.add_gang("low", 4, min_member=1, gpu=2)
    cluster.advance("5s")
    cluster.add_gang("urgent", 1, priority_class="high", gpu=4)
    cluster.advance("2m")

    assert evictions(scrape) == {"preempt": 2}
    assert scrape.series("volcano_pod_preemption_victims") == {(): 2}
    assert scrape.series("volcano_eviction_transactions_total") == {("preempt",): 1}
    assert scrape.series("volcano_total_preemption_attempts") == {(): 1}


def test_a_restart_by_policy_counts_the_pods_that_it_takes(cluster, scrape):
    cluster.add_nodes(1)
    cluster.submit("job", pods=3, job_spec={"policies": [{"event": "PodEvicted", "action": "RestartJob"}]})
    cluster.advance("5s")
    cluster.delete(cluster.get("Pod", "job-worker-0"), grace=0)
    cluster.advance("1m")
    assert evictions(scrape) == {"job_policy": 2}


def test_series_end_with_their_objects(cluster, scrape):
    cluster.add_nodes(1, gpu=8)
    queue = cluster.add_queue("passing")
    jobs = [cluster.submit(f"passing-{gpu}", queue="passing", gpu=gpu) for gpu in (1, 9)]
    cluster.advance("10s")
    assert all(f'"{name}' in scrape.text for name in ('passing"', "passing-1", "passing-9"))

    for each in (*jobs, queue):
        cluster.delete(each)
        cluster.advance("1m")
    assert "passing" not in scrape.text


def test_series_of_jobs_are_bounded_and_keep_the_longest_waits(cluster, scrape, monkeypatch):
    monkeypatch.setattr(volcano, "MOST_JOBS", 2)
    for name in "edcba":
        cluster.add_gang(name, 1, gpu=1)
        cluster.advance("2s")

    assert set(scrape.series("volcano_unschedule_task_count")) == {("e",), ("d",)}
    assert scrape.series("volcano_unschedule_job_count") == {(): 5}
    assert scrape.series("pumice_metrics_omitted_objects")["waiting_job",] == 3


def test_shared_cards_show_what_their_pods_have(cluster, scrape):
    cluster.configure(cards.config(VGPUEnable="true"))
    cluster.apply(cards.vgpu_node("gpu", 1, memory=16000))
    cluster.add_gang("small", 2, extra=cards.vgpu(memory=3000, cores=20))
    cluster.advance("5s")

    names = ("shared_number", "allocated_memory", "allocated_cores", "memory_limit")
    found = [scrape.series(f"volcano_vgpu_device_{name}")["gpu", "gpu-0"] for name in names]
    assert found == [2, 6000, 40, 16000]
    by_pod = scrape.series("volcano_vgpu_device_memory_allocation_for_a_certain_pod")
    assert by_pod == {("gpu", "gpu-0", f"small-{n}"): 3000 for n in (0, 1)}


def scrape_of_a_leader(election=None):
    async def scrape():
        core, scheduler = build_core(Options())
        # Never run, so nothing reads its inbox.
        driver = Driver(core, SimpleNamespace(requests={}), election=election)
        driver.leading = True
        driver.ready.set()
        return generate_latest(metrics.measure(driver, core, scheduler, lambda: True)).decode()

    return asyncio.run(scrape())


def test_a_scrape_does_not_wait_for_a_stuck_core(monkeypatch):
    monkeypatch.setattr(metrics, "_PATIENCE", 0.01)
    text = scrape_of_a_leader()
    assert "pumice_leader 1.0" in text
    assert "pumice_core_responding 0.0" in text


def test_a_leader_past_its_renew_deadline_does_not_pass_for_one():
    text = scrape_of_a_leader(SimpleNamespace(in_force=False))
    assert "pumice_leader 0.0" in text
    assert "pumice_core_responding" not in text


@pytest.mark.parametrize(
    ("evictor", "rule"), [("DefaultEvictor", "descheduler"), ("MigrationController", "migration")]
)
def test_a_deschedulers_evictions_name_their_plugin(evictor, rule):
    chosen = f"{{disabled: [{{name: '*'}}], enabled: [{{name: {evictor}}}]}}"
    settings = parse_descheduler_config(f"""
apiVersion: descheduler/v1alpha2
kind: DeschedulerConfiguration
deschedulingInterval: 1m
profiles:
- name: p
  plugins: {{deschedule: {{enabled: [{{name: RemovePodsViolatingNodeTaints}}]}}, evict: {chosen}}}
""")
    cluster = Cluster(descheduler=settings, migration=settings.migration)
    scrape = Scraper(cluster)
    first = cluster.add_node("first")
    cluster.submit("job", annotations={keys.EVICT: "true"})
    cluster.advance("5s")
    cluster.add_node("second")
    cluster.patch(first, {"spec": {"taints": [{"key": "old", "effect": "NoSchedule"}]}})
    cluster.advance("5m")
    assert scrape.series("pumice_evictions_total")["RemovePodsViolatingNodeTaints", rule] == 1
