from tests.support.plane import eventually


def bound_pod(name, **annotations):
    annotations = {f"pumice.dev/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {
            "nodeName": "node-0",
            "restartPolicy": "Never",
            "containers": [{"name": "main", "image": "x"}],
        },
    }


def test_pods_run_end_and_go_as_kubectl_would_show_on_a_real_node(plane):
    plane.add_nodes(1)
    plane.start_kubelet()
    plane.create(bound_pod("endless"))
    plane.create(bound_pod("fine", run_for="1s"))
    plane.create(bound_pod("crash", run_for="1s", exit_code="3"))
    plane.create(bound_pod("typo", run_for="soon"))

    def shown():
        rows = map(str.split, plane.kubectl("get", "pods", "--no-headers").splitlines())
        return {name: f"{ready} {status}" for name, ready, status, *_ in rows}

    expected = {"endless": "1/1 Running", "fine": "0/1 Completed", "crash": "0/1 Error"}
    eventually(lambda: shown().items() >= expected.items())
    eventually(lambda: "pumice.dev/run-for" in plane.get("pod", "typo")["status"]["message"])
    assert plane.get("pod", "crash")["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 3

    plane.kubectl("delete", "pod", "endless", "--timeout=20s")
    assert "endless" not in shown()
