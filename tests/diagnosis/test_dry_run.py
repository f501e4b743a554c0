"""What a dry run foretells, compared with what the simulated cluster then does."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pumice.cli.job.dry_run import show
from pumice.diagnosis.dry_run import foretell
from tests.diagnosis.test_forecast import submit
from tests.diagnosis.test_why import snapshot
from tests.support import manifests
from tests.support.cluster import Cluster
from tests.support.evictions import config, evicted


def job(name="new", pods=1, gpu=8, **spec):
    return manifests.job(name, [manifests.task("worker", pods, gpu=gpu)], **spec)


def ask(cluster, manifest):
    (found,) = foretell([manifest], snapshot(cluster))
    return found


def assert_it_comes_true(cluster, manifest):
    found = ask(cluster, manifest)
    assert found.verdict == "Starts", found
    earlier = len(evicted(cluster))
    real = cluster.apply(manifest)
    if seconds := found.estimated_start.seconds:
        cluster.advance(seconds - 1)
        assert not real.bound
        cluster.advance(1)
    cluster.advance()
    assert {p.name: p.node for p in found.pods} == {p.name: p.node for p in real.pods if p.node}
    assert [(v.name, v.node) for v in found.evictions] == [
        (pod.name, pod.spec.node_name) for pod in evicted(cluster)[earlier:]
    ]
    return found


def busy(nodes=2, lasts=None):
    cluster = Cluster(config())
    cluster.add_nodes(nodes, gpu=8)
    cluster.add_priority_class("high", 100)
    for index in range(nodes):
        submit(cluster, f"old-{index}", lasts)
    return cluster


def test_a_job_that_fits_in_part_starts_now_with_that_part(cluster, capsys):
    cluster.add_nodes(2, gpu=8)
    cluster.advance("1s")
    show(assert_it_comes_true(cluster, job(pods=3, min_available=2)))
    assert capsys.readouterr().out.splitlines() == [
        "Job default/new would start now.",
        "Places 2 of 3 pods:",
        "  Node    Pods",
        "  node-0  new-worker-0",
        "  node-1  new-worker-1",
        "Evicts nobody.",
    ]


def test_a_job_with_no_pods_starts_on_a_full_cluster():
    assert assert_it_comes_true(busy(1), job(pods=0)).estimated_start.seconds == 0


def test_a_job_behind_others_has_a_time_a_node_and_the_reason_to_wait():
    cluster = busy(1, "1h")
    submit(cluster, "ahead", "30m")
    found = assert_it_comes_true(cluster, job())
    assert (found.estimated_start.seconds, found.evictions) == (5400 - 4, ())
    assert "nvidia.com/gpu" in found.message


def test_preemption_names_its_victim_and_waits_out_its_grace(capsys):
    found = assert_it_comes_true(busy(), job(priority_class="high"))
    assert (found.estimated_start.seconds, len(found.evictions)) == (30, 1)
    show(found)
    victim = found.evictions[0]
    row = [f"default/{victim.name}", victim.job, "default", victim.node, "now"]
    assert capsys.readouterr().out.splitlines()[-1].split() == row


def test_reclaim_names_the_queue_that_loses():
    cluster = busy()
    cluster.add_queue("vision")
    cluster.advance("1s")
    assert [v.queue for v in assert_it_comes_true(cluster, job(queue="vision")).evictions] == ["default"]


def test_jobs_of_one_file_compete_and_each_has_only_its_own_victims():
    jobs = [job("plain"), job("urgent", priority_class="high")]
    plain, urgent = foretell(jobs, snapshot(busy(1)))
    assert (plain.verdict, plain.pods, plain.evictions) == ("Waits", (), ())
    assert [victim.job for victim in urgent.evictions] == ["old-0"]


@pytest.mark.parametrize(
    ("manifest", "verdict", "words"),
    [
        (job(), "Waits", "unknown, as it waits for job default/old-0, which has no runningEstimate"),
        (job(pods=2), "Never", "even if all that runs had ended"),
        (job(queue="absent"), "Never", "absent"),
        (job(priority_class="absent"), "Never", "absent"),
        (job(min_available=2), "Invalid", "minAvailable"),
        (job(min_available="two"), "Invalid", "minAvailable"),
        (job(schedulerName="other"), "NotChecked", 'its scheduler is "other"'),
    ],
)
def test_a_job_that_does_not_start_is_told_why(manifest, verdict, words, capsys):
    cluster = busy(1)
    show(found := ask(cluster, manifest))
    assert (found.verdict, found.pods, found.evictions) == (verdict, (), ())
    assert words in capsys.readouterr().out
    real = cluster.apply(manifest)
    cluster.advance("5m")
    assert not real.bound


SHAPES = st.tuples(st.integers(1, 3), st.sampled_from([2, 4, 8]), st.sampled_from([None, "high"]))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.tuples(SHAPES, st.sampled_from(["5m", "11m"])), min_size=2, max_size=5), SHAPES)
def test_what_is_foretold_happens_on_any_cluster_whose_estimates_hold(others, shape):
    cluster = busy(3, "7m")
    for index, ((pods, gpu, _), lasts) in enumerate(others):
        submit(cluster, f"other-{index}", lasts, pods=pods, gpu=gpu)
    pods, gpu, priority = shape
    assert_it_comes_true(cluster, job(pods=pods, gpu=gpu, priority_class=priority))
