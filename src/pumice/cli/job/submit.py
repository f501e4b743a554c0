"""The Jobs that `job run` creates."""

from pathlib import Path
from typing import Any

import msgspec

from pumice.api.batch import Job
from pumice.api.documents import parse_documents, read_file
from pumice.api.errors import PumiceError
from pumice.api.meta import Json
from pumice.api.quantity import parse_resources
from pumice.cli.options import Format
from pumice.cli.output import print_data
from pumice.kube.client import Client, path_of, typed

_LARGEST_FILE = 3 * 2**20  # the API server's limit for a request
# In a file saved from the cluster, these describe the old Job.
_ASSIGNED = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")


def from_flags(
    name: str,
    namespace: str,
    image: str,
    minimum: int,
    replicas: int,
    requests: str,
    limits: str,
    scheduler: str,
) -> Json:
    resources = {"requests": _resources(requests), "limits": _resources(limits)}
    container = {"name": name, "image": image, "imagePullPolicy": "IfNotPresent", "resources": resources}
    template = {
        "metadata": {"name": name, "labels": {"job.volcano.sh": name}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    task = {"name": "default0", "replicas": replicas, "template": template}
    spec = {"minAvailable": minimum, "schedulerName": scheduler, "tasks": [task]}
    return typed(Job.api, {"metadata": {"name": name, "namespace": namespace or "default"}, "spec": spec})


def _resources(text: str) -> dict[str, str]:
    quantities = {}
    for part in filter(str.strip, text.split(",")):
        name, _, quantity = map(str.strip, part.partition("="))
        if not (name and quantity):
            raise PumiceError(f"invalid argument syntax {part}, expected <resource>=<value>")
        quantities[name] = quantity
    try:
        parse_resources(quantities)
    except ValueError as error:
        raise PumiceError(str(error)) from None
    return quantities


def from_file(path: Path, namespace: str) -> list[Json]:
    path = Path("/dev/stdin") if path == Path("-") else path
    jobs: list[Json] = []
    for document in parse_documents(read_file(path, _LARGEST_FILE), str(path)):
        match document:
            case {"kind": "List", "items": list(items)}:
                jobs += (_job(item, path, namespace) for item in items)
            case _:
                jobs.append(_job(document, path, namespace))
    if not jobs:
        raise PumiceError(f"{path} holds no Job")
    return jobs


def _job(document: Any, path: Path, namespace: str) -> Json:
    if not isinstance(document, dict) or not isinstance(document.get("metadata"), dict):
        raise PumiceError(f"{path} holds something that is not a Job: it has no metadata")
    job = typed(Job.api, document)
    if (job["apiVersion"], job["kind"]) != (Job.api.api_version, Job.api.kind):
        raise PumiceError(
            f"{path} holds a {job['kind']} of {job['apiVersion']}, and only Jobs of {Job.api.api_version} "
            "can be run. Use kubectl apply."
        )
    written = str(job["metadata"].get("namespace") or "")
    if namespace and written not in ("", namespace):
        raise PumiceError(f"{path} names the namespace {written}, but --namespace is {namespace}")
    job.pop("status", None)
    job["metadata"] = {key: value for key, value in job["metadata"].items() if key not in _ASSIGNED}
    job["metadata"]["namespace"] = namespace or written or "default"
    try:
        msgspec.json.encode(job)
    except (TypeError, ValueError):
        raise PumiceError(
            f"{path} has a key or value that is not text. Quote words like on and no."
        ) from None
    return job


async def create(client: Client, job: Json, dry_run: bool = False) -> Json:
    # Strict, so that a misspelt field is refused rather than dropped.
    query = "fieldValidation=Strict" + ("&dryRun=All" if dry_run else "")
    path = f"{path_of(Job.api, job['metadata']['namespace'])}?{query}"
    return msgspec.json.decode(await client.send("POST", path, job), type=Json)


async def submit(client: Client, jobs: list[Json], output: Format | None) -> None:
    if len(jobs) > 1:  # a mistake in the last should not leave the first running
        for job in jobs:
            await create(client, job, dry_run=True)
    created = []
    for job in jobs:
        created.append(await create(client, job))
        if not output:
            print(f"run job {created[-1]['metadata']['name']} successfully")
    if output:
        several = {"apiVersion": "v1", "kind": "List", "items": created}
        print_data(several if len(created) > 1 else created[0], output)
