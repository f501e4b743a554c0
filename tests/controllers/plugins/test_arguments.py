"""Arguments as users type them, and the Jobs that plugins refuse."""

import pytest

from tests.controllers.plugins.jobs import env, run
from tests.support.manifests import task


@pytest.mark.parametrize(
    "arguments",
    [
        ["--port=80"],
        ["-port=80"],
        ["-port", "80"],
        ["--port 80"],
        [" --port=80 ", ""],
        ["--port=0x50"],
        ["--port=0120"],
        ["--port=1", "--port=80"],
        ["--wait-master-enabled", "--port", "80"],
    ],
)
def test_an_argument_may_be_spelt_in_any_of_gos_ways(cluster, arguments):
    assert env(run(cluster, {"pytorch": arguments}).pods[0])["MASTER_PORT"] == "80"


def refusal(cluster, plugins, tasks=None):
    job = run(cluster, plugins, tasks)
    assert job.status["state"]["reason"] == "Invalid"
    assert not any(cluster.list(kind) for kind in ("Pod", "PodGroup", "Service", "ConfigMap", "Secret"))
    return job.status["state"]["message"]


@pytest.mark.parametrize(
    ("plugins", "message"),
    [
        ({"torch": []}, "unable to find job plugin: torch"),
        ({"pytorch": ["--prot=1"]}, "plugin pytorch: unknown argument --prot; it takes --master"),
        ({"pytorch": ["--port"]}, "--port needs a value"),
        ({"pytorch": ["--master=lead"]}, "master task 'lead' was not found"),
        ({"mpi": ["--master=lead"]}, "master task 'lead' was not found"),
        ({"ray": []}, "head task 'head' was not found"),
        ({"ray": ["--head=master", "--port=8265"]}, "must differ"),
        ({"ray": ["--head=master", "--port=1; echo"]}, "--port must be a number"),
        ({"ssh": ["--ssh-port=65536"]}, "from 1 to 65535"),
        ({"ssh": ["--ssh-port=22\nUser other"]}, "--ssh-port must be a number"),
        ({"ssh": ["--ssh-private-key=x"]}, "give both"),
        ({"svc": ["--inject-hosts-env=no"]}, "must be true or false"),
        ({"svc": ["--inject-hosts-env", "false"]}, "argument 2 is not of the form"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_created(cluster, plugins, message):
    assert message in refusal(cluster, plugins)


@pytest.mark.parametrize(
    "plugins", [{"ssh": []}, {"ray": ["--head=master"]}, {"pytorch": ["--wait-master-enabled"]}]
)
@pytest.mark.parametrize("field", ["hostname", "subdomain"])
@pytest.mark.parametrize("name", ["a; echo b", "$(echo a)", "a\n  User other", "a\n", "%h"])
def test_a_name_that_a_shell_or_ssh_would_interpret_is_refused(cluster, plugins, field, name):
    assert repr(name) in refusal(cluster, plugins, [task("master", **{field: name}), task("worker")])


@pytest.mark.parametrize(
    ("plugins", "pods", "message"),
    [
        ({"ssh": []}, 20_000, "Secret train-ssh would hold"),
        ({"svc": ["--inject-hosts-env=false"]}, 30_000, "ConfigMap train-svc would hold"),
        ({"svc": []}, 6_000, "pass --inject-hosts-env=false"),
        ({"svc": ["--inject-hosts-env=false"], "mpi": []}, 6_000, "MPI_HOST would take"),
        ({"svc": ["--inject-hosts-env=false"], "tensorflow": []}, 6_000, "TF_CONFIG would take"),
    ],
)
def test_a_job_whose_host_lists_cannot_fit_is_told_so(cluster, plugins, pods, message):
    assert message in refusal(cluster, plugins, [task("master"), task("worker", pods)])
