from random import Random

import pytest

from pumice.api.effects import Bind
from pumice.api.errors import PumiceError
from pumice.api.times import format_time
from pumice.scheduler.config import parse_config
from pumice.scheduler.state.tasks import Status
from pumice.simulator.faults import Faults
from tests.support import manifests
from tests.support.cards import ASSIGNED, REGISTER, config, overbooked, vgpu, vgpu_node
from tests.support.cluster import Cluster


def shared(*nodes, **arguments):
    cluster = Cluster(config(VGPUEnable=True, **arguments))
    for node in nodes or [vgpu_node("a")]:
        cluster.apply(node)
    return cluster


def add(cluster, name, extra, **options):
    pod = cluster.add_pod(name, extra=extra, **options)
    cluster.advance(3)
    return pod


def test_a_binding_carries_what_the_device_plugin_reads():
    cluster = shared()
    notes = add(cluster, "p", vgpu(2, memory=300, cores=25)).annotations
    assert (
        notes[ASSIGNED] == notes["volcano.sh/devices-to-allocate"] == "a-0,NVIDIA,300,25:a-1,NVIDIA,300,25:"
    )
    assert (notes["volcano.sh/vgpu-node"], notes["volcano.sh/bind-phase"]) == ("a", "allocating")
    assert (
        int(notes["volcano.sh/vgpu-time"])
        == int(notes["volcano.sh/bind-time"])
        == pytest.approx(cluster.now, abs=4)
    )


def cards(pod):
    return [entry.split(",")[0] for entry in pod.annotations.get(ASSIGNED, "").split(":") if entry]


def test_a_share_must_fit_one_card_however_much_the_node_has_free():
    cluster = shared()
    first, second, third = (add(cluster, name, vgpu(memory=600), stops_after="20s") for name in "xyz")
    assert (cards(first), cards(second), third.node) == (["a-0"], ["a-1"], None)
    assert "1 node(s) had too few GPU cards with room for the pod's share" in third.waiting_on
    cluster.delete(second, grace=30)
    cluster.advance(0.5)
    assert second.exists and not third.node
    cluster.advance(40)
    assert cards(third) == ["a-1"]


@pytest.mark.parametrize(
    ("asked", "written"),
    [
        (vgpu(), "a-0,NVIDIA,1000,0:"),
        (vgpu(percentage=33, memory=5), "a-0,NVIDIA,330,0:"),
        (vgpu(None, memory=70), "a-0,NVIDIA,70,0:"),
    ],
)
def test_what_a_pod_leaves_out_has_the_device_plugins_default(asked, written):
    assert add(shared(), "p", asked).annotations[ASSIGNED] == written


@pytest.mark.parametrize(
    ("first", "second", "slots", "together"),
    [(60, 40, 2, True), (60, 41, 2, False), (100, 0, 2, False), (0, 100, 2, False), (0, 0, 1, False)],
)
def test_cores_and_slots_limit_who_shares_a_card(first, second, slots, together):
    cluster = shared(vgpu_node("a", slots=slots))
    add(cluster, "first", vgpu(memory=1, cores=first))
    assert cards(add(cluster, "second", vgpu(memory=1, cores=second))) == ["a-0" if together else "a-1"]


def test_each_container_has_its_place_in_the_annotation():
    asks = [{}, vgpu(memory=700), {}, vgpu(memory=400), {}]
    containers = [{"name": f"c{n}", "image": "x", "resources": {"limits": ask}} for n, ask in enumerate(asks)]
    pod = add(shared(), "p", None, containers=containers)
    assert pod.annotations[ASSIGNED] == ";a-0,NVIDIA,700,0:;;a-1,NVIDIA,400,0:"


def test_pods_that_differ_only_in_their_filters_get_their_own_cards():
    cluster = shared(vgpu_node("a", sick=[0]), vgpu_node("b", model="Tesla T4"))
    filters = {
        ("nvidia.com/use-gputype", "v100, t4"): ["b-0"],
        ("nvidia.com/nouse-gputype", "T4"): ["a-1"],
        ("volcano.sh/vgpu-use-gpuuuid", "b-1"): ["b-1"],
        ("volcano.sh/vgpu-nouse-gpuuuid", "a-1, b-0"): ["b-1"],
        ("volcano.sh/vgpu-use-gpuuuid", "a-0"): [],
        ("volcano.sh/vgpu-mode", "mps"): [],
    }
    pods = [
        cluster.add_pod(f"p{n}", extra=vgpu(memory=10), annotations=dict([note]))
        for n, note in enumerate(filters)
    ]
    cluster.advance(5)
    assert [cards(pod) for pod in pods] == list(filters.values())
    assert "2 node(s) had too few healthy GPU cards of the requested kind and size" in pods[-1].waiting_on
    cluster.apply(vgpu_node("a"))
    cluster.advance(1)
    assert cards(pods[-2]) == ["a-0"]


def test_members_that_spread_share_no_card():
    cluster = shared()
    notes = {"volcano.sh/vgpu-podgroup-policy": "spread"}
    gang = cluster.add_gang("g", 3, min_member=2, extra=vgpu(memory=10), annotations=notes)
    cluster.advance(3)
    assert [cards(pod) for pod in gang.pods] == [["a-0"], ["a-1"], []]


@pytest.mark.parametrize(
    ("policy", "weight", "expected"), [("binpack", 1, "b-1"), ("binpack", 0, "a-0"), ("spread", 1, "b-0")]
)
def test_the_policy_picks_the_card_and_its_weight_the_node(policy, weight, expected):
    cluster = shared(vgpu_node("a", 1), vgpu_node("b"), SchedulePolicy=policy, ScheduleWeight=weight)
    for card, memory in (("a-0", 100), ("b-1", 500)):
        add(cluster, card, vgpu(memory=memory), annotations={"volcano.sh/vgpu-use-gpuuuid": card})
    assert cards(add(cluster, "p", vgpu(memory=100))) == [expected]


def test_a_gang_that_does_not_fit_keeps_no_card():
    cluster = shared()
    gang = cluster.add_gang("g", 3, extra=vgpu(memory=600))
    cluster.advance(3)
    assert (gang.bound, cards(add(cluster, "p", vgpu(2)))) == (0, ["a-0", "a-1"])


def test_books_are_rebuilt_after_a_restart_and_when_cards_change_places():
    cluster = shared()
    add(cluster, "first", vgpu(memory=600))
    cluster.restart()
    cluster.advance(1)
    swapped = "a-1,10,1000,NVIDIA-A100,true,hami-core:broken,1:a-0,10,1000,NVIDIA-A100,true:"
    cluster.patch(cluster.get("Node", "a"), {"metadata": {"annotations": {REGISTER: swapped}}})
    assert cards(add(cluster, "second", vgpu(memory=600))) == ["a-1"]


def test_preemption_takes_only_the_victim_whose_card_helps_and_waits_for_it():
    cluster = Cluster(config("enqueue, allocate, preempt", VGPUEnable=True))
    cluster.apply(vgpu_node("a"))
    cluster.add_priority_class("high", 100)
    low = cluster.add_gang("low", [{"extra": vgpu(memory=600), "stops_after": "20s"}] * 2, min_member=1)
    cluster.advance(3)
    only = {"volcano.sh/vgpu-use-gpuuuid": "a-0"}
    high = cluster.add_gang("high", priority_class="high", extra=vgpu(memory=700), annotations=only)
    cluster.advance(5)
    assert (high.bound, [pod.object.terminating for pod in low.pods]) == (0, [True, False])
    cluster.advance(30)
    assert (cards(high.pods[0]), low.bound) == (["a-0"], 1)


@pytest.mark.parametrize(
    ("capability", "asks", "bound"),
    [
        ({"memory": 500}, [vgpu(2, memory=200)] * 2, [True, False]),
        ({"cores": 50}, [vgpu(2, memory=1, cores=20)] * 2, [True, False]),
        (
            {"memory": 500},
            [vgpu(percentage=30), vgpu(percentage=30), vgpu(memory=201), vgpu(memory=200)],
            [1, 0, 0, 1],
        ),
    ],
)
def test_a_queue_counts_the_shares_of_every_card(capability, asks, bound):
    cluster = shared()
    cluster.add_queue("team", capability=vgpu(None, **capability))
    pods = [add(cluster, f"p{n}", asked, queue="team") for n, asked in enumerate(asks)]
    assert [bool(pod.node) for pod in pods] == bound


def gpu_share(switch):
    cluster = Cluster(config(**{switch: True}))
    node = manifests.node("a", extra={"volcano.sh/gpu-number": 4, "volcano.sh/gpu-memory": 4000})
    node["metadata"]["annotations"] = {"volcano.sh/gpu-unhealthy-ids": "1"}
    cluster.apply(node)
    return cluster


@pytest.mark.parametrize(
    ("switch", "resource", "amounts", "indexes"),
    [
        ("GPUSharingEnable", "gpu-memory", [600, 600, 400, 1001], ["0", "2", "0", None]),
        ("GPUNumberEnable", "gpu-number", [2, 1, 1], ["0,2", "3", None]),
    ],
)
def test_gpu_share_names_cards_by_index(switch, resource, amounts, indexes):
    cluster, pods = gpu_share(switch), []
    for n, amount in enumerate(amounts):
        pods.append(add(cluster, f"p{n}", {f"volcano.sh/{resource}": amount}))
        cluster.restart()
    assert [pod.annotations.get("volcano.sh/gpu-index") for pod in pods] == indexes
    assert int(pods[0].annotations["volcano.sh/predicate-time"]) / 1e9 == pytest.approx(cluster.now, abs=20)


def test_a_pod_waits_for_its_switch_and_says_so(cluster):
    cluster.apply(vgpu_node("a"))
    pod = add(cluster, "p", vgpu())
    assert pod.waiting_reason == "Unsupported"
    assert 'need the plugin "deviceshare" with deviceshare.VGPUEnable: true' in pod.waiting_on
    cluster.configure(config(GPUSharingEnable=True))
    cluster.advance(3)
    assert pod.waiting_reason == "Unsupported"
    cluster.configure(config(VGPUEnable=True))
    cluster.advance(3)
    assert pod.node == "a"


@pytest.mark.parametrize(
    ("asked", "mode", "said"),
    [
        (vgpu(), "mig", "The pod uses MIG, which Pumice does not support"),
        (vgpu(), "", "1 node(s) had MIG cards, which Pumice does not support"),
        (vgpu(cores=101), "", "volcano.sh/vgpu-cores is at most 100"),
        (vgpu(None, cores=10), "", "without volcano.sh/vgpu-number"),
    ],
)
def test_what_cannot_be_served_is_named(asked, mode, said):
    cluster = shared(vgpu_node("a", mode="mig"))
    pod = add(cluster, "p", asked, annotations={"volcano.sh/vgpu-mode": mode})
    assert said in pod.waiting_on


def test_a_reservation_of_cards_is_refused():
    cluster = shared()
    reservation = cluster.apply(manifests.reservation("r", extra=vgpu(memory=10)))
    cluster.advance(5)
    assert "cannot hold shared GPU cards" in str(reservation.status)
    assert not reservation.status.get("nodeName")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"AscendHAMiVNPUEnable": True}, "Ascend vNPUs are not supported"),
        ({"VGPUEnable": True, "GPUNumberEnable": True}, "exclude each other"),
        ({"SchedulePolicy": "pack"}, "SchedulePolicy"),
    ],
)
def test_bad_arguments_are_named(arguments, said):
    with pytest.raises(PumiceError, match=said):
        parse_config(config(**arguments))


def test_the_node_lock_sends_the_device_plugin_one_pod_at_a_time():
    cluster = shared(NodeLockEnable=True)
    node = cluster.get("Node", "a")
    gang = cluster.add_gang("g", 3, min_member=1, extra=vgpu(memory=10), starts_after="1m")
    cluster.advance(3)
    assert (gang.bound, "hamivgpu" in node.annotations) == (1, True)
    cluster.patch(node, {"metadata": {"annotations": {"hamivgpu": None}}})
    cluster.advance(3)
    assert gang.bound == 2
    cluster.advance("3m")
    assert (gang.running, "hamivgpu" in node.annotations) == (3, False)


def test_a_lock_is_given_back_after_a_refused_bind_and_expires_after_a_crash():
    cluster = shared(NodeLockEnable=True)
    node = cluster.get("Node", "a")
    cluster.refuse(lambda request: 403 if isinstance(request, Bind) else None)
    pod = cluster.add_pod("p", extra=vgpu())
    cluster.advance(2.5)
    assert (pod.node, "hamivgpu" in node.annotations) == (None, False)
    cluster.stop()
    cluster.refuse(None)
    cluster.patch(node, {"metadata": {"annotations": {"hamivgpu": format_time(cluster.now)}}})
    cluster.start()
    cluster.advance(25)
    assert not pod.node
    cluster.advance(20)
    assert pod.node == "a"


@pytest.mark.parametrize("seed", range(4))
def test_no_card_is_overbooked_through_preemption_faults_and_restarts(seed):
    random = Random(seed)
    policy = random.choice(["binpack", "spread"])
    text = config(
        "enqueue, allocate, preempt", VGPUEnable=True, SchedulePolicy=policy, NodeLockEnable=seed == 3
    )
    cluster = Cluster(text, Faults.everything(seed))
    cluster.invariants.enabled.discard("gangs")
    nodes = [vgpu_node("a", slots=3), vgpu_node("b", 3, memory=600, slots=4)]
    for node in nodes:
        cluster.apply(node)
    for level in range(3):
        cluster.add_priority_class(f"p{level}", level)
    seen, evicted = set(), False
    for step in range(90):
        if step % 3 == 0:
            size = random.choice(
                [{"memory": random.randint(100, 700)}, {"percentage": random.randint(10, 70)}]
            )
            cluster.add_gang(
                f"g{step}",
                random.randint(1, 3),
                min_member=1,
                priority_class=f"p{step // 30}",
                extra=vgpu(random.choice([1, 1, 2]), cores=random.choice([0, 20, 50, 100]), **size),
                runs_for=f"{random.randint(10, 90)}s",
                stops_after="4s",
            )
        if random.random() < 0.04:
            cluster.restart()
        cluster.advance(1)
        pods = cluster.list("Pod")
        assert overbooked(nodes, [pod.manifest for pod in pods]) == []
        seen |= {pod.name for pod in pods if pod.node}
        evicted |= any(pod.object.terminating for pod in pods)
    assert len(seen) > 5 and evicted


def test_a_bind_in_doubt_keeps_its_cards_and_is_sent_again_with_them():
    cluster = shared()
    cluster.refuse(lambda request: 503 if isinstance(request, Bind) and request.pod.name == "x" else None)
    doubtful = cluster.add_pod("x", extra=vgpu(memory=600))
    cluster.advance(0.1)
    other = cluster.add_pod("y", extra=vgpu(memory=600))
    cluster.advance(0.1)
    assert (doubtful.node, cards(other)) == (None, ["a-1"])
    cluster.refuse(None)
    cluster.advance(3)
    binds = [write.effect for write in cluster.writes if isinstance(write.effect, Bind)]
    sent = [bind.annotations[ASSIGNED] for bind in binds if bind.pod.name == "x"]
    assert len(sent) > 1 and set(sent) == {doubtful.annotations[ASSIGNED]} == {"a-0,NVIDIA,600,0:"}


def test_an_undone_move_gives_back_the_very_same_cards():
    cluster = shared()
    cluster.add_gang("g", 2, min_member=3, extra=vgpu(memory=600))
    cluster.advance(1)
    state, plan = cluster.scheduler.state, cluster.scheduler.placement.plan
    (first, second), row = state.tasks.values(), state.nodes.row("a")
    plan.move(first, Status.PLACED, row)
    plan.move(second, Status.PLACED, row)
    plan.move(first, Status.PENDING)
    with plan.attempt():
        plan.move(second, Status.PENDING)
        plan.move(second, Status.PLACED, row)
        assert state.cards.used_memory[row].tolist() == [600, 0]
    assert state.cards.used_memory[row].tolist() == [0, 600]


def test_a_bound_pod_keeps_its_card_even_if_pumice_would_have_refused_its_request():
    cluster = shared()
    add(cluster, "old", vgpu(memory=900, cores=120), node="a", annotations={ASSIGNED: "a-0,NVIDIA,900,0:"})
    assert cards(add(cluster, "new", vgpu(memory=900))) == ["a-1"]
