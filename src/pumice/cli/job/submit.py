"""The Jobs that `job run` creates."""

from pumice.api.errors import PumiceError
from pumice.api.meta import Json
from pumice.api.quantity import parse_resources
from pumice.api.volcano.batch import Job
from pumice.cli.manifest_file import create_all
from pumice.cli.options import Format
from pumice.cli.output import print_data
from pumice.kube.client import Client, typed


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


async def submit(client: Client, jobs: list[Json], output: Format | None) -> None:
    created = []
    async for job in create_all(client, Job.api, jobs):
        created.append(job)
        if not output:
            print(f"run job {job['metadata']['name']} successfully")
    if output:
        several = {"apiVersion": "v1", "kind": "List", "items": created}
        print_data(several if len(created) > 1 else created[0], output)
