"""What the commands for JobFlows and JobTemplates do. Slow to import."""

import time
from functools import partial
from pathlib import Path

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.meta import Json, Object
from pumice.api.text import plain
from pumice.api.times import age
from pumice.api.volcano.flow import JobFlow, JobTemplate
from pumice.cli.connection import call, read, require
from pumice.cli.manifest_file import create_all, from_file
from pumice.cli.options import Format
from pumice.cli.output import Columns, print_data, print_list, print_table
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.kube.listing import fetch

_NAMES: Columns[Json] = {
    "Name": lambda found: found["metadata"]["name"],
    "Namespace": lambda found: found["metadata"]["namespace"],
}
_PROGRESS: Columns[Json] = {
    "Phase": lambda found: found.get("status", {}).get("state", {}).get("phase", ""),
    "Age": lambda found: age(time.time() - read(Object, found).created),
}


class Verbs:
    def __init__(self, kind: str, kubeconfig: Path | None, master: str) -> None:
        self._api = JobFlow.api if kind == JobFlow.api.kind else JobTemplate.api
        self._call = partial(call, kubeconfig, master)

    def create(self, file: Path, namespace: str) -> None:
        documents = from_file(self._api, file, namespace)

        async def work(client: Client) -> None:
            await require(client, self._api)
            async for created in create_all(client, self._api, documents):
                print(f"Created {self._api.kind}: {read(Object, created).key}")

        self._call(work)

    def list_all(self, namespace: str, output: Format | None) -> None:
        found = self._find("", namespace)
        print_list(self._columns(found), found, output, dict)

    def get(self, name: str, namespace: str, output: Format | None) -> None:
        found = self._find(name, namespace)
        if output:
            print_data(found[0], output)
        else:
            print_table(self._columns(found), found)

    def describe(self, name: str, namespace: str, output: Format) -> None:
        for position, found in enumerate(self._find(name, namespace)):
            if position and output is Format.YAML:
                print("---")
            print_data(found, output)

    def delete(self, name: str, namespace: str) -> None:
        self._call(lambda client: client.delete(self._api, name, namespace))
        print(plain(f"Deleted {self._api.kind}: {namespace}/{name}"))

    def delete_from(self, file: Path, namespace: str) -> None:
        """One that is gone already does not save those after it."""
        targets = [each["metadata"] for each in from_file(self._api, file, namespace)]
        if not all(target.get("name") for target in targets):
            raise PumiceError(f"{file} holds a {self._api.kind} with no name")
        refusals = []
        for target in targets:
            try:
                self.delete(str(target["name"]), target["namespace"])
            except ApiError as error:
                if error.status != 404:
                    raise
                refusals.append(str(error))
        if refusals:
            raise PumiceError("; ".join(refusals))

    def _find(self, name: str, namespace: str) -> list[Json]:
        async def work(client: Client) -> list[Json]:
            await require(client, self._api)
            if name:
                return [await client.get(self._api, name, namespace)]
            return (await fetch(client, self._api, namespace)).items

        documents: list[Json] = self._call(work)
        for document in documents:
            document["metadata"].pop("managedFields", None)
        return documents

    def _columns(self, found: list[Json]) -> Columns[Json]:
        """vcctl's, and one more while a flow has a problem."""
        if self._api is JobTemplate.api:
            return _NAMES
        return {**_NAMES, **_PROGRESS, **({"Problem": _problem} if any(map(_problem, found)) else {})}


def _problem(flow: Json) -> str:
    return read(Object, flow).annotations.get(keys.PROBLEM, "")
