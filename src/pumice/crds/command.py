"""Command: a one-off request, such as to suspend a Job or to close a Queue."""

from pumice.api.volcano.bus import Command
from pumice.crds.common import owner_reference
from pumice.crds.definition import Definition
from pumice.crds.schema import record, string

DEFINITION = Definition(
    api=Command.api,
    schema=record(
        "A request to act once on a Job or a Queue.",
        {
            "action": string("What to do, such as AbortJob, ResumeJob, OpenQueue or CloseQueue."),
            "target": owner_reference("The Job or Queue to act on."),
            "reason": string("Why, in one word for programs."),
            "message": string("Why, in a sentence for people."),
        },
    ),
)
