"""Hands the plan of `pumice defrag` to Pumice, and follows it to its end."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import aclosing

from pumice.api.inputs import Seen
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Kind, Object
from pumice.api.text import plain
from pumice.cli.connection import read
from pumice.cli.following import follow
from pumice.defragment import manifests
from pumice.defragment.plan import STARTED, Outcome, Plan, outcome_of, plan_id
from pumice.kube.client import Client
from pumice.kube.errors import ApiError

_PICKED_UP_WITHIN = 60


async def carry_out(client: Client, plan: Plan) -> Outcome:
    """Pumice does the work once the first hold exists, so it goes on if this command is stopped."""
    hold = read(Reservation, await client.create(Reservation.api, manifests.hold(plan, 0)))
    reports = [asyncio.create_task(_report(client, kind, plan)) for kind in (Reservation, PodMigrationJob)]
    try:
        if not await _picked_up(client, hold):
            message = f"No scheduler took up the plan within {_PICKED_UP_WITHIN}s. Is Pumice running?"
            return Outcome(False, message)
        ended = await _await(client, hold, lambda seen: seen.deleted)
        return outcome_of(ended) or await _infer_outcome(client, plan)
    finally:
        for report in reports:
            report.cancel()


async def _await(client: Client, hold: Reservation, test: Callable[[Seen], bool]) -> Object:
    version = int(hold.metadata.resource_version)
    async with aclosing(follow(client, Reservation, [hold], name=hold.name, version=version)) as changes:
        while not test(seen := await anext(changes)):
            pass
        return seen.object


async def _picked_up(client: Client, hold: Reservation) -> bool:
    """Withdraws a hold that nobody touches in time. The server judges, as the watch may be broken."""
    version = hold.metadata.resource_version
    while True:
        try:
            async with asyncio.timeout(_PICKED_UP_WITHIN):
                await _await(
                    client, hold, lambda s: s.deleted or s.object.metadata.resource_version != version
                )
            return True
        except TimeoutError:
            untouched = {"preconditions": {"uid": hold.uid, "resourceVersion": version}}
        try:
            await client.delete(Reservation.api, hold.name, options=untouched)
            return False
        except ApiError as error:
            if error.status in (404, 409):
                return True
            if not error.transient:
                raise


async def _infer_outcome(client: Client, plan: Plan) -> Outcome:
    """The hold was deleted by hand, or its last state fell in a gap between watches."""
    pods = (await client.list(Pod, plan.namespace)).objects
    bound = {pod.key for pod in pods if isinstance(pod, Pod) and pod.spec.node_name}
    return STARTED if bound.issuperset(plan.members) else Outcome(False, "The plan was called off.")


async def _report(client: Client, kind: Kind, plan: Plan) -> None:
    said: set[str] = set()
    async for seen in follow(client, kind):
        if not seen.deleted and plan_id(seen.object) == plan.id:
            line = _describe(seen.object)
            if line and line not in said:
                said.add(line)
                print(plain(line), file=sys.stderr)


def _describe(found: Object) -> str:
    if isinstance(found, Reservation) and found.status.node_name:
        return f"Node {found.status.node_name}: {'clear' if found.phase == 'Available' else 'held'}"
    if isinstance(found, PodMigrationJob):
        pod, status = found.spec.pod_ref, found.status
        return f"Pod {pod.namespace}/{pod.name}: {status.reason or status.status or found.phase}"
    return ""
