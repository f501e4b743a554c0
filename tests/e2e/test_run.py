"""`pumice run` as a process: what an operator sees when it starts, fails, reloads and stops."""

import re
import socket
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pumice.local.processes import free_ports
from tests.support.plane import PUMICE, eventually, http_get

ANY_PORT = "--listen-address=127.0.0.1:0"
WITH_BACKFILL = (
    'actions: "enqueue, allocate, backfill"\ntiers:\n- plugins: [{name: gang}, {name: predicates}]\n'
)
WITHOUT_PLACING = WITH_BACKFILL.replace(", allocate, backfill", "")


def refusal(done):
    """The one message of a command that failed."""
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    [message] = [line for line in done.stderr.splitlines() if " INFO " not in line]
    return message


def metric(running, name, **labels):
    families = text_string_to_metric_families(http_get(running.address, "/metrics")[1])
    return {s.name: s.value for family in families for s in family.samples if s.labels == labels}[name]


def pod(name, scheduler="volcano"):
    container = {"name": "main", "image": "trainer", "resources": {"requests": {"cpu": "1"}}}
    spec = {"schedulerName": scheduler, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def test_it_tells_its_version():
    assert re.fullmatch(r"pumice \d\S+\n", subprocess.check_output([PUMICE, "--version"], text=True))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--leader-elect=maybe", "must be true or false"),
        ("--components=scheduler,webhook", "no 'webhook'. Choose from scheduler, controllers"),
        ("--scheduler-name=", "needs at least one name"),
        ("--listen-address=8080", "is not like :8080"),
        ("--kubeconfig=absent.yaml", "absent.yaml: No such file"),
        ("--scheduler-conf=absent.yaml", "absent.yaml"),
    ],
)
def test_a_bad_flag_gets_one_message(plane, flag, message):
    assert message in refusal(plane.pumice("run", ANY_PORT, flag))


def test_the_last_message_hides_a_secret_too(plane):
    plugin = {"command": "sh", "args": ["-c", "echo https://me:hunter2@login.test >&2; exit 1"]}
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **plugin}}
    failing = plane.control.write_kubeconfig("failing", user)
    assert "https://[hidden]@login.test" in refusal(plane.pumice("run", ANY_PORT, f"--kubeconfig={failing}"))


def test_a_busy_port_gets_one_message(plane):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        message = refusal(plane.pumice("run", f"--listen-address={address}"))
    assert f"Cannot listen on {address}: Address already in use" in message


def test_a_server_that_is_away_or_refuses_gets_one_message(plane, tmp_path):
    def run_with(kubeconfig):
        return refusal(plane.pumice("run", ANY_PORT, f"--kubeconfig={kubeconfig}"))

    nobody = f"https://127.0.0.1:{free_ports(1)[0]}"
    (tmp_path / "away").write_text(plane.kubeconfig.read_text().replace(plane.control.server, nobody))
    assert f"Cannot reach the API server at {nobody}" in run_with(tmp_path / "away")
    assert "refused the credentials" in run_with(plane.control.write_kubeconfig("other", {"token": "wrong"}))
    guest = plane.control.write_kubeconfig("other", {"token": plane.control.token, "as": "guest"})
    assert re.search(r'needs permission to list \S+ .*User "guest"', run_with(guest))


def test_a_role_that_may_list_but_not_watch_is_told_so(plane):
    plane.use_crds("pumice")
    plane.kubectl("create", "clusterrole", "lister", "--verb=get,list", "--resource=*.*")
    plane.kubectl("create", "clusterrolebinding", "lister", "--clusterrole=lister", "--user=lister")
    lister = plane.control.write_kubeconfig("other", {"token": plane.control.token, "as": "lister"})
    flags = "--components=scheduler", "--leader-elect=false", f"--kubeconfig={lister}"
    done = plane.pumice("run", ANY_PORT, *flags)
    assert "needs permission to watch" in refusal(done)


def test_missing_crds_are_named_with_the_cure(plane):
    plane.use_crds("none")
    assert re.search(
        r"podgroups\.scheduling\.volcano\.sh.*`pumice install`", refusal(plane.pumice("run", ANY_PORT))
    )


def test_two_processes_share_the_work_for_two_names_and_stop_cleanly(plane):
    plane.use_crds("pumice")
    plane.add_nodes(1)
    names = "--scheduler-name=volcano", "--scheduler-name=pumice"
    controllers = plane.run_pumice("--components=controllers", "--leader-elect=false", *names)
    scheduler = plane.start(PUMICE, "run", ANY_PORT, "--components=scheduler", *names)
    scheduler.address = eventually(lambda: re.search(r"/metrics on http://(\S+)", scheduler.log))[1]

    plane.create(pod("foreign", "default-scheduler"))
    for made in [plane.create(pod("first")), plane.create(pod("second", "pumice"))]:
        eventually(lambda made=made: plane.events(made, "Scheduled"))
    assert "nodeName" not in plane.get("pod", "foreign")["spec"]

    assert [http_get(scheduler.address, route)[0] for route in ("/healthz", "/readyz")] == [200, 200]
    assert [metric(each, "pumice_binds_total", result="bound") for each in (scheduler, controllers)] == [2, 0]
    assert metric(scheduler, "pumice_api_requests_total", verb="POST", code="201") >= 2
    assert metric(scheduler, "pumice_step_duration_seconds_count") > 0
    assert metric(scheduler, "pumice_write_queue_depth", lane="bind") == 0
    assert [scheduler.stop(), controllers.stop()] == [0, 0]
    assert "Traceback" not in scheduler.log + controllers.log


def test_a_config_map_is_reloaded_and_a_bad_edit_keeps_the_last_good_one(plane, tmp_path):
    def publish(version, text):
        (tmp_path / version).write_text(text)
        (tmp_path / "next").symlink_to(version)
        (tmp_path / "next").replace(tmp_path / "scheduler.conf")

    plane.use_crds("pumice")
    plane.add_nodes(1)
    flag = f"--scheduler-conf={tmp_path / 'scheduler.conf'}"
    publish("v0", WITH_BACKFILL.replace("gang", "gnag"))
    assert "gnag" in refusal(plane.pumice("run", ANY_PORT, flag))

    publish("v1", WITHOUT_PLACING)
    running = plane.run_pumice(flag)
    plane.create(pod("first"))
    eventually(lambda: plane.list("podgroups")[0]["status"]["phase"] == "Inqueue")
    assert "nodeName" not in plane.get("pod", "first")["spec"]
    publish("v2", WITH_BACKFILL)
    eventually(lambda: plane.get("pod", "first")["spec"]["nodeName"])

    publish("v3", "actions: [unclosed")
    eventually(lambda: metric(running, "pumice_config_last_reload_successful") == 0)
    plane.create(pod("second"))
    eventually(lambda: plane.get("pod", "second")["spec"]["nodeName"])
    publish("v4", WITH_BACKFILL)
    eventually(lambda: metric(running, "pumice_config_last_reload_successful") == 1)
    assert running.log.count("Keeping the last good configuration") == 1
