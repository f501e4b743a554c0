import pytest

from benchmarks.packing import run
from benchmarks.packing_pods import generated
from pumice.api.effects import Bind
from pumice.scheduler.config import PRESETS
from pumice.scheduler.plugins.fragmentation.mix import Demand, Gpus, Mix
from tests.support.cards import ASSIGNED, vgpu, vgpu_node
from tests.support.cluster import Cluster


@pytest.fixture
def cluster():
    return Cluster(PRESETS["gpu-cluster"].read_text())


def place(cluster, name, on=None, **options):
    selector = {"nodeSelector": {"kubernetes.io/hostname": on}} if on else {}
    pod = cluster.add_pod(name, **options, **selector)
    cluster.advance("2s")
    return pod


def cards(pod):
    return [entry.partition(",")[0] for entry in pod.annotations[ASSIGNED].split(":")[:-1]]


@pytest.mark.parametrize("restart", [False, True])
def test_a_pod_without_gpus_leaves_the_cpu_that_free_gpus_need(cluster, restart):
    cluster.add_node("lean", gpu=4, cpu=32)
    cluster.add_node("rich", gpu=4, cpu=128)
    place(cluster, "first", on="lean", gpu=1, cpu=8)
    if restart:
        cluster.restart()
    assert place(cluster, "loader", cpu=20).node == "rich"
    assert all(place(cluster, f"trainer-{n}", gpu=1, cpu=8).node for n in range(7))


def test_a_pod_leaves_the_memory_that_free_gpus_need(cluster):
    cluster.add_node("lean", gpu=4, memory="128Gi")
    cluster.add_node("rich", gpu=4, memory="1Ti")
    place(cluster, "first", on="lean", gpu=1, memory="32Gi")
    assert place(cluster, "hungry", gpu=1, memory="90Gi").node == "rich"


def test_one_gpu_goes_where_it_breaks_no_pair(cluster):
    cluster.add_node("even", gpu=2)
    cluster.add_node("odd", gpu=5)
    place(cluster, "pair", on="odd", gpu=2)
    assert place(cluster, "single", gpu=1).node == "odd"


@pytest.mark.parametrize("unit", [lambda n: vgpu(memory=10 * n), lambda n: vgpu(percentage=n)])
def test_a_small_share_passes_over_the_fullest_card_if_a_usual_pod_still_fits_there(cluster, unit):
    cluster.apply(vgpu_node("node", cards=3))
    for name, card, percent in (("a", 0, 50), ("b", 1, 30), ("c", 2, 50), ("d", 2, 50)):
        place(cluster, name, extra=unit(percent), annotations={"volcano.sh/vgpu-use-gpuuuid": f"node-{card}"})
    assert cards(place(cluster, "small", extra=unit(20))) == ["node-1"]
    assert sorted(cards(place(cluster, name, extra=unit(50))) for name in "ef") == [["node-0"], ["node-1"]]


def test_a_pod_on_two_cards_takes_the_two_that_it_fills(cluster):
    cluster.apply(vgpu_node("node", cards=4))
    for card in (1, 3):
        only = {"volcano.sh/vgpu-use-gpuuuid": f"node-{card}"}
        place(cluster, f"on-{card}", extra=vgpu(memory=600), annotations=only)
    assert cards(place(cluster, "both", extra=vgpu(2, memory=400))) == ["node-1", "node-3"]


def test_a_pod_that_is_tried_again_and_again_counts_once(cluster, monkeypatch):
    learned, add = [], Mix.add
    monkeypatch.setattr(Mix, "add", lambda mix, demand: (learned.append(demand.gpus), add(mix, demand)))
    cluster.add_node("node", gpu=2)
    refusals = iter([403] * 3)
    cluster.refuse(lambda request: next(refusals, None) if isinstance(request, Bind) else None)
    pod = place(cluster, "pod", gpu=1)
    cluster.advance("1m")
    assert (pod.node, next(refusals, None), learned) == ("node", None, [Gpus(whole=1)])


def test_the_mix_follows_a_shift_and_rests_while_there_is_none():
    mix, old, new = Mix(), Demand(1, 1, Gpus(whole=1)), Demand(1, 1, Gpus(whole=8))

    def revisions(demand, pods):
        return sum(mix.add(demand) or mix.revise(half_life=100) for _ in range(pods))

    assert revisions(old, 5000) == 1
    assert revisions(new, 500) < 20
    assert mix.shares[new] > 0.9


def test_it_allocates_more_of_a_cpu_heavy_mix_than_best_fit():
    experiment = generated("cpu-heavy", seed=1, nodes=30)
    assert run("fragmentation", *experiment)[-1] > run("best-fit", *experiment)[-1]
