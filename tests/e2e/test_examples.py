"""Every file in examples/ is a configuration that loads, or manifests that run."""

from pathlib import Path

import pytest

from pumice.api.documents import parse_documents
from pumice.controllers.descheduler.config import load_descheduler_config
from pumice.scheduler.config import load_config
from tests.support.plane import eventually

# The programs there have tests of their own.
_SUFFIXES = (".yaml", ".conf")
FOLDER = Path(__file__).parents[2] / "examples"
EXAMPLES = sorted(str(path.relative_to(FOLDER)) for path in FOLDER.rglob("*.*") if path.suffix in _SUFFIXES)
# That configuration needs its package, which test_plugin.py installs.
EXAMPLES.remove("plugin/scheduler.conf")


@pytest.mark.xdist_group("managed")
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_works_on_the_nodes_of_pumice_up(name, request):
    path = FOLDER / name
    if "kind" not in parse_documents(path.read_bytes(), name)[0]:
        assert load_config(path).actions
        return
    if name == "descheduler.yaml":
        assert load_descheduler_config(path).profiles[0].plugins
        return
    plane = request.getfixturevalue("managed_plane")
    plane.add_nodes(4, gpu=8)
    plane.start_kubelet()
    # Manifests that need a configuration of their own have it beside them, under the same name.
    config = path.with_suffix(".conf")
    plane.run_pumice(*([f"--scheduler-conf={config}"] if config.exists() else []))
    plane.kubectl("apply", "--validate=strict", f"--filename={path}")
    for cron in plane.list("cronvj"):
        overdue = {"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}
        plane.patch("cronvj", cron["metadata"]["name"], overdue, subresource="status")

    eventually(lambda: any(group["status"]["phase"] == "Running" for group in plane.list("podgroups")))
    for job in plane.list("vcjob"):
        state = eventually(lambda job=job: plane.get("vcjob", job["metadata"]["name"])["status"]["state"])
        assert state.get("reason") not in ("Invalid", "Unsupported", "QueueNotFound", "FailedCreate"), state
