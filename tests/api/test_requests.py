import msgspec

from pumice.api.kubernetes.pod import Pod, PodSpec
from pumice.api.kubernetes.requests import pod_limits, pod_requests, resized_spec


def spec(*containers, **fields):
    return msgspec.convert({"containers": containers, **fields}, PodSpec)


def asks(limits=None, **requests):
    return {"resources": {"requests": requests, "limits": limits or {}}}


def sidecar(**requests):
    return {**asks(**requests), "restartPolicy": "Always"}


def test_containers_add_up():
    assert pod_requests(spec(asks(cpu="250m", memory="64Mi"), asks(cpu=1))) == {"cpu": 1250, "memory": 2**26}


def test_init_containers_take_turns_and_each_resource_has_its_own_peak():
    pod = spec(
        asks(cpu=2, memory=1), asks(cpu=1, memory=1), initContainers=[asks(cpu=2, memory=3), asks(cpu=2)]
    )
    assert pod_requests(pod) == {"cpu": 3000, "memory": 3}


def test_a_sidecar_runs_beside_the_containers():
    assert pod_requests(spec(asks(cpu=2), initContainers=[sidecar(cpu=1)])) == {"cpu": 3000}


def test_a_sidecar_counts_only_against_the_init_containers_after_it():
    assert pod_requests(spec(asks(cpu=1), initContainers=[sidecar(cpu=1), asks(cpu=4)])) == {"cpu": 5000}
    assert pod_requests(spec(asks(cpu=1), initContainers=[asks(cpu=4), sidecar(cpu=1)])) == {"cpu": 4000}


def test_a_limit_stands_in_for_a_missing_request_but_not_for_a_zero():
    limits = {"cpu": 4, "memory": 8, "nvidia.com/gpu": 1}
    assert pod_requests(spec(asks(limits, cpu=1, memory=0))) == {"cpu": 1000, "nvidia.com/gpu": 1}


def test_overhead_comes_on_top_of_requests_and_of_the_limits_that_are_set():
    pod = spec(asks({"cpu": "500m"}), asks({"cpu": "1500m"}), overhead={"cpu": "250m", "memory": "120Mi"})
    assert pod_requests(pod) == {"cpu": 2250, "memory": 120 * 2**20}
    assert pod_limits(pod) == {"cpu": 2250}


def test_pod_level_requests_replace_those_of_the_containers_resource_by_resource():
    pod = spec(asks({"nvidia.com/gpu": 2}, cpu=1, memory=5), overhead={"cpu": "100m"}, **asks(cpu=4))
    assert pod_requests(pod) == {"cpu": 4100, "memory": 5, "nvidia.com/gpu": 2}


def test_a_pod_level_limit_is_the_request_only_if_no_container_has_one():
    assert pod_requests(spec(asks(cpu=1), **asks({"cpu": 4, "memory": 9}))) == {"cpu": 1000, "memory": 9}


def test_defaults_fill_in_for_each_container_that_is_silent():
    assert pod_requests(spec({}, {}, asks(cpu=1), asks(cpu=0)), {"cpu": 100}) == {"cpu": 1200}


def resized(wanted, held, *conditions, part="container"):
    status = {f"{part}Statuses": [held], "conditions": conditions}
    return resized_spec(msgspec.convert({"spec": {f"{part}s": [wanted]}, "status": status}, Pod))


def test_a_resize_takes_the_largest_of_each_resource_and_leaves_the_limits():
    held = asks(cpu=3, memory=1) | {"allocatedResources": {"cpu": 2, "memory": 7}}
    pod = resized(asks({"cpu": 8}, cpu=1, memory=5), held)
    assert (pod_requests(pod), pod_limits(pod)) == ({"cpu": 3000, "memory": 7}, {"cpu": 8000})


def test_an_infeasible_resize_adds_no_resource():
    infeasible = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
    pod = resized(asks({"cpu": 99}, cpu=99, memory=5), asks(memory=5), infeasible)
    assert pod_requests(pod) == {"memory": 5}


def test_a_status_counts_only_with_resources_and_not_for_a_plain_init_container():
    assert pod_requests(resized(asks(cpu=1), {"allocatedResources": {"cpu": 2}})) == {"cpu": 1000}
    assert pod_requests(resized(asks(cpu=1), asks(cpu=2), part="initContainer")) == {"cpu": 1000}
