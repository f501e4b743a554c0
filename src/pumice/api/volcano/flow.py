"""JobFlows, which run Jobs in the order of their dependencies, and the JobTemplates that they name."""

from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar

from pumice.api.meta import Api, Json, Key, Object, Struct, key_of
from pumice.api.volcano.batch import FINAL_PHASES, Job, TaskState

_VERSION = "flow.volcano.sh/v1alpha1"


class JobTemplateStatus(Struct, frozen=True):
    job_depends_on_list: tuple[str, ...] = ()


class JobTemplate(Object, frozen=True):
    api: ClassVar[Api] = Api(_VERSION, "JobTemplate", "jobtemplates", optional=True)
    spec: Json = {}
    """A Job's spec as stored, since a Job gets even what Pumice does not know."""
    status: JobTemplateStatus = JobTemplateStatus()


class Dependencies(Struct, frozen=True):
    targets: tuple[str, ...] = ()
    probe: Json | None = None


class FlowStep(Struct, frozen=True):
    name: str = ""
    """Also the name of its JobTemplate."""
    depends_on: Dependencies = Dependencies()
    patch: Json | None = None


class JobFlowSpec(Struct, frozen=True):
    flows: tuple[FlowStep, ...] = ()
    job_retain_policy: str = ""


class Period(Struct, frozen=True):
    """The time that a Job spent in one phase."""

    state: str = ""
    start_timestamp: datetime | None = None
    end_timestamp: datetime | None = None


class JobRecord(Struct, frozen=True):
    """It outlives its Job, and is what keeps a finished step from running again."""

    name: str = ""
    state: str = ""
    start_timestamp: datetime | None = None
    end_timestamp: datetime | None = None
    restart_count: int = 0
    running_histories: tuple[Period, ...] = ()

    @property
    def finished(self) -> bool:
        return self.state in FINAL_PHASES


class JobSummary(Struct, frozen=True):
    phase: str = ""
    create_time: datetime | None = None
    running_duration: str = ""
    task_status_count: dict[str, TaskState] = {}


class FlowState(Struct, frozen=True):
    phase: str = ""


class JobFlowStatus(Struct, frozen=True):
    state: FlowState = FlowState()
    pending_jobs: tuple[str, ...] = ()
    running_jobs: tuple[str, ...] = ()
    failed_jobs: tuple[str, ...] = ()
    completed_jobs: tuple[str, ...] = ()
    terminated_jobs: tuple[str, ...] = ()
    un_know_jobs: tuple[str, ...] = ()
    job_status_list: tuple[JobRecord, ...] = ()
    conditions: dict[str, JobSummary] = {}

    @property
    def finished(self) -> bool:
        return self.state.phase in ("Succeed", "Failed", "Terminating")


class JobFlow(Object, frozen=True):
    api: ClassVar[Api] = Api(_VERSION, "JobFlow", "jobflows", optional=True)
    spec: JobFlowSpec = JobFlowSpec()
    status: JobFlowStatus = JobFlowStatus()

    def job_name(self, step: str) -> str:
        return f"{self.name}-{step}"


def origin(source: JobFlow | JobTemplate) -> str:
    """How a Job's labels name what it was made from."""
    return f"{source.namespace}.{source.name}"


def flow_of(job: Job, flows: Mapping[Key, JobFlow]) -> JobFlow | None:
    owner = job.controller
    flow = flows.get(key_of(job.namespace, owner.name)) if owner else None
    return flow if flow and job.controlled_by(flow.uid) else None


def outcome_is_owed(job: Job, flows: Mapping[Key, JobFlow]) -> bool:
    """Whether the Job's flow has yet to record how it ended, and would run it again if it went."""
    if not (flow := flow_of(job, flows)) or flow.terminating:
        return False
    return not any(record.name == job.name and record.finished for record in flow.status.job_status_list)
