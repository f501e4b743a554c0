"""Recognises Volcano, Koordinator and Pumice in Deployments and pods, and reads their command lines."""

import re
from collections import deque
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from pathlib import PurePosixPath

import msgspec

from pumice.api import keys
from pumice.api.meta import Api, Json, Object, Struct
from pumice.doctor.reading import scan
from pumice.kube.client import Client

_DEPLOYMENTS = Api("apps/v1", "Deployment", "deployments")


class Role(StrEnum):
    PUMICE = "Pumice"
    SCHEDULER = "Volcano's scheduler"
    CONTROLLERS = "Volcano's controller manager"
    ADMISSION = "Volcano's admission server"
    HYPERNODES = "Volcano's HyperNode controller"
    AGENT_SCHEDULER = "Volcano's agent scheduler"
    KOORD_SCHEDULER = "Koordinator's scheduler"
    KOORD_DESCHEDULER = "Koordinator's descheduler"


# By the name of the binary or of the image.
_BINARIES = {
    "pumice": Role.PUMICE,
    "vc-scheduler": Role.SCHEDULER,
    "vc-controller-manager": Role.CONTROLLERS,
    "vc-webhook-manager": Role.ADMISSION,
    "vc-hypernode-controller-manager": Role.HYPERNODES,
    "vc-agent-scheduler": Role.AGENT_SCHEDULER,
    "koord-scheduler": Role.KOORD_SCHEDULER,
    "koord-descheduler": Role.KOORD_DESCHEDULER,
}
_LABELS = {
    ("app.kubernetes.io/name", "pumice"): Role.PUMICE,
    ("app", "volcano-scheduler"): Role.SCHEDULER,
    ("app", "volcano-controller"): Role.CONTROLLERS,
    ("app", "volcano-admission"): Role.ADMISSION,
    ("koord-app", "koord-scheduler"): Role.KOORD_SCHEDULER,
    ("koord-app", "koord-descheduler"): Role.KOORD_DESCHEDULER,
}


class _Container(Struct, frozen=True):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: msgspec.Raw = msgspec.Raw(b"[]")
    volume_mounts: msgspec.Raw = msgspec.Raw(b"[]")


class _PodSpec(Struct, frozen=True):
    containers: tuple[_Container, ...] = ()
    service_account_name: str = "default"
    volumes: msgspec.Raw = msgspec.Raw(b"[]")


class Template(Object, frozen=True):
    """A pod or its template. The parts that only a program's own pod needs stay undecoded."""

    spec: _PodSpec = _PodSpec()


class _DeploymentSpec(Struct, frozen=True):
    replicas: int = 1
    template: Template = Template()


class _Deployment(Object, frozen=True):
    spec: _DeploymentSpec = _DeploymentSpec()


@dataclass(slots=True)
class Program:
    role: Role
    kind: str
    namespace: str
    name: str
    flags: dict[str, list[str]]
    """By name, without dashes. One without a value has "true"."""
    service_account: str
    mounts: list[Json]
    volumes: list[Json]
    replicas: int = 0
    pods: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"

    @property
    def running(self) -> bool:
        return bool(self.replicas or self.pods)

    @property
    def elects(self) -> bool:
        """The binaries do by default, and Volcano's chart turns it off."""
        return self.switch("leader-elect", "true")

    @property
    def scheduler_names(self) -> list[str]:
        given = self.flags.get("scheduler-name", [keys.DEFAULT_SCHEDULER])
        return [name.strip() for value in given for name in value.split(",")]

    @property
    def components(self) -> set[str]:
        return {name.strip() for name in self.flag("components", "scheduler,controllers").split(",")}

    def flag(self, name: str, default: str = "") -> str:
        return self.flags.get(name, [default])[-1]

    def switch(self, name: str, default: str = "false") -> bool:
        return self.flag(name, default).lower() not in ("false", "f", "0")

    def mounted(self, path: str) -> tuple[str, str] | None:
        """The ConfigMap and the key that a file comes from."""
        file = PurePosixPath(path)
        for mount in sorted(self.mounts, key=lambda mount: -len(mount["mountPath"])):
            if not file.is_relative_to(mount["mountPath"]):
                continue
            inner = str(mount.get("subPath", "") / file.relative_to(mount["mountPath"]))
            volume = next((volume for volume in self.volumes if volume["name"] == mount["name"]), {})
            if not (source := volume.get("configMap")):
                return None
            renamed = {item["path"]: item["key"] for item in source.get("items", ())}
            return source["name"], renamed.get(inner, inner)
        return None


async def find_deployments(client: Client) -> list[Program]:
    programs = []
    async for item in scan(client, _DEPLOYMENTS):
        found = msgspec.json.decode(item, type=_Deployment)
        if program := recognise(found.spec.template, "Deployment", found.namespace, found.name):
            program.replicas = found.spec.replicas
            programs.append(program)
    return programs


def add_pod(programs: list[Program], pod: Template) -> None:
    """A pod that no known Deployment made is a program by itself."""
    if not (found := recognise(pod, "Pod", pod.namespace, pod.name)):
        return
    owner = pod.controller
    deployment = owner.name.rpartition("-")[0] if owner and owner.kind == "ReplicaSet" else ""
    for program in programs:
        same = (program.kind, program.namespace, program.name) == ("Deployment", pod.namespace, deployment)
        # In a rollout, an old pod may be another program, or may not elect where the template does.
        if same and (program.role, program.elects) == (found.role, found.elects):
            program.pods.append(pod.name)
            return
    found.pods.append(pod.name)
    programs.append(found)


def recognise(pod: Template, kind: str, namespace: str, name: str) -> Program | None:
    roles = [_role(container.image, container.command) for container in pod.spec.containers]
    if not any(roles):
        roles = [next((role for (key, value), role in _LABELS.items() if pod.labels.get(key) == value), None)]
    for role, container in zip(roles, pod.spec.containers, strict=False):
        if not role:
            continue
        words = _words(container)
        # The same images also run `pumice install`, and the script that makes the webhooks' certificate.
        if "run" not in words if role is Role.PUMICE else any("gen-admission-secret" in w for w in words):
            continue
        mounts, volumes = map(msgspec.json.decode, (container.volume_mounts, pod.spec.volumes))
        program = Program(
            role, kind, namespace, name, _flags(words, role), pod.spec.service_account_name, mounts, volumes
        )
        # A shadow only reads, so its account and its settings say nothing about a cut-over.
        if not (role is Role.PUMICE and program.switch("shadow")):
            return program
    return None


@lru_cache(maxsize=1024)
def _role(image: str, command: tuple[str, ...]) -> Role | None:
    binary = command[0].rpartition("/")[2] if command else ""
    return _BINARIES.get(binary) or _BINARIES.get(re.split("[:@]", image.rpartition("/")[2])[0])


def _words(container: _Container) -> list[str]:
    env = {each["name"]: each["value"] for each in msgspec.json.decode(container.env) if "value" in each}
    words = [*container.command, *container.args]
    words = [re.sub(r"\$\((\w+)\)", lambda match: env.get(match[1], match[0]), word) for word in words]
    if "-c" in words[:2]:
        return [re.sub("[\"']", "", part) for word in words[2:] for part in word.split() if part != "\\"]
    return words


def _flags(words: list[str], role: Role) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = {}
    rest = deque(words)
    while rest:
        word = rest.popleft()
        if word.startswith("-") and word.strip("-"):
            name, equals, value = word.lstrip("-").partition("=")
            name = name.replace("_", "-")
            if not equals:
                value = rest.popleft() if rest and _is_value(rest[0], name, role) else "true"
            flags.setdefault(name, []).append(value)
    return flags


def _is_value(word: str, flag: str, role: Role) -> bool:
    if flag == "leader-elect" and role is not Role.PUMICE:
        return False  # To Go, `--leader-elect false` is true.
    return flag == "controllers" or not (word.startswith("-") or word == "2>&1")
