"""Other projects' PodGroups, and queue Commands, on a real API server."""

from pumice.api import keys
from tests.support import integrations, manifests
from tests.support.plane import eventually


def test_other_projects_podgroups_are_accepted_and_run(plane, either_crds):
    plane.add_nodes(2, gpu=8)
    plane.create(manifests.queue("research"))
    plane.create(manifests.queue("lab"))
    plane.patch("namespace", plane.namespace, {"metadata": {"annotations": {keys.QUEUE_ANNOTATION: "lab"}}})
    plane.start_kubelet()
    plane.run_pumice()

    def wait_for(workload, phase):
        name = workload.group["metadata"]["name"]
        eventually(lambda: plane.get("podgroup", name)["status"]["phase"] == phase)

    shapes = ("trainer", "training_operator", "spark", "spark_operator", "kuberay", "leader_worker_set")
    workloads = [getattr(integrations, shape)(plane.namespace) for shape in shapes]
    leader = plane.create(workloads[-1].pods.pop(0))["metadata"]
    owner = integrations.owner("v1", "Pod", leader["name"], leader["uid"])
    workloads[-1].group["metadata"]["ownerReferences"] = [owner]
    for workload in workloads:
        plane.create(workload.group)
        wait_for(workload, "Inqueue")
        for pod in workload.pods:
            plane.create(pod)
        wait_for(workload, "Running")
    eventually(lambda: [pod["status"]["phase"] for pod in plane.list("pods")] == ["Running"] * 15)
    queues = [group["spec"]["queue"] for group in plane.list("podgroups")]
    assert sorted(queues) == ["lab"] * 4 + ["research"] * 2


def test_commands_close_and_open_a_family_of_queues(plane, either_crds):
    def send(action, name):
        target = {"apiVersion": manifests.SCHEDULING, "kind": "Queue", "name": name, "uid": "any"}
        head = {"apiVersion": "bus.volcano.sh/v1alpha1", "kind": "Command"}
        return plane.create({**head, "metadata": {"generateName": "q-"}, "action": action, "target": target})

    def state(name):
        return plane.get("queue", name)["status"]["state"]

    plane.create(manifests.queue("org"))
    plane.create(manifests.queue("team", parent="org"))
    plane.run_pumice()
    stray = send("CloseQueue", "absent")
    send("CloseQueue", "org")
    eventually(lambda: state("team") == "Closed" and plane.events(stray, "CommandIgnored"))
    for action in ("OpenQueue", "CloseQueue", "OpenQueue"):
        send(action, "org")
    eventually(lambda: not plane.list("commands") and (state("org"), state("team")) == ("Open", "Open"))
    plane.delete("queue", "org")
    eventually(
        lambda: "does not exist" in plane.get("queue", "team")["metadata"]["annotations"][keys.PROBLEM]
    )


def test_a_workloads_annotations_can_be_kept_from_its_podgroup(plane):
    plane.use_crds("pumice")
    template = manifests.template()
    metadata = {"name": "sweep", "annotations": {keys.GROUP_MIN_MEMBER: "4"}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": template}}
    owner = integrations.owner("batch/v1", "Job", "sweep", plane.create(job)["metadata"]["uid"])
    pod = manifests.pod("sweep-0", namespace=plane.namespace)
    pod["metadata"]["ownerReferences"] = [owner]
    plane.create(pod)
    assert "true or false" in plane.pumice("run", "--inherit-owner-annotations=maybe").stderr
    plane.run_pumice("--inherit-owner-annotations=false")
    (group,) = eventually(lambda: plane.list("podgroups"))
    assert group["spec"]["minMember"] == 1
