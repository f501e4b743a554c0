"""PodGroups and pods in the shapes that other projects write. Each pod takes one GPU."""

from dataclasses import dataclass

from tests.support import manifests


@dataclass
class Workload:
    group: dict
    pods: list


def owner(api_version, kind, name, uid=None):
    return {"apiVersion": api_version, "kind": kind, "name": name, "uid": uid or name, "controller": True}


def _workload(namespace, name, parent, roles, *, with_roles=False, **fields):
    metadata = {"name": name, "namespace": namespace, "ownerReferences": [parent] if parent else []}
    group = {"apiVersion": manifests.SCHEDULING, "kind": "PodGroup", "metadata": metadata, **fields}
    pods = []
    for index, role in enumerate(roles):
        role = role if with_roles else None
        pods.append(manifests.pod(f"{name}-{index}", namespace=namespace, group=name, role=role, gpu=1))
        pods[-1]["metadata"]["ownerReferences"] = metadata["ownerReferences"]
    return Workload(group, pods)


def _spec(members, pods, **more):
    return {"minMember": members, "minResources": manifests.resources(cpu=pods, gpu=pods), **more}


def trainer(namespace="default"):
    parent = owner("trainer.kubeflow.org/v1alpha1", "TrainJob", "tuning")
    spec = _spec(2, 2, queue="research", networkTopology={"mode": "soft", "highestTierAllowed": 1})
    return _workload(namespace, "tuning", parent, ["node"] * 2, spec=spec, status={})


def training_operator(namespace="default"):
    parent = owner("kubeflow.org/v1", "PyTorchJob", "mnist")
    return _workload(namespace, "mnist", parent, ["master", "worker"], with_roles=True, spec=_spec(2, 2))


def spark(namespace="default"):
    return _workload(namespace, "spark-1f2e-podgroup", None, ["driver", "executor"])


def spark_operator(namespace="default"):
    parent = owner("sparkoperator.k8s.io/v1beta2", "SparkApplication", "pi")
    fields = {"spec": _spec(1, 3), "status": {"phase": "Pending"}}
    return _workload(namespace, "spark-pi-pg", parent, ["driver", "executor", "executor"], **fields)


def kuberay(namespace="default"):
    parent = owner("ray.io/v1", "RayCluster", "serve")
    fields = {"spec": _spec(3, 3, queue="research"), "status": {"phase": "Pending"}}
    roles = ["headgroup", "workers", "workers"]
    return _workload(namespace, "ray-serve-pg", parent, roles, with_roles=True, **fields)


def leader_worker_set(namespace="default", min_member=3):
    """The caller makes the leader, which is the first pod, the group's owner."""
    return _workload(namespace, "llm-0-6d8f", None, ["leader", "worker", "worker"], spec=_spec(min_member, 3))
