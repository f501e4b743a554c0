"""What is wrong with a JobFlow as it is written. No admission rule has refused it before."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from pumice.api.mistakes import Mistake
from pumice.api.volcano.flow import JobFlow

_STEPS = ("spec", "flows")
_NOT_A_DAG = "jobflow Flow is not DAG"


def mistakes(flow: JobFlow) -> Iterator[Mistake]:
    """With any of these the flow could never succeed, so it starts no Job."""
    steps = flow.spec.flows
    if not steps:
        yield Mistake(_STEPS, "spec.flows has no step")
    positions = {step.name: position for position, step in enumerate(steps)}
    for position, step in enumerate(steps):
        if positions[step.name] != position:
            yield Mistake((*_STEPS, positions[step.name], "name"), f"step {step.name} is listed twice")
        if unknown := [target for target in step.depends_on.targets if target not in positions]:
            message = f"{_NOT_A_DAG}: vertex is not defined: step {step.name} depends on {', '.join(unknown)}"
            yield Mistake((*_STEPS, position, "dependsOn", "targets"), message)
    try:
        TopologicalSorter({step.name: step.depends_on.targets for step in steps}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        message = f"{_NOT_A_DAG}: dependsOn has a cycle: {' -> '.join(reversed(cycle))}"
        yield Mistake((*_STEPS, positions[cycle[0]], "dependsOn"), message)


def ignored(flow: JobFlow) -> Iterator[Mistake]:
    """Fields that Volcano, too, stores and does not read."""
    for position, step in enumerate(flow.spec.flows):
        if step.patch and any(step.patch.values()):
            message = f"the patch of step {step.name} is ignored: its template runs as it is"
            yield Mistake((*_STEPS, position, "patch"), message)
        if step.depends_on.probe:
            message = f"the probe of step {step.name} is ignored: it waits for its targets to complete"
            yield Mistake((*_STEPS, position, "dependsOn", "probe"), message)
