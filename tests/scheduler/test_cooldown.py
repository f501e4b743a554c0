import pytest

from pumice.api import keys
from pumice.api.effects import Delete
from pumice.api.eviction_counts import Count, read_counts, tallies, write_counts
from pumice.api.meta import Object, ObjectMeta
from pumice.simulator.faults import Faults
from tests.support import manifests
from tests.support.cluster import Cluster

CAP, TIME = keys.MAX_COOLDOWN_TIMES, keys.COOLDOWN_TIME
ACTIONS = ("preempt", "reclaim", "gangpreempt", "gangreclaim")
PLACES = ("labels", "annotations")


def make(action="preempt", tier=0, cdp="{name: cdp}", cpu=4):
    tiers = [["{name: priority}", "{name: gang, enablePreemptable: false, enableReclaimable: false}"], [], []]
    tiers[1] += ["{name: predicates}", "{name: nodeorder}"]
    if "reclaim" in action:
        tiers[1].append("{name: proportion, enableJobEnqueued: false}")
    tiers[tier].append(cdp)
    listed = "".join(f"  - plugins: [{', '.join(plugins)}]\n" for plugins in tiers if plugins)
    cluster = Cluster(f"actions: enqueue, allocate, {action}, backfill\ntiers:\n{listed}")
    cluster.add_priority_class("high", 100)
    cluster.add_queue("other", weight=1000)
    cluster.add_nodes(1, cpu=cpu)
    cluster.rival = {"queue": "other"} if "reclaim" in action else {"priority_class": "high"}
    return cluster


def mark(cluster, target, value, key=CAP, place="annotations"):
    return cluster.patch(target, {"metadata": {place: {key: value}}})


def rounds(cluster, count, cpu=3, between=lambda: None):
    """Rivals come one at a time. Gives how many got to run; the first that does not stays."""
    for number in range(count):
        cluster.advance("30s")
        between()
        cluster.advance("30s")
        rival = cluster.last = cluster.add_gang(f"rival-{cluster.now:.0f}", cpu=cpu, **cluster.rival)
        cluster.advance("90s")
        if not rival.running:
            return number
        for each in (*rival.pods, rival):
            cluster.delete(each)
    return count


def counts(holder):
    return {key: count.evictions for key, count in read_counts(holder.object).items()}


def policy(event, action, **more):
    return {"policies": [{"event": event, "action": action, **more}]}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("action", "on_job"), [(a, a.startswith("gang")) for a in ACTIONS])
def test_the_waiting_job_goes_ahead_when_the_cooldown_ends_with_no_other_event(action, on_job, place):
    cluster = make(action)
    low = cluster.submit("low", cpu=4, **({} if on_job else {place: {TIME: "60s"}}))
    if on_job:
        mark(cluster, low, "60s", TIME, place)
    cluster.advance("2s")
    rival = cluster.add_gang("rival", cpu=3, **cluster.rival)
    cluster.advance("57s")
    assert low.running == 1
    assert TIME in rival.waiting_on
    cluster.advance("5s")
    assert (low.running, rival.running) == (0, 1)


def test_time_spent_waiting_for_a_node_does_not_use_up_the_cooldown():
    cluster = make()
    blocker = cluster.add_pod("blocker", cpu=4, node="node-0")
    low = cluster.add_gang("low", cpu=4, annotations={TIME: "60s"})
    cluster.advance("5m")
    assert low.running == 0
    cluster.delete(blocker, grace=0)
    cluster.advance("2s")
    rival = cluster.add_gang("rival", cpu=3, **cluster.rival)
    cluster.advance("55s")
    assert (low.running, rival.running) == (1, 0)
    cluster.advance("10s")
    assert (low.running, rival.running) == (0, 1)


def test_a_cooling_pod_is_not_restarted_by_the_eviction_of_a_peer():
    cluster = make()
    tasks = [manifests.task("ps", cpu=2, labels={TIME: "10m"}), manifests.task("worker", cpu=2)]
    low = cluster.submit("low", tasks=tasks, job_spec=policy("PodEvicted", "RestartJob"))
    assert rounds(cluster, 1, cpu=2) == 0
    cluster.advance("10m")
    assert (low.running, cluster.last.running) == (0, 1)


@pytest.mark.parametrize("tier", range(3))
@pytest.mark.parametrize("action", ACTIONS)
def test_every_action_evicts_exactly_as_often_as_the_cap_allows_in_any_tier(action, tier):
    cluster = make(action, tier)
    low = mark(cluster, cluster.submit("low", cpu=4), "2", place=PLACES[tier % 2])
    assert rounds(cluster, 4) == 2
    assert (low.running, counts(low)) == (1, {"low-worker-0": 2})
    assert f"{CAP} (evicted 2 times already)" in cluster.last.waiting_on


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("own", "allowed"), [("1", 1), ("3", 3), ("0", 4), ("-1", 4), ("many", 2)])
def test_a_valid_cap_on_the_template_wins_over_the_jobs(place, own, allowed):
    cluster = make()
    mark(cluster, cluster.submit("low", cpu=4, **{place: {CAP: own}}), "2")
    assert rounds(cluster, 4) == allowed


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("on_group", [True, False])
def test_a_plain_pod_that_comes_back_to_its_podgroup_keeps_its_count(place, on_group):
    cluster = make()
    group = cluster.apply(manifests.pod_group("low", 1))
    own = {} if on_group else {place: {CAP: "2"}}
    if on_group:
        mark(cluster, group, "2", place=place)
    assert rounds(cluster, 4, between=lambda: cluster.add_pod("solo", group="low", cpu=4, **own)) == 2
    assert counts(group) == {"solo": 2}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("on_owner", [True, False])
@pytest.mark.parametrize("kind", ["StatefulSet", "ReplicaSet"])
def test_a_workloads_pods_are_counted_by_name_or_together_if_names_are_generated(kind, on_owner, place):
    cluster = make()
    metadata = {"name": "web", "namespace": "default", place: {CAP: "2"} if on_owner else {}}
    owner = cluster.apply(
        {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": {"replicas": 2}}
    )

    def replace_pods():
        for index in range(2):
            name = f"web-{index}" if kind == "StatefulSet" else f"web-{cluster.now:.0f}x{index}"
            pod = manifests.pod(name, cpu=2, **({} if on_owner else {place: {CAP: "2"}}))
            pod["metadata"] |= {"generateName": "web-", "ownerReferences": [owner.object.as_owner()]}
            cluster.apply(pod)

    assert rounds(cluster, 4, between=replace_pods) == 2
    assert counts(owner.group) == ({"web-0": 2, "web-1": 2} if kind == "StatefulSet" else {"role/": 2})


@pytest.mark.parametrize(
    "policies",
    [
        policy("PodEvicted", "RestartJob"),
        policy("*", "RestartJob"),
        policy("PodEvicted", "RestartTask"),
        policy("PodEvicted", "RestartJob", timeout="20s"),
        policy("PodPending", "RestartJob", timeout="40s") | {"maxRetry": 20},
    ],
    ids=str,
)
def test_an_eviction_that_restarts_the_job_counts_for_all_its_pods(policies):
    cluster = make()
    low = mark(cluster, cluster.submit("low", 4, job_spec=policies), "2")
    assert rounds(cluster, 4, cpu=1) == 2
    assert counts(low) == {f"low-worker-{index}": 2 for index in range(4)}
    assert low.running == 4


@pytest.mark.parametrize("trigger", [{"event": "PodFailed"}, {"exitCode": 1}], ids=str)
def test_peers_that_fail_for_want_of_the_victim_restart_the_job_at_most_as_often(trigger):
    cluster = make()
    restart = {"policies": [{**trigger, "action": "RestartJob"}]}
    tasks = [manifests.task("master", task_spec=restart), manifests.task("worker", 3, stops_after="10s")]
    low = mark(cluster, cluster.submit("low", tasks=tasks), "1")
    cluster.advance("5s")
    mark(cluster, low.pods[0], "false", keys.PREEMPTABLE)
    rival = cluster.add_gang("first", runs_for="30s", **cluster.rival)
    cluster.advance("5s")
    cluster.patch(low.pods[0], {"metadata": {"annotations": {keys.RUN_FOR: "0s", keys.EXIT_CODE: "1"}}})
    cluster.advance("2m")
    assert (rival.pods[0].phase, low.status["version"], low.running) == ("Succeeded", 1, 4)
    assert rounds(cluster, 1, cpu=1) == 0


def test_a_restart_of_a_partition_counts_for_that_partition_alone():
    cluster = make()
    spec = {"partitionPolicy": {"totalPartitions": 2, "partitionSize": 2}}
    tasks = [manifests.task("worker", 4, task_spec=spec | policy("PodEvicted", "RestartPartition"))]
    low = mark(cluster, cluster.submit("low", tasks=tasks), "1")
    assert rounds(cluster, 1, cpu=1) == 1
    assert sorted(counts(low)) in (["low-worker-0", "low-worker-1"], ["low-worker-2", "low-worker-3"])
    assert rounds(cluster, 3, cpu=1) == 1


def test_a_restart_counts_for_pods_that_have_finished_or_do_not_exist_yet():
    cluster = make()
    tasks = [
        manifests.task("prepare", cpu=None, runs_for="1s"),
        manifests.task("train", cpu=4),
        manifests.task("stuck", cpu=None, starts_after="never"),
        manifests.task("report", cpu=None, task_spec={"dependsOn": {"name": ["stuck"]}}),
    ]
    low = mark(cluster, cluster.submit("low", tasks=tasks, job_spec=policy("PodEvicted", "RestartJob")), "1")
    assert rounds(cluster, 2) == 1
    assert counts(low) == {f"low-{task['name']}-0": 1 for task in tasks}


def test_without_a_policy_each_pod_has_its_own_count():
    cluster = make()
    low = mark(cluster, cluster.submit("low", 4, min_available=1), "1")
    assert rounds(cluster, 6, cpu=1) == 4
    assert set(counts(low).values()) == {1}


def test_deletions_and_failures_do_not_count_and_nothing_but_a_reset_erases_the_count():
    cluster = make()
    low = mark(
        cluster, cluster.submit("low", cpu=4, job_spec=policy("*", "RestartJob") | {"maxRetry": 9}), "1"
    )
    cluster.advance("5s")
    cluster.delete(low.pods[0])
    cluster.advance("1m")
    cluster.patch(low.pods[0], {"metadata": {"annotations": {keys.RUN_FOR: "0s", keys.EXIT_CODE: "1"}}})
    cluster.advance("1m")
    assert (low.status["retryCount"], counts(low)) == (2, {})
    assert rounds(cluster, 1) == 1
    cluster.restart()
    mark(cluster, low, "edited", "team")
    assert rounds(cluster, 1) == 0


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("key", "value"), [(keys.EVICTION_COUNTS, None), (CAP, None), (CAP, "2")])
def test_a_reset_or_a_looser_cap_wakes_the_waiting_job(key, value, place):
    cluster = make()
    low = mark(cluster, cluster.submit("low", cpu=4), "1", place=place)
    assert rounds(cluster, 2) == 1
    mark(cluster, low, value, key, place if key == CAP else "annotations")
    cluster.advance("2s")
    assert cluster.last.running == 1


def test_counts_that_cannot_be_read_protect_and_say_so():
    cluster = make()
    mark(cluster, mark(cluster, cluster.submit("low", cpu=4), "1"), '{"version": 2}', keys.EVICTION_COUNTS)
    assert rounds(cluster, 1) == 0
    assert "cannot be read" in cluster.last.waiting_on


def test_switched_off_for_an_action_it_counts_but_does_not_protect():
    cluster = make(cdp="{name: cdp, enablePreemptable: false}")
    low = mark(cluster, cluster.submit("low", cpu=4), "1")
    assert rounds(cluster, 2) == 2
    assert counts(low) == {"low-worker-0": 2}


def test_nothing_is_evicted_while_the_count_cannot_be_stored():
    cluster = make()
    low = mark(cluster, cluster.submit("low", cpu=4), "1")
    cluster.refuse(lambda request: 503 if keys.EVICTION_COUNTS in str(getattr(request, "body", "")) else None)
    assert rounds(cluster, 1) == 0
    assert not any(isinstance(write.effect, Delete) for write in cluster.writes)
    cluster.refuse(None)
    cluster.advance("1m")
    assert (cluster.last.running, counts(low)) == (1, {"low-worker-0": 1})


@pytest.mark.parametrize("when", ["crash_before_write", "crash_after_write"])
@pytest.mark.parametrize("policies", [{}, policy("PodEvicted", "RestartJob")], ids=str)
def test_one_eviction_counts_once_whichever_write_the_crash_comes_at(when, policies):
    def play(crash_at):
        cluster = make()
        low = mark(cluster, cluster.submit("low", 2, cpu=2, job_spec=policies), "2")
        cluster.advance("5s")
        before = len(cluster.writes)
        cluster.inject(Faults(**{when: crash_at and before + crash_at}))
        rival = cluster.add_gang("first", cpu=4, **cluster.rival)
        cluster.advance("1m")
        assert (rival.running, counts(low)) == (1, {"low-worker-0": 1, "low-worker-1": 1}), crash_at
        return len(cluster.writes) - before

    for crash_at in range(1, play(None) + 1):
        play(crash_at)


@pytest.mark.parametrize("seed", range(6))
def test_the_cap_is_exact_under_every_fault(seed):
    cluster = make(ACTIONS[seed % 4])
    low = mark(cluster, cluster.submit("low", 2, cpu=2, job_spec=policy("PodEvicted", "RestartJob")), "2")
    cluster.inject(Faults.everything(seed))
    assert rounds(cluster, 4) == 2
    assert (low.status["version"], set(counts(low).values())) == (2, {2})


def test_the_counts_of_thirty_thousand_pods_fit_in_an_annotation_and_read_back():
    many = {f"{'long-name' * 5}-worker-{index}": Count(1 + index % 3, ("abcd",)) for index in range(30_000)}
    many |= {
        "solo": Count(1, ("efgh",)),
        "a-07": Count(1),
        "a-7": Count(2),
        "role/x-1": Count(3, ("a" * 8,) * 2),
    }
    annotations = write_counts(Object(), many).body["metadata"]["annotations"]
    assert len(annotations[keys.EVICTION_COUNTS]) < 200 * 1024
    assert read_counts(Object(metadata=ObjectMeta(annotations=annotations))) == many


def test_pods_with_the_same_count_and_limit_share_a_row():
    cluster = make()
    tasks = [manifests.task("ps", annotations={CAP: "3"}), manifests.task("worker", 3)]
    low = mark(cluster, cluster.submit("low", tasks=tasks, job_spec=policy("PodEvicted", "RestartJob")), "1")
    assert rounds(cluster, 2) == 1
    rows = [(row.pods, row.evictions, row.limit, row.protected) for row in tallies(low.object)]
    assert rows == [("low-ps-0", 1, 3, False), ("low-worker-[0-2]", 1, 1, True)]


def test_an_invalid_value_is_warned_of_once_for_each_object_and_value():
    def warnings(handle):
        return [event.message for event in handle.events if event.warning and "Ignored" in event.message]

    cluster = make()
    job = mark(cluster, cluster.submit("job", 2, labels={CAP: "two"}), "60", TIME)
    group = mark(cluster, cluster.add_gang("group", annotations={CAP: "1_0"}), "1.5")
    cluster.advance("5s")
    cluster.restart()
    cluster.advance("5s")
    assert warnings(job) == [
        f"Ignored {TIME}: '60' is not a duration such as 600s",
        f"Ignored {CAP}: 'two' is not a whole number",
    ]
    assert [len(warnings(each)) for each in (job.group, *job.pods, group, *group.pods)] == [0, 0, 0, 1, 1]
    assert (job.running, group.running) == (2, 1)

    mark(cluster, group, "x")
    cluster.advance("5s")
    mark(cluster, group, "2")
    cluster.advance("5s")
    assert len(warnings(group)) == 2
    assert keys.COOLDOWN_WARNINGS not in group.annotations


def test_two_claims_at_once_cannot_both_spend_the_last_of_a_shared_count():
    cluster = make()
    group = mark(cluster, cluster.apply(manifests.pod_group("web", 1)), "1")
    for name in "abcd":
        pod = manifests.pod(f"web-{name}", group="web")
        pod["metadata"]["generateName"] = "web-"
        cluster.apply(pod)
    cluster.advance("5s")
    rivals = [cluster.add_gang(name, **cluster.rival) for name in ("one", "two")]
    cluster.advance("1m")
    assert (group.running, sorted(rival.running for rival in rivals)) == (3, [0, 1])
    assert counts(group) == {"role/": 1}
