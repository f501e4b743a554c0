"""One pass over the cluster's objects, for what they use that Pumice lacks or treats differently."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Api, Json, decode
from pumice.api.volcano.batch import FINAL_PHASES, Job
from pumice.api.volcano.cards import Sharing
from pumice.doctor.differences import FIELDS, PASSIVE_KINDS, Difference
from pumice.doctor.findings import Finding, Severity, Tally
from pumice.doctor.programs import Program, Role, Template, add_pod
from pumice.doctor.reading import at, checking, each, name_of, scan
from pumice.kube.client import Client
from pumice.scheduler.state.shapes import Shape, Shapes
from pumice.scheduler.waiting.unsupported import POD_FEATURES

_LATELY = 120
_MANAGERS = {"vc-scheduler": Role.SCHEDULER, "vc-controller-manager": Role.CONTROLLERS}
_MOST_SHAPES = 10_000


class Survey:
    def __init__(self, client: Client) -> None:
        self.writes = defaultdict[Role, Tally](Tally)
        """The objects that each of Volcano's programs has written lately."""
        self.saw_pods = False
        self._client = client
        self._findings: list[Finding] = []
        self._differences = defaultdict[Difference, Tally](Tally)
        # By scheduler name. Which names matter is known only once every pod has been seen.
        self._needs = defaultdict[tuple[str, str | Sharing], Tally](Tally)
        self._since = datetime.fromtimestamp(time.time() - _LATELY, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    async def take(self, served: Sequence[Api], programs: list[Program]) -> None:
        """Adds the pods that it recognises to `programs`."""
        apis = dict.fromkeys(difference.api for difference in FIELDS if difference.api != Pod.api)
        await asyncio.gather(self._pods(programs), self._other_kinds(served), *map(self._objects, apis))

    def findings(self, scheduler_names: Collection[str], configuration: Any) -> list[Finding]:
        findings = [*self._findings, *self._unmet(scheduler_names, configuration)]
        for difference, tally in self._differences.items():
            field = ".".join(difference.path) + (f": {difference.value}" if difference.value else "")
            message = f"{difference.api.kind}s set {field}. Under Pumice, {difference.effect}"
            findings.append(tally.finding(difference.severity, "FieldDiffers", message, difference.fix))
        nothing = Finding(Severity.OK, "NothingDiffers", "No object uses what Pumice is known to lack.")
        return sorted(findings, key=lambda finding: finding.message) or [nothing]

    def _unmet(self, scheduler_names: Collection[str], configuration: Any) -> Iterator[Finding]:
        needs = defaultdict[str | Sharing, Tally](Tally)
        for (scheduler, need), tally in self._needs.items():
            if scheduler in scheduler_names:
                needs[need].merge(tally)
        for need, tally in needs.items():
            if not isinstance(need, Sharing):
                message = f"Pods use {need}, which Pumice does not support. New ones would wait."
                fix = "Give them to a scheduler that supports it."
                yield tally.finding(Severity.BLOCKER, "FeatureUnsupported", message, fix)
                continue
            switches = at(configuration, "tiers", "plugins", "arguments", need)
            if configuration and not any(str(switch).lower() in ("true", "1") for switch in switches):
                message = "Pods use shared GPUs that the configuration does not turn on. New ones would wait."
                fix = f'Add the plugin "deviceshare" with {need}: true.'
                yield tally.finding(Severity.BLOCKER, "SharingOff", message, fix)

    async def _pods(self, programs: list[Program]) -> None:
        annotations = [difference for difference in FIELDS if difference.api == Pod.api]
        shapes, known = Shapes(), dict[Shape, list[str | Sharing]]()
        unfinished = "status.phase!=Succeeded,status.phase!=Failed"
        with checking("the pods", self._findings):
            async for item in scan(self._client, Pod.api, fieldSelector=unfinished):
                add_pod(programs, msgspec.json.decode(item, type=Template))
                if not isinstance(pod := decode(Pod, item), Pod):
                    continue
                for difference in annotations:
                    if pod.annotations.get(difference.path[-1], "") not in ("", "none"):
                        self._differences[difference].add(pod.key)
                if (shape := shapes.of(pod)) not in known:
                    if len(known) > _MOST_SHAPES:
                        known.clear()
                    lacking: list[str | Sharing] = [
                        name for name, used in POD_FEATURES.items() if used(shape)
                    ]
                    known[shape] = lacking or ([shape.ask.sharing] if shape.ask else [])
                for need in known[shape]:
                    self._needs[pod.spec.scheduler_name, need].add(pod.key)
            self.saw_pods = True

    async def _objects(self, api: Api) -> None:
        differences = [difference for difference in FIELDS if difference.api == api]
        with checking(f"the {api.kind}s", self._findings):
            if not await self._client.serves(api):
                return
            async for found in each(self._client, api):
                self._note_writers(api, found)
                if api == Job.api and any(p in FINAL_PHASES for p in at(found, "status", "state", "phase")):
                    continue
                for difference in differences:
                    values = [value for value in at(found, *difference.path) if value != "none"]
                    if difference.value in values if difference.value else values:
                        self._differences[difference].add(name_of(found))

    def _note_writers(self, api: Api, found: Json) -> None:
        entries = found["metadata"].get("managedFields", ())
        for manager in {entry.get("manager") for entry in entries if entry.get("time", "") > self._since}:
            if manager in _MANAGERS:
                self.writes[_MANAGERS[manager]].add(f"{api.kind} {name_of(found)}")

    async def _other_kinds(self, served: Sequence[Api]) -> None:
        """Whatever the cluster has in Volcano's API groups, and Pumice does not watch."""
        ours = {api.resource for api in served}
        with checking("Volcano's other kinds", self._findings):
            for group in msgspec.json.decode(await self._client.send("GET", "/apis"))["groups"]:
                if not group["name"].endswith(".volcano.sh"):
                    continue
                version = group["preferredVersion"]["groupVersion"]
                for kind in at(
                    msgspec.json.decode(await self._client.send("GET", f"/apis/{version}")), "resources"
                ):
                    api = Api(version, kind["kind"], kind["name"], kind["namespaced"])
                    if "/" not in api.plural and api.resource not in ours:
                        await self._count_unserved(api)

    async def _count_unserved(self, api: Api) -> None:
        tally = Tally()
        with checking(api.resource, self._findings):
            async for found in each(self._client, api):
                tally.add(name_of(found))
        if tally.count:
            passive = api.kind in PASSIVE_KINDS
            message = f"Pumice does not serve {api.resource}, so nothing would act on them."
            fix = "See that nothing relies on them." if passive else "Have something else create their Jobs."
            severity = Severity.WARNING if passive else Severity.BLOCKER
            self._findings.append(tally.finding(severity, "KindNotServed", message, fix))
