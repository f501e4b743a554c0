import json

import pytest

from pumice.api.errors import PumiceError
from pumice.api.kubernetes.pod import Pod
from pumice.core import Options
from pumice.diagnosis.whatif import Snapshot

NODE = "kind: Node\nmetadata: {name: a}\nstatus:\n  allocatable: {cpu: 1, memory: 2e9}\n"
JOB = """\
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
  creationTimestamp: null
spec:
  tasks:
    - name: one
      replicas: 1
      template: &template
        metadata:
          annotations:
            pumice.dev/run-for: 1h
        spec:
          nodeSelector: {kubernetes.io/hostname: a}
          containers:
            - name: main
              resources:
                requests: {cpu: 0.5, memory: 1e9}
    - {name: two, replicas: 1, template: *template}
status:
"""


def placed(workload):
    pods = Snapshot(workload.documents, Options(), 2e9).run().server[Pod]
    return {key: pod.object.spec.node_name for key, pod in pods.items()}


def test_hand_written_objects_are_scheduled(read):
    workload = read(a_yaml=NODE, b_yaml=JOB)
    assert placed(workload) == {"default/train-one-0": "a", "default/train-two-0": "a"}
    assert workload.documents[0]["status"]["allocatable"]["pods"] == "110"
    assert workload.notes == []


def test_a_nodes_own_values_win_and_capacity_stands_in_for_allocatable(read):
    text = (
        "kind: Node\nmetadata: {name: a, labels: {kubernetes.io/arch: arm64}}\nstatus: {capacity: {pods: 3}}"
    )
    [node] = read(a_yaml=text).documents
    assert node["status"]["allocatable"] == {"pods": 3}
    assert node["metadata"]["labels"]["kubernetes.io/arch"] == "arm64"


def test_nodes_that_share_an_anchor_keep_their_own_host_names(read):
    text = """
    - {kind: Node, metadata: {name: a, labels: &labels {rack: r}}, status: &room {allocatable: {cpu: 1}}}
    - {kind: Node, metadata: {name: b, labels: *labels}, status: *room}
    """
    nodes = read(a_yaml=text).documents
    assert [node["metadata"]["labels"]["kubernetes.io/hostname"] for node in nodes] == ["a", "b"]


def test_a_pod_is_scheduled_though_its_owner_is_absent_and_its_class_comes_later(read):
    owner = {"apiVersion": "example.com/v1", "kind": "Trainer", "name": "x", "uid": "1", "controller": True}
    metadata = {"name": "p", "ownerReferences": [owner], "managedFields": [{}], "finalizers": ["a/b"]}
    spec = {"schedulerName": "volcano", "priorityClassName": "high", "containers": [{"name": "main"}]}
    pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    workload = read(a_yaml=NODE, b_json=pod, c_yaml="{kind: PriorityClass, metadata: {name: high}, value: 9}")
    assert placed(workload) == {"default/p": "a"}
    assert workload.documents[-1]["metadata"].keys() == {"name", "namespace", "ownerReferences"}


def test_what_is_not_used_is_noted(read):
    others = """
    - {apiVersion: v1, kind: Secret, metadata: {name: a}}
    - {apiVersion: v1, kind: Secret, metadata: {name: b}}
    - {apiVersion: example.com/v1, kind: PodGroup, metadata: {name: c}}
    - {resources: [a.yaml]}
    - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: d}}
    """
    workload = read(a_yaml=NODE, b_yaml=others)
    assert [document["kind"] for document in workload.documents] == ["Node", "DaemonSet"]
    assert workload.notes == [
        "skipped 2 documents of kind Secret, which scheduling does not use",
        "skipped 1 document of kind PodGroup in example.com/v1, "
        "which Pumice knows only in scheduling.volcano.sh/v1beta1 or scheduling.x-k8s.io/v1alpha1 "
        "or scheduling.sigs.k8s.io/v1alpha1",
        "skipped 1 document of no kind in b.yaml",
        "no pods are made for these DaemonSets: default/d",
    ]


def test_a_later_object_replaces_the_spec_of_its_namesake(read):
    old = "{kind: Queue, metadata: {name: q, uid: u}, spec: {capability: {cpu: 1}}, status: {state: Open}}"
    assert read(a_yaml=old, b_yaml=old).notes == []
    workload = read(a_yaml=old, b_yaml="{kind: Queue, metadata: {name: q}, spec: {weight: 4}}")
    [queue] = workload.documents
    assert queue["spec"] == {"weight": 4, "dequeueStrategy": "traverse"}
    assert (queue["metadata"]["uid"], queue["status"]) == ("u", {"state": "Open"})
    assert workload.notes == ["replaced an earlier object of the same name: Queue q by b.yaml"]


def test_generated_names_are_no_duplicates(read):
    job = JOB.replace("name: train", "generateName: train-")
    assert len(read(a_yaml=job, b_yaml=job).documents) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            JOB.replace("0.5", "half"),
            "line 19: Job train: spec.tasks[0].template.spec.containers[0].resources",
        ),
        (JOB.replace("0.5", "-1"), "requests.cpu: -1 is negative"),
        (JOB.replace("0.5", ".inf"), "requests.cpu: '.inf' is not a quantity"),
        (
            JOB.replace("replicas: 1\n", "replicas: a\n"),
            "line 9: Job train: spec.tasks[0].replicas: expected",
        ),
        (JOB.replace("1h", "600"), "annotations.pumice.dev/run-for: it must be text; put it in quotes"),
        (JOB.replace("1h", "2d"), "line 13: Job train: spec.tasks[0].template.metadata.annotations"),
        (
            JOB.replace("null", "2026-03-01T09:00:00"),
            "line 5: Job train: metadata.creationTimestamp: it needs",
        ),
        (JOB.replace("null", "monday"), "line 5: Job: metadata.creationTimestamp: invalid RFC3339"),
        (JOB.replace("  name: train\n", ""), "line 3: Job: metadata.name: it is missing"),
        (JOB.replace("kind: Job\n", ""), "line 1: the object has no kind"),
        (NODE.replace("allocatable", "alocatable"), "line 3: Node a: status.allocatable: it is missing"),
        ("kind: Node\nmetadata: {name: a}\nstatus: [1]", "line 3: Node a: status: expected object"),
        ("kind: Queue\nmetadata: {name: q}\nspec:\n  capability: {memory: 4GB}", "line 4: Queue q: spec"),
        (
            "kind: Pod\nmetadata: {name: p}\nspec:\n  priorityClassName: x",
            "line 4: there is no PriorityClass",
        ),
        (JOB.replace("kind: Job", "kind: job"), "line 2: there is no kind 'job'; did you mean \"Job\"?"),
        (JOB.replace("train", "My_Job"), "line 4: Job My_Job: metadata.name: 'My_Job' is not a name"),
        ("kind: Node\nmetadata:\n\tname: a", "indent with spaces, not tabs"),
        ("# nothing\n", "the input holds nothing to schedule; a.yaml holds no objects"),
    ],
)
def test_a_mistake_is_named_at_its_line(read, text, message):
    with pytest.raises(PumiceError) as raised:
        read(a_yaml=text)
    assert message in str(raised.value)


def test_a_manifest_without_a_suffix_is_not_taken_for_a_table(read):
    assert read(nodes="about: with cpu, gpu, memory\n" + NODE).documents[0]["kind"] == "Node"
