"""Everything on the page that comes from the watches."""

from dataclasses import dataclass

from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, key_of
from pumice.api.quantity import format_resources
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.diagnosis.usage import usage_of
from pumice.web.gpu_map import gpu_map
from pumice.web.jobs import job_rows
from pumice.web.mirror import Contents

MOST_ROWS = 100


@dataclass(frozen=True, slots=True)
class Overview:
    contents: Contents
    panels: Json
    jobs: list[Json]

    def matching(self, text: str) -> Json:
        """With the jobs whose namespace/name or queue contains the text."""
        text = text.strip().lower()
        jobs = [job for job in self.jobs if text in f"{job['namespace']}/{job['name']} {job['queue']}"]
        others = sorted(
            (job for job in jobs if not job["waiting"]), key=lambda j: (-j["gpus"], -j["created"])
        )
        waiting = [job for job in self.jobs if job["waiting"]]
        problems = self.contents.problems_with(Job, PodGroup)
        return self.panels | {
            "demand": {
                "running": sum(job["phase"] == "Running" for job in self.jobs),
                "waiting": len(waiting),
                "gpus": sum(job["gpus"] - job["held"] for job in waiting),
                "known": not (self.contents.lacks(Job) and self.contents.lacks(PodGroup)),
            },
            "waiting": capped([job for job in jobs if job["waiting"]], problems),
            "jobs": capped(others, problems),
        }


def overview(contents: Contents) -> Overview:
    panels = {"map": gpu_map(contents), "queues": _queues(contents), "migrations": _migrations(contents)}
    return Overview(contents, panels, job_rows(contents))


def capped(rows: list[Json], problems: list[str]) -> Json:
    return {"rows": rows[:MOST_ROWS], "count": len(rows), "problems": problems}


def _queues(contents: Contents) -> Json:
    queues, pods = contents[Queue], contents[Pod].values()
    unbound = [pod for pod in pods if not pod.spec.node_name and pod.status.phase == "Pending"]
    usage = usage_of(
        list(queues.values()),
        list(contents[PodGroup].values()),
        None if contents.lacks(Pod) else unbound,
        None if contents.lacks(Node) else contents[Node].values(),
    )
    rows = []
    for name, found in sorted(usage.items(), key=lambda item: item[1].path):
        amounts = {part: getattr(found, part) for part in ("deserved", "used", "borrowed", "waiting")}
        rows.append(
            {
                "name": name,
                "path": found.path,
                "state": queues[name].status.state or "Open",
                "amounts": amounts,
                "quantities": {part: each and format_resources(each) for part, each in amounts.items()},
            }
        )
    return {"rows": rows, "problems": contents.problems_with(Queue, PodGroup)}


def _migrations(contents: Contents) -> Json:
    jobs = sorted(contents[PodMigrationJob].values(), key=lambda job: (job.finished, -job.created, job.name))
    rows = [
        {
            "name": job.name,
            "pod": key_of(job.spec.pod_ref.namespace, job.spec.pod_ref.name),
            "phase": job.phase,
            "target": job.status.node_name,
            "message": job.status.message or job.status.reason or job.status.status,
            "created": job.created,
        }
        for job in jobs
    ]
    return capped(rows, contents.problems_with(PodMigrationJob))
