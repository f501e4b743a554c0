"""`job run --dry-run`."""

from collections import Counter, defaultdict

from pumice.api.errors import PumiceError
from pumice.api.meta import Json, key_of
from pumice.api.patches import as_json
from pumice.api.text import plain
from pumice.api.times import age
from pumice.api.volcano.batch import Job
from pumice.cli.manifest_file import create
from pumice.cli.options import Format
from pumice.cli.output import print_data, print_table
from pumice.diagnosis.changes import listed
from pumice.diagnosis.dry_run import VERSION, Prospect, Verdict, read_and_foretell
from pumice.kube.client import Client


async def dry_run(client: Client, jobs: list[Json], output: Format | None) -> int:
    """Gives the exit status."""
    checked = [await create(client, Job.api, job, dry_run=True) for job in jobs]
    names = Counter(key_of(job["metadata"]["namespace"], job["metadata"]["name"]) for job in checked)
    if twice := [name for name, count in names.items() if count > 1]:
        raise PumiceError(f"the file holds more than one Job named {twice[0]}")
    prospects = await read_and_foretell(client, checked)
    if output:
        print_data({"version": VERSION, "jobs": as_json(prospects)}, output)
    else:
        for prospect in prospects:
            show(prospect)
        print("This was a dry run: nothing was created.")
    verdicts = {prospect.verdict for prospect in prospects}
    return 3 if verdicts & {Verdict.NEVER, Verdict.INVALID} else 4 if Verdict.NOT_CHECKED in verdicts else 0


def show(prospect: Prospect) -> None:
    print(plain(f"Job {prospect.namespace}/{prospect.name} {_headline(prospect)}."))
    if prospect.message and prospect.verdict in (Verdict.STARTS, Verdict.WAITS):
        print(plain(f"Blocker now: {prospect.reason}: {prospect.message}"))
    if prospect.pods:
        by_node = defaultdict(list)
        for pod in prospect.pods:
            by_node[pod.node].append(pod.name)
        print(f"Places {len(prospect.pods)} of {prospect.replicas} pods:")
        columns = {"Node": str, "Pods": lambda node: listed(tuple(by_node[node]))}
        print_table(columns, sorted(by_node), indent=2)
    if prospect.evictions:
        print("Evicts:")
        print_table(
            {
                "Pod": lambda victim: f"{victim.namespace}/{victim.name}",
                "Job": lambda victim: victim.job or "",
                "Queue": lambda victim: victim.queue,
                "Node": lambda victim: victim.node,
                "When": lambda victim: f"in {age(victim.seconds)}" if victim.seconds else "now",
            },
            prospect.evictions,
            indent=2,
        )
    elif prospect.verdict is Verdict.STARTS:
        print("Evicts nobody.")


def _headline(prospect: Prospect) -> str:
    if not (start := prospect.estimated_start):
        return f"is invalid: {prospect.message}"
    match prospect.verdict:
        case Verdict.STARTS if start.seconds:
            return f"would start in {age(start.seconds)}, at {start.time}"
        case Verdict.STARTS:
            return "would start now"
        case Verdict.WAITS:
            return f"would wait. How long is unknown, as {start.message}"
        case Verdict.NEVER:
            return start.message.removeprefix("it ")
    return f"would be accepted. Whether it would start is unknown, as {start.message}"
