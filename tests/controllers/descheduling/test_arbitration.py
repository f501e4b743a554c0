import pytest

from pumice.api import keys
from pumice.api.inputs import Seen
from pumice.controllers.migration.rates import Rates
from pumice.controllers.migration.sizes import allowance
from pumice.runtime.store import Store
from pumice.simulator.faults import Faults
from tests.controllers.descheduling.scene import abort, cluster_with, migrate, passed, replica_set, settings

FORBIDDEN = ("Failed", "ForbiddenMigratePod")


def verdict(cluster, pod):
    cluster.advance("5s")
    job = migrate(cluster, pod)
    cluster.advance("2s")
    return job


@pytest.mark.parametrize("faults", [None, *map(Faults.everything, range(3))])
def test_ten_jobs_for_one_node_all_finish_two_at_a_time(faults):
    cluster = cluster_with()
    pods = [replica_set(cluster, f"web{n}", [0, 1], stops_after="3s")[0] for n in range(10)]
    cluster.advance("5s")
    cluster.inject(faults)
    jobs = [migrate(cluster, pod, paused=False, mode="EvictDirectly") for pod in pods]
    most = 0
    while not all(job.object.finished for job in jobs) and cluster.now < jobs[0].object.created + 300:
        cluster.advance(0.5)
        most = max(most, len(passed(jobs)))
    assert [job.phase for job in jobs] == ["Succeeded"] * 10
    assert most == 2


@pytest.mark.parametrize(
    ("arguments", "nodes", "limit", "most"),
    [
        ({}, [0] * 40, "maxMigratingPerNode", 2),
        ({"maxMigratingGlobally": 1}, [0, 1, 2] * 14, "maxMigratingGlobally", 1),
        ({"maxMigratingPerNamespace": 3}, [0, 1, 2] * 14, "maxMigratingPerNamespace", 3),
        ({}, [0, 1, 2] * 14, "maxMigratingPerWorkload", 4),
        ({"maxMigratingPerWorkload": "50%"}, [0, 1, 2] * 2, "maxUnavailablePerWorkload", 2),
    ],
)
def test_a_limit_holds_jobs_back_says_so_once_and_outlives_a_restart(arguments, nodes, limit, most):
    cluster = cluster_with(**arguments)
    pods = replica_set(cluster, "web", nodes)
    cluster.advance("5s")
    jobs = [migrate(cluster, pod) for pod in pods[:6]]
    cluster.advance("5s")
    assert len(passed(jobs)) == most
    waiting = [job for job in jobs if job.name not in passed(jobs)]
    assert all(f"limit of {most} ({limit})" in job.status["message"] for job in waiting)

    before = len(cluster.writes)
    cluster.restart()
    cluster.advance("1m")
    assert not [write for write in cluster.writes[before:] if "arbiter" in write.component]

    abort(cluster, cluster.get("PodMigrationJob", passed(jobs)[0]))
    cluster.advance("2s")
    assert len(passed(jobs)) == most
    assert not any(job.status.get("message") for job in waiting if job.name in passed(jobs))


@pytest.mark.parametrize(
    ("arguments", "annotations"),
    [
        ({"skipEvictionGates": ["MaxMigratingPerNode"]}, {}),
        ({"maxMigratingPerNode": 0}, {}),
        ({}, {keys.EVICT: ""}),
    ],
)
def test_a_limit_can_be_lifted(arguments, annotations):
    cluster = cluster_with(**arguments)
    pods = replica_set(cluster, "web", [0] * 40, annotations=annotations)
    cluster.advance("5s")
    jobs = [migrate(cluster, pod) for pod in pods[:4]]
    cluster.advance("2s")
    assert len(passed(jobs)) == 4


def test_an_unready_sibling_holds_a_job_back_but_may_itself_move():
    cluster = cluster_with()
    first, second, _ = replica_set(cluster, "web", [0, 1, 2])
    cluster.advance("5s")
    cluster.patch(second, {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    assert "maxUnavailablePerWorkload" in verdict(cluster, first).status["message"]
    assert passed([verdict(cluster, second)])


def test_a_job_still_counts_on_its_node_when_its_pod_has_gone():
    cluster = cluster_with(maxMigratingPerNode=1)
    first, second = (replica_set(cluster, name, [0, 1])[0] for name in ("web", "api"))
    verdict(cluster, first)
    cluster.delete(first, grace=0)
    cluster.restart()
    assert "node node-0" in verdict(cluster, second).status["message"]


def test_a_pod_has_one_job_at_a_time():
    cluster = cluster_with()
    pod = replica_set(cluster, "web", [0, 1], annotations={keys.EVICT: "true"})[0]
    jobs = [migrate(cluster, pod, name) for name in ("a", "b")]
    cluster.advance("2s")
    assert passed(jobs) == ["a"]
    assert 'PodMigrationJob "a"' in jobs[1].status["message"]


def test_the_cheapest_pods_go_first():
    cluster = cluster_with(maxMigratingGlobally=1)
    kinds = {
        "e": {"priority": 5},
        "d": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "1"}},
        "c": {"annotations": {keys.EVICTION_COST: "7"}},
        "b": {},
        "f": {"priority": 5500},
    }
    pods = [replica_set(cluster, name, [0, 1], **options)[0] for name, options in kinds.items()]
    cluster.advance("5s")
    pods.append(replica_set(cluster, "newest", [0, 1])[0])
    cluster.advance("5s")
    cluster.stop()
    jobs = [migrate(cluster, pod) for pod in pods]
    cluster.start()
    order = []
    for _ in jobs:
        cluster.advance("2s")
        order += passed(jobs)
        abort(cluster, cluster.get("PodMigrationJob", order[-1]))
    assert order == ["f-0", "newest-0", "b-0", "c-0", "d-0", "e-0"]


def volume(source):
    return {"volumes": [{"name": "data", **source}]}


@pytest.mark.parametrize(
    ("gate", "options", "strict", "lenient"),
    [
        ("SystemCritical", {"priority": 2_000_000_000}, {}, {"evictSystemCriticalPods": True}),
        ("LocalStorage", volume({"emptyDir": {}}), {}, {"evictLocalStoragePods": True}),
        ("LocalStorage", volume({"hostPath": {"path": "/data"}}), {}, {"evictLocalStoragePods": True}),
        ("PVC", volume({"persistentVolumeClaim": {"claimName": "data"}}), {"ignorePvcPods": True}, {}),
        (
            "PriorityThreshold",
            {"priority": 9},
            {"priorityThreshold": {"value": 9}},
            {"priorityThreshold": {"value": 10}},
        ),
        ("PriorityThreshold", {}, {"priorityThreshold": {"name": "missing"}}, {}),
        ("LabelSelector", {}, {"labelSelector": {"matchLabels": {"may": "move"}}}, {}),
        (
            "Namespaces",
            {},
            {"namespaces": {"exclude": ["default"]}},
            {"namespaces": {"include": ["default"]}},
        ),
        ("NodeFit", {"nodeSelector": {"kubernetes.io/hostname": "node-0"}}, {"nodeFit": True}, {}),
        (
            "ExpectedReplicas",
            {},
            {"maxMigratingPerWorkload": 2},
            {"maxMigratingPerWorkload": 2, "skipCheckExpectedReplicas": True},
        ),
    ],
)
def test_a_filter_fails_the_job_and_each_way_to_lift_it_works(gate, options, strict, lenient):
    def judged(arguments, **more):
        cluster = cluster_with(**arguments)
        return verdict(cluster, replica_set(cluster, "web", [0, 1], **options, **more)[0])

    job = judged(strict)
    assert (job.phase, job.status["reason"]) == FORBIDDEN
    assert f"(filter {gate})" in job.status["message"]
    assert job.reasons == ["ForbiddenMigratePod"]
    assert passed([judged(lenient)])
    assert passed([judged({**strict, "skipEvictionGates": [gate]})])
    assert passed([judged(strict, annotations={keys.EVICT: "true"})])


def test_pods_that_nothing_would_replace_elsewhere_are_refused():
    cluster = cluster_with()
    pods = {
        "DaemonSet": replica_set(cluster, "agent", [0, 1], kind="DaemonSet")[0],
        "only replica": replica_set(cluster, "lone", [0])[0],
        "evictAllBarePods": cluster.add_pod("bare", node="node-0"),
        "mirror": cluster.add_pod("etcd", node="node-0", annotations={"kubernetes.io/config.mirror": "x"}),
        "eviction-cost": replica_set(cluster, "dear", [0, 1], annotations={keys.EVICTION_COST: "2147483647"})[
            0
        ],
    }
    for word, pod in pods.items():
        job = verdict(cluster, pod)
        assert (job.phase, job.status["reason"]) == FORBIDDEN
        assert word in job.status["message"]


def test_a_gang_that_moves_whole_is_one_unit_whatever_the_limits():
    cluster = cluster_with(maxMigratingPerNode=1, maxMigratingGlobally=2)
    gang = cluster.submit("train", pods=8)
    cluster.advance("5s")
    refused = verdict(cluster, gang.pods[7])
    assert keys.MIGRATE in refused.status["message"]
    cluster.patch(gang, {"metadata": {"annotations": {keys.MIGRATE: "gang"}}})
    first, second = (verdict(cluster, pod) for pod in gang.pods[:2])
    assert passed([first, second]) == [first.name]
    assert first.name in second.status["message"]


def test_a_volcano_job_is_as_large_as_its_tasks():
    cluster = cluster_with(maxMigratingPerNode=0)
    job = cluster.submit("sweep", pods=30, min_available=1)
    cluster.advance("5s")
    jobs = [migrate(cluster, pod) for pod in job.pods[:5]]
    cluster.advance("2s")
    assert len(passed(jobs)) == 3


@pytest.mark.parametrize(
    ("limit", "replicas", "allowed"),
    [
        (None, 3, 1),
        (None, 4, 2),
        (None, 10, 2),
        (None, 29, 2),
        (None, 30, 3),
        ("10%", 5, 1),
        ("25%", 15, 3),
        (3, 9, 3),
    ],
)
def test_a_workload_limit_is_rounded_down_to_at_least_one(limit, replicas, allowed):
    assert allowance(limit, replicas) == allowed


def rates_for(cluster, **arguments):
    store = Store()
    for found in [*cluster.list("Pod"), *cluster.list("ReplicaSet"), *cluster.list("PodMigrationJob")]:
        list(store.apply(Seen(found.kind, found.object)))
    rates = Rates(settings(**arguments), store)
    return lambda job, now: rates.take(job.object, cluster.get("Pod", job.name).object, now)


def test_a_job_pays_its_workload_once_and_the_eviction_rate_each_time():
    cluster = cluster_with()
    first, second, urgent, _ = (migrate(cluster, pod) for pod in replica_set(cluster, "web", [0, 0, 1, 1]))
    cluster.patch(urgent, {"metadata": {"annotations": {keys.EVICT: "true"}}})
    take = rates_for(cluster, evictQPS="2")
    assert [take(first, 0), take(first, 0), take(first, 0.5)] == [None, 0.5, None]
    assert [take(second, 10), take(urgent, 10), take(second, 20), take(second, 150)] == [150, None, 150, None]


def test_a_namespace_has_a_burst_and_then_a_rate():
    cluster = cluster_with()
    jobs = [migrate(cluster, replica_set(cluster, name, [0, 1])[0]) for name in "abc"]
    limiter = {"duration": "1m", "maxMigrating": 3, "burst": 2}
    take = rates_for(cluster, evictQPS=0, objectLimiters={"namespace": limiter})
    assert [take(job, 0) for job in jobs] == [None, None, 20]


def test_a_restart_does_not_forget_a_workloads_last_eviction():
    cluster = cluster_with()
    pods = replica_set(cluster, "web", [0, 0, 1, 1])
    cluster.advance("5s")
    migrate(cluster, pods[0], paused=False, mode="EvictDirectly")
    cluster.advance("10s")
    cluster.restart()
    job = migrate(cluster, pods[1], paused=False, mode="EvictDirectly")
    cluster.advance("2m")
    assert (pods[0].exists, pods[1].exists) == (False, True)
    cluster.advance("1m")
    assert job.phase == "Succeeded"
