"""ResourceClaims get devices, a gang at a time."""

from random import Random

import msgspec
import pytest

from pumice.api.effects import Bind, Patch
from pumice.api.kubernetes.devices import FINALIZER, Device, ResourceClaim
from pumice.scheduler.dra.selectors import Expression
from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster
from tests.support.devices import (
    DRIVER,
    allocated,
    claim,
    device,
    device_class,
    exactly,
    resource_slice,
    uses,
)

OWN = f'device.attributes["{DRIVER}"]'
CAPACITY = f'device.capacity["{DRIVER}"]'
SAME_NUMA = [{"matchAttribute": f"{DRIVER}/numa"}]


def equip(cluster, *nodes):
    cluster.apply(device_class())
    for node, devices in zip(cluster.add_nodes(len(nodes)), nodes, strict=True):
        cluster.apply(resource_slice(node.name, devices))


def gang_of(cluster, name, pods, *requests, queue="default", **devices):
    claims = [cluster.apply(claim(f"{name}-{n}", *requests, **devices)) for n in range(pods)]
    return cluster.add_gang(name, [uses(each.name) for each in claims], queue=queue), claims


def held(claims):
    return sorted(name for each in claims for name in allocated(each.manifest))


def remove(cluster, gang, claims):
    for each in [*gang.pods, gang]:
        cluster.delete(each, grace=0)
    for each in claims:
        cluster.patch(each, {"status": None})


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (f'{OWN}.model == "a100" && {OWN}.numa < 1', True),
        (f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40960Mi")) >= 0', True),
        (f'device.capacity["{DRIVER}"].memory.compareTo(quantity("1Pi")) >= 0', False),
        (f'device.capacity["{DRIVER}"].memory.isGreaterThan(quantity("43G"))', False),
        (f'device.capacity["{DRIVER}"].memory == quantity("40Gi")', True),
        (f'{OWN}.firmware.isGreaterThan(semver("1.2.3-rc.1")) && {OWN}.firmware.minor() == 2', True),
        (
            f'cel.bind(g, {OWN}, cel.bind(n, g.numa, n == 0 && g.model in ["a100"] && device.driver != ""))',
            True,
        ),
        ('has(device.attributes["other.example.com"].model)', False),
        (f'"model" in {OWN}', True),
        (f"{OWN}.colour == 1", "CEL runtime error: no such key: colour"),
        (f"{OWN}.model", "CEL result is not a bool"),
        ("".join(f"[1,2,3,4,5,6,7,8,9].all({v}, " for v in "abcdefg") + "true" + ")" * 7, "cost limit"),
    ],
)
def test_selectors_mean_what_they_do_in_kubernetes(text, answer):
    given = Expression(text).selects(DRIVER, msgspec.convert(device("d"), Device))
    assert given is answer if isinstance(answer, bool) else answer in given


def test_a_gang_gets_devices_for_all_of_its_pods_or_for_none(cluster):
    equip(cluster, 4, 2)
    gang, claims = gang_of(cluster, "g", 4, exactly(2))
    cluster.advance(5)
    assert (gang.bound, held(claims)) == (0, [])
    assert "2 cannot allocate all claims" in gang.waiting_on
    cluster.apply(resource_slice("node-1", 4, generation=2))
    cluster.advance(2)
    assert (gang.bound, len(set(held(claims)))) == (4, 8)
    for pod, each in zip(gang.pods, claims, strict=True):
        assert all(name.startswith(pod.node) for name in allocated(each.manifest))
        assert each.status["reservedFor"] == [{"resource": "pods", "name": pod.name, "uid": pod.uid}]
        assert each.manifest["metadata"]["finalizers"] == [FINALIZER]
    later, _ = gang_of(cluster, "later", 1)
    cluster.advance(2)
    assert later.bound == 0
    cluster.patch(claims[0], {"status": None})
    cluster.advance(2)
    assert later.bound == 1


@pytest.mark.parametrize(
    ("requests", "constraints", "expected"),
    [
        ([exactly("All", f"{OWN}.numa == 1")], [], ["d1", "d3"]),
        ([exactly(2)], SAME_NUMA, ["d0", "d2"]),
        ([exactly(3)], SAME_NUMA, []),
        ([exactly(1), exactly(1, f"{OWN}.numa == 1")], SAME_NUMA, ["d1", "d3"]),
        ([exactly(2), exactly(2, f"{OWN}.numa == 0")], [], ["d1", "d3", "d0", "d2"]),
        ([[exactly(1, f'{OWN}.model == "h100"'), exactly(2), exactly(1)]], [], ["d0", "d1"]),
        ([exactly("All", "false")], [], []),
    ],
)
def test_requests_and_constraints_choose_the_devices(cluster, requests, constraints, expected):
    equip(cluster, 4)
    gang, (made,) = gang_of(cluster, "g", 1, *requests, constraints=constraints)
    cluster.advance(2)
    assert (allocated(made.manifest), gang.bound) == ([f"node-0/{d}" for d in expected], bool(expected))


def test_pods_that_share_a_claim_follow_its_devices_and_get_its_config(cluster):
    equip(cluster, 0, 1, 1)
    config = {"opaque": {"driver": DRIVER, "parameters": {"mode": "shared"}}}
    cluster.apply(device_class(config=[config]))
    shared = cluster.apply(claim("shared"))
    gangs = [cluster.add_gang(name, 2, **uses("shared")) for name in "ab"]
    cluster.advance(5)
    assert [gang.nodes for gang in gangs] == [["node-1"] * 2] * 2
    assert len(shared.status["reservedFor"]) == 4
    assert shared.status["allocation"]["devices"]["config"] == [
        config | {"source": "FromClass", "requests": ["r0"]}
    ]


@pytest.mark.parametrize("number", [2**64, -(2**64)])
def test_opaque_parameters_may_hold_integers_beyond_64_bits(cluster, number):
    equip(cluster, 2)
    configs = [{"opaque": {"driver": DRIVER, "parameters": {"seed": number + n}}} for n in range(2)]
    claims = [cluster.apply(claim(f"c{n}", config=[config])) for n, config in enumerate(configs)]
    gang = cluster.add_gang("g", [uses(each.name) for each in claims])
    cluster.advance(2)
    assert gang.bound == 2
    assert [each.status["allocation"]["devices"]["config"] for each in claims] == [
        [config | {"source": "FromClaim"}] for config in configs
    ]
    later, _ = gang_of(cluster, "later", 2, config=configs)
    cluster.advance(5)
    assert "cannot allocate all claims" in later.waiting_on


def test_a_capacity_beyond_64_bits_harms_no_other_device(cluster):
    equip(cluster, [device("vast", memory=2**64, model="h100")], 1)
    gang, claims = gang_of(cluster, "g", 1, exactly(1, f'{OWN}.model == "a100" && "memory" in {CAPACITY}'))
    cluster.advance(2)
    assert (gang.bound, held(claims)) == (1, ["node-1/d0"])


@pytest.mark.parametrize(
    ("supply", "asked", "reason", "words"),
    [
        ({}, exactly(adminAccess=True), "Unsupported", "uses admin access"),
        ({}, exactly(capacity={"requests": {"memory": "1Gi"}}), "Unsupported", "uses consumable capacity"),
        ({}, exactly(of="tpu"), "Unresolvable", "request r0: device class tpu does not exist"),
        ({}, exactly(1, f"{OWN}.colour == 1"), "SchedulerError", "no such key: colour"),
        ({"of": 2}, exactly(), "Unschedulable", "in a pool that is being updated"),
        (
            {"devices": [device("d", taints=[{"effect": "NoSchedule"}])]},
            exactly(),
            "Unschedulable",
            "device taints",
        ),
        ({"devices": [device("d", consumesCounters=[{}])]}, exactly(), "Unschedulable", "shared counters"),
    ],
)
def test_a_pod_says_what_keeps_it_from_its_devices(cluster, supply, asked, reason, words):
    equip(cluster, 1)
    cluster.apply(
        resource_slice("newer", **{"devices": 1, **supply}, pool="node-0", generation=2, nodeName="node-0")
    )
    gang, _ = gang_of(cluster, "g", 1, asked)
    cluster.advance(5)
    assert (gang.bound, gang.waiting_reason) == (0, reason)
    assert words in gang.waiting_on


def test_a_queue_caps_a_device_class(cluster):
    equip(cluster, 8)
    cluster.add_queue("team", capability={"deviceclass/gpu": 4})
    first, claims = gang_of(cluster, "first", 3, queue="team")
    cluster.advance(2)
    second, _ = gang_of(cluster, "second", 2, queue="team")
    cluster.advance(5)
    assert (first.bound, second.bound, second.waiting_reason) == (3, 0, "QuotaExceeded")
    assert 'queue "team" has a capability of 4 deviceclass/gpu' in second.waiting_on
    remove(cluster, first, claims)
    cluster.advance(2)
    assert second.bound == 2


@pytest.mark.parametrize(("capped", "bound"), [("true", 0), ("false", 3)])
def test_an_argument_of_capacity_lifts_the_cap(cluster, capped, bound):
    capacity = f"{{name: capacity, arguments: {{capacity.DynamicResourceAllocationEnable: {capped}}}}}"
    cluster.configure(f"actions: allocate, backfill\ntiers: [{{plugins: [{{name: gang}}, {capacity}]}}]")
    equip(cluster, 8)
    cluster.add_queue("team", capability={"deviceclass/gpu": 2})
    gang, _ = gang_of(cluster, "g", 3, queue="team")
    cluster.advance(2)
    assert gang.bound == bound


@pytest.mark.parametrize("crash", [False, True])
def test_a_gang_that_cannot_start_gives_its_devices_back(cluster, crash):
    def refuse(request):
        return (
            403
            if isinstance(request, Patch) and request.subresource and request.target.key == "default/g-1"
            else None
        )

    equip(cluster, 2)
    cluster.refuse(refuse)
    gang, claims = gang_of(cluster, "g", 2)
    cluster.advance(2)
    assert held(claims) == ["node-0/d0"]
    if crash:
        cluster.stop()
        cluster.delete(gang)
        cluster.start()
    cluster.advance(12)
    assert held(claims) == []
    assert not any(isinstance(write.effect, Bind) for write in cluster.writes)
    other, _ = gang_of(cluster, "other", 1, exactly(2))
    cluster.advance(2)
    assert other.bound == 1


@pytest.mark.parametrize("seed", range(6))
def test_no_device_is_ever_in_two_claims_under_faults(seed):
    random, cluster = Random(seed), Cluster(faults=Faults.everything(seed))

    def check(stored, last):
        if stored.kind is ResourceClaim:
            taken = held(cluster.list("ResourceClaim"))
            if len(taken) != len(set(taken)):
                doubles.append(taken)

    doubles, gangs = [], []
    cluster.server.watchers.append(check)
    equip(cluster, 4, 4, 2)
    cluster.apply(resource_slice("fabric", 2, allNodes=True))
    for n in range(8):
        request = random.choice([exactly(1), exactly(2), [exactly(3), exactly(1)]])
        gangs.append(
            gang_of(cluster, f"g{n}", random.randint(1, 3), request, constraints=SAME_NUMA * (n % 2))
        )
        cluster.advance(random.uniform(0, 12))
        if n % 3 == 2:
            remove(cluster, *gangs.pop(0))
    cluster.inject()
    cluster.advance("2m")
    assert not doubles
    assert any(gang.bound for gang, _ in gangs)
    for pod in (pod for gang, _ in gangs for pod in gang.pods):
        devices = allocated(cluster.get("ResourceClaim", pod.name).manifest)
        assert bool(devices) == bool(pod.node)
        assert all(name.partition("/")[0] in (pod.node, "fabric") for name in devices)
