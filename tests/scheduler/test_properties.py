"""Random clusters and workloads. The simulator checks its invariants after every step."""

from hypothesis import given, settings
from hypothesis import strategies as st

from pumice.api.keys import GPU
from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster

QUEUES = ("default", "a", "b")

seeds = st.none() | st.integers(0, 10_000)
nodes = st.lists(st.sampled_from([1, 2, 4, 8]), min_size=1, max_size=4)
queue = st.fixed_dictionaries(
    {"weight": st.integers(1, 3)}, optional={"capability": st.integers(1, 12).map(lambda n: {GPU: str(n)})}
)
queues = st.fixed_dictionaries(dict.fromkeys(QUEUES, queue))
pod = st.sampled_from(
    [{"cpu": None}, {}, {"gpu": 1}, {"gpu": 1, "stops_after": "9s"}, {"gpu": 2}, {"gpu": 4}]
)
pauses = st.sampled_from([0, 0.3, 5, 40])
urgency = st.sampled_from([None, "high"])
gangs = st.tuples(
    st.just("gang"),
    st.lists(pod, min_size=1, max_size=4),
    st.integers(0, 2),
    st.sampled_from(QUEUES),
    urgency,
)
upsets = st.tuples(
    st.sampled_from(["Pod", "Pod", "PodGroup", "Node", "cordon", "restart"]), st.integers(0, 20)
)


def build(seed, gpus, queues):
    cluster = Cluster(faults=None if seed is None else Faults.everything(seed))
    cluster.add_priority_class("high", 100)
    for gpu in gpus:
        cluster.add_nodes(1, gpu=gpu)
    for name, spec in queues.items():
        cluster.add_queue(name, **spec)
    return cluster


def play(cluster, name, step):
    match step:
        case "gang", pods, spare, queue, priority:
            least = max(len(pods) - spare, 1)
            cluster.add_gang(name, pods, min_member=least, queue=queue, priority_class=priority)
        case "restart", _:
            cluster.restart()
        case "cordon", index if found := cluster.list("Node"):
            cluster.patch(found[index % len(found)], {"spec": {"unschedulable": True}})
        case kind, index if kind != "cordon" and (found := cluster.list(kind)):
            cluster.delete(found[index % len(found)])


@settings(max_examples=60)
@given(seeds, nodes, queues, st.lists(st.tuples(gangs | upsets, pauses), min_size=3, max_size=12))
def test_whatever_happens_each_waiting_pod_says_why_and_the_writes_end(seed, gpus, queues, steps):
    cluster = build(seed, gpus, queues)
    for index, (step, pause) in enumerate(steps):
        play(cluster, f"g{index}", step)
        cluster.advance(pause)
    cluster.inject()
    cluster.advance("4m")
    waiting = [pod for pod in cluster.list("Pod") if not pod.node]
    assert [pod for pod in waiting if not pod.waiting_on or pod.waiting_reason == "Unsupported"] == []
    cluster.assert_no_writes("3m")

    # Books that have drifted, or a missed wake-up, would make a fresh scheduler decide otherwise.
    cluster.restart()
    cluster.advance(10)
    assert [pod for pod in waiting if pod.node] == []


jobs = st.tuples(
    st.integers(1, 4), st.sampled_from([0, 1, 2, 4]), st.sampled_from(QUEUES), urgency, st.booleans()
)


@settings(max_examples=40)
@given(seeds, nodes, queues, st.lists(st.tuples(jobs, pauses), min_size=2, max_size=6))
def test_work_that_fits_an_empty_cluster_is_all_done_in_the_end(seed, gpus, queues, steps):
    cluster = build(seed, gpus, queues)
    submitted = []
    for index, ((pods, gpu, queue, priority, as_job), pause) in enumerate(steps):
        most = min(sum(gpus), int(queues[queue].get("capability", {}).get(GPU, 99)))
        gpu = min(gpu, max(gpus), most)
        pods = min(pods, most // gpu, sum(n // gpu for n in gpus)) if gpu else pods
        submit = cluster.submit if as_job else cluster.add_gang
        submitted.append(
            submit(f"g{index}", pods, gpu=gpu, queue=queue, priority_class=priority, runs_for="20s")
        )
        cluster.advance(pause)
    cluster.advance(30)
    cluster.inject()
    cluster.advance("6m")
    assert [work for work in submitted if work.phase != "Completed"] == []
    assert [cluster.get("Queue", name).status["allocated"]["cpu"] for name in QUEUES] == ["0"] * 3
    cluster.assert_no_writes("3m")
