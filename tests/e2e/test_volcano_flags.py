"""The arguments that Volcano's chart gives its two programs start Pumice, and take effect."""

import ssl
from contextlib import closing
from http.client import HTTPSConnection

from pumice.local.processes import free_ports
from tests.e2e.test_run import WITH_BACKFILL, pod
from tests.support.plane import eventually, http_get

SHARED = (
    "--logtostderr --scheduler-name=volcano --enable-healthz=true --enable-metrics=true --leader-elect=true "
    "--leader-elect-resource-namespace=volcano-system -v=4 2>&1 "
)
SCHEDULER = SHARED + (
    "--enable-pprof=true --kube-api-qps=2000 --kube-api-burst=2000 --schedule-period=1s "
    "--node-worker-threads=20 --percentage-nodes-to-find=0 --scheduler-sharding-mode=none"
)
CONTROLLERS = SHARED + (
    "--kube-api-qps=50 --kube-api-burst=100 --worker-threads=3 --worker-threads-for-gc=5 "
    "--worker-threads-for-podgroup=5 --sharding-configmap=volcano-sharding-configmap "
    "--sharding-configmap-namespace=volcano-system --controllers=*,-sharding-controller,-hyperNode-controller"
)


def test_the_arguments_of_both_programs_start_pumice_and_take_effect(plane, tmp_path):
    plane.use_crds("pumice")
    plane.add_nodes(3, prefix="other")
    (tmp_path / "scheduler.conf").write_text(WITH_BACKFILL)
    plain, secure = (f"127.0.0.1:{port}" for port in free_ports(2))
    certificate, key = plane.control.folder / "server.crt", plane.control.folder / "server.key"
    scheduler = plane.run_pumice(
        *SCHEDULER.split(),
        "--components=scheduler",
        f"--scheduler-conf={tmp_path / 'scheduler.conf'}",
        f"--healthz-address={plain}",
        "--node-selector=role:train,role:serve",
    )
    controllers = plane.run_pumice(
        *CONTROLLERS.split(),
        "--components=controllers",
        "--default-queue=research",
        f"--healthz-address={secure}",
        f"--tls-cert-file={certificate}",
        f"--tls-private-key-file={key}",
    )

    waiting = plane.create(pod("trainer"))
    eventually(lambda: plane.events(waiting, "FailedScheduling"))
    [chosen] = plane.add_nodes(1, labels={"role": "serve"})
    assert eventually(lambda: plane.get("pod", "trainer")["spec"]["nodeName"]) == chosen
    assert plane.get("queue", "research")["spec"]["parent"] == "root"

    assert http_get(plain, "/healthz") == (200, "ok")
    trust = ssl.create_default_context(cafile=plane.control.folder / "ca.crt")
    with closing(HTTPSConnection(secure, context=trust)) as https:
        https.request("GET", "/healthz")
        assert https.getresponse().status == 200
    assert scheduler.log.count("--node-worker-threads has no effect") == 1
    assert [scheduler.stop(), controllers.stop()] == [0, 0]
