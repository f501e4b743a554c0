import pytest
import yaml

from pumice.api import keys
from pumice.crds.job import MOST_POLICIES, MOST_TASKS, MOST_VOLUMES
from tests.admission.bad_jobs import NUMA, REFUSED, TIERS, bad, having, mount, restart, unnamed
from tests.support.manifests import pod, pod_group, queue, task
from tests.support.plane import Refused, eventually

FIXED = "job updates may not change fields other than"


@pytest.fixture(autouse=True)
def _our_crds(plane):
    plane.use_crds("pumice")


def refusal(write, *arguments):
    with pytest.raises(Refused) as caught:
        write(*arguments)
    return caught.value.message


def test_every_bad_job_is_refused_with_its_reason(plane):
    plugins = [
        ("unable to find job plugin: shh", bad(plugins={"shh": []})),
        ("mpi master task was not found", bad(plugins={"mpi": []})),
        ("no task is named boss", bad(task("master"), plugins={"mpi": ["--master=boss"]})),
    ]
    for words, manifest in REFUSED + plugins:
        assert words in refusal(plane.create, manifest)


def test_jobs_at_the_edge_of_a_rule_are_accepted(plane):
    plane.create(bad(task(pods=10), name="j" * 54, min_available=0))
    plane.create(bad(unnamed(99_999), unnamed(), name="large"))
    plane.create(bad(task(cpu="9000m", task_spec=NUMA), name="numa"))
    plane.create(bad(task("boss"), name="mpi", plugins={"mpi": ["--port=23", "--master", "boss"]}))
    plane.create(bad(name="star", policies=[restart(event="*", events=["*"]), restart(exitCode=1)]))

    assert len(plane.list("vcjob")) == 5


def test_a_job_that_reaches_each_limit_is_within_the_cost_budget(plane):
    policies = [restart(exitCode=code + 1) for code in range(MOST_POLICIES)]
    after = {"name": ["task-0"]}
    tasks = [having(name=f"task-{n}", dependsOn=after, **NUMA) for n in range(MOST_TASKS)]
    tasks[0]["policies"] = policies
    volumes = [mount(f"/data/{n}", volumeClaim={}) for n in range(MOST_VOLUMES)]
    plane.create(bad(*tasks, volumes=volumes, policies=policies))

    named = [each | {"volumeClaimName": f"bad-pvc-{n:012}"} for n, each in enumerate(volumes)]
    edit = {"tasks": [each | {"replicas": 2} for each in tasks], "volumes": named}
    assert plane.patch("vcjob", "bad", {"spec": edit})["metadata"]["generation"] == 2
    assert "must have at most 256 items" in refusal(plane.create, bad(*tasks, task(), name="more"))


def test_a_manifest_can_be_applied_again_over_the_controllers_defaults(plane):
    def apply(pods):
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        manifest = bad(unnamed(pods), volumes=[mount(volumeClaim=claim)], maxRetry=0)
        plane.kubectl("apply", "--filename=-", stdin=yaml.safe_dump(manifest))
        return eventually(lambda: plane.get("vcjob", "bad")["spec"]["tasks"][0]["minAvailable"])

    plane.run_pumice()
    assert [apply(2), apply(2), apply(3)] == [2, 2, 3]


def test_only_sizes_priority_and_defaults_may_change(plane):
    def edit(spec):
        return plane.patch("vcjob", "bad", {"spec": spec})

    plane.create(bad(task("master"), plugins={"mpi": []}))
    edit({"plugins": {"svc": [], "ssh": []}, "schedulerName": "volcano", "priorityClassName": "high"})
    respelt = task("master", 3, cpu="1000m", hostNetwork=False)
    del respelt["template"]["metadata"]
    edit({"tasks": [respelt], "minAvailable": 2})

    assert "may not add or remove tasks" in refusal(edit, {"tasks": [respelt, task()]})
    assert "greater than total replicas" in refusal(edit, {"minAvailable": 4})
    for change in [
        {"queue": "other"},
        {"maxRetry": 5},
        {"minSuccess": 1},
        {"schedulerName": "other"},
        {"plugins": {"env": []}},
        {"plugins": {"ssh": ["--ssh-port=23"]}},
        {"volumes": [mount(volumeClaimName="a")]},
        {"tasks": [task("master", 3, cpu=2)]},
        {"tasks": [task("master", 3, labels={"a": "b"})]},
        {"tasks": [having(3, "master", policies=[restart(exitCode=1)])]},
    ]:
        assert FIXED in refusal(edit, change)

    waiting = {"status": {"state": {"phase": "Pending", "reason": "QueueNotFound"}}}
    plane.patch("vcjob", "bad", waiting, subresource="status")
    assert edit({"queue": "other"})["spec"]["queue"] == "other"


def test_bad_queues_and_groups_are_refused(plane):
    def ranked(path, weights):
        notes = {"volcano.sh/hierarchy": path, "volcano.sh/hierarchy-weights": weights}
        return queue("q") | {"metadata": {"name": "q", "annotations": notes}}

    two, here = {"resource": {"cpu": 2}}, {"namespace": plane.namespace}
    for words, manifest in [
        ("spec.weight", queue("q", weight=0)),
        ("capability[cpu] must be greater than or equal to 0", queue("q", capability={"cpu": "-1"})),
        ("must be an integer", queue("q", deserved={keys.GPU: "500m"})),
        ("deserved[cpu] must be >= guarantee", queue("q", guarantee=two)),
        ("must be >= guarantee", queue("q", guarantee=two, deserved={"cpu": "1999m"})),
        ("must be <= capability", queue("q", deserved={"cpu": 2}, capability={"cpu": 1})),
        ("itself as parent", queue("q", parent="q")),
        ("must have the same length", ranked("root/a", "1")),
        ("must be larger than 0", ranked("root/a", "1/0")),
        ("invalid number", ranked("root/a", "1/x")),
        ("simultaneously", pod_group("g", 1, networkTopology=TIERS, **here)),
        ("simultaneously", pod_group("g", 1, subGroupPolicy=[{"networkTopology": TIERS}], **here)),
    ]:
        assert words in refusal(plane.create, manifest)
    plane.create(ranked("root/a", "1/2.5") | {"spec": {"guarantee": two, "deserved": {"cpu": "2000m"}}})


def test_root_and_default_are_protected_but_go_with_their_crd(plane):
    for name in ("root", "default"):
        plane.create(queue(name))
        assert f"`{name}` queue can not be deleted" in refusal(plane.delete, "queue", name)
    assert "cannot be changed" in refusal(plane.patch, "queue", "root", {"spec": {"capability": {"cpu": 1}}})
    plane.patch("queue", "default", {"spec": {"capability": {"cpu": 1}}})

    plane.delete("crd", "queues.scheduling.volcano.sh")
    eventually(lambda: all(crd["spec"]["names"]["kind"] != "Queue" for crd in plane.list("crd")))


def test_a_pod_is_refused_only_for_its_budget_annotations(plane):
    def create(name, notes):
        return plane.create(pod(name, namespace=plane.namespace, annotations=notes))

    least, most = keys.JDB_MIN_AVAILABLE, keys.JDB_MAX_UNAVAILABLE
    for number, notes in enumerate([{}, {"other": "0"}, {least: "100"}, {most: "99%"}]):
        create(f"good-{number}", notes)
    assert "not allow configure multiple annotations" in refusal(create, "p", {least: "1", most: "1"})
    assert "must be a positive integer" in refusal(create, "p", {least: "0"})
    assert "percentage which between 1% ~ 99%" in refusal(create, "p", {most: "100%"})
