import pytest

from tests.admission.bad_jobs import REFUSED, REPORTED
from tests.support.plane import eventually


@pytest.mark.parametrize(("words", "manifest"), REFUSED + REPORTED)
def test_a_bad_job_is_kept_and_told_what_to_fix(cluster, words, manifest):
    cluster.add_nodes(1)
    job = cluster.apply(manifest | {"metadata": manifest["metadata"] | {"namespace": "default"}})
    cluster.advance("1m")

    assert (job.phase, job.status["state"]["reason"]) == ("Pending", "Invalid")
    assert words in job.status["state"]["message"]
    assert (job.pods, job.group, job.spec) == ([], None, manifest["spec"])


@pytest.mark.xdist_group("upstream")
def test_on_upstreams_crds_bad_jobs_are_reported_and_nothing_is_created(plane):
    plane.use_crds("upstream")
    plane.run_pumice()
    for number, (words, manifest) in enumerate([*REFUSED[2:4], REFUSED[-1], *REPORTED[:3]]):
        name = f"bad-{number}"
        plane.create(manifest | {"metadata": {"name": name}})
        state = eventually(lambda name=name: plane.get("vcjob", name)["status"]["state"])
        assert words in state["message"]

    assert plane.list("pods") == plane.list("podgroups") == []
