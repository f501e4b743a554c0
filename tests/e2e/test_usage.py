"""The plugin usage on a real API server, with a real Prometheus and with aggregated metrics APIs."""

import json
import shutil
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from pumice.api import keys
from pumice.api.times import format_time
from pumice.local.processes import free_ports
from tests.scheduler.test_usage import configuration
from tests.support import manifests
from tests.support.plane import eventually, http_get

HUNTER2 = "$2b$04$/ThgLzTpMssvy7iDuG0rfuDoVFLZLxX1ASf2zk7pZTw20vXsgkd8S"
"""That password, hashed with bcrypt."""
_API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
CPU_REFUSAL = "1 node(s) had a CPU load over the threshold"
MEMORY_REFUSAL = "1 node(s) had a memory load over the threshold"
LOADS = {"node-0": (0.9, 0.1), "node-1": (0.1, 0.9), "node-2": (0.5, 0.5), "node-3": (0.2, 0.2)}


def history(now):
    """A quarter of an hour of node_exporter's series. That of node-4 died, busy, six minutes ago."""
    series = {
        "node_cpu_seconds_total": [],
        "node_memory_MemAvailable_bytes": [],
        "node_memory_MemTotal_bytes": [],
    }
    idle, available, total = series.values()
    for node, (cpu, memory) in (LOADS | {"node-4": (0.99, 0.99)}).items():
        for second in range(0, 541 if node == "node-4" else 901, 15):
            when = now - 900 + second
            idle.append(f'{{instance="{node}",mode="idle",cpu="0"}} {1000 + second * (1 - cpu)} {when}')
            available.append(f'{{instance="{node}"}} {1000 * (1 - memory)} {when}')
            total.append(f'{{instance="{node}"}} 1000 {when}')
    return "".join(f"{name}{sample}\n" for name, samples in series.items() for sample in samples) + "# EOF\n"


def submit(plane, name):
    plane.create(manifests.pod(name, namespace=plane.namespace, cpu=10))


def node_of(plane, name):
    return eventually(lambda: plane.get("pod", name)["spec"]["nodeName"])


def fill_the_cool_nodes(plane, nodes):
    for node in nodes:
        submit(plane, f"for-{node}")
        assert node_of(plane, f"for-{node}") == node
    submit(plane, "last")
    [condition] = eventually(lambda: plane.get("pod", "last")["status"]["conditions"])
    assert f"{CPU_REFUSAL}, {MEMORY_REFUSAL}" in condition["message"]


def shows(pumice, line):
    return eventually(lambda: line in http_get(pumice.address, "/metrics")[1].splitlines())


@pytest.fixture
def certificate(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    files = tmp_path / "tls.crt", tmp_path / "tls.key"
    how = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run(["openssl", *how, "-out", files[0], "-keyout", files[1]], check=True, capture_output=True)
    return files


@pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus and promtool are not installed")
def test_pods_go_by_what_prometheus_measured(plane, tmp_path, certificate):
    [port], data = free_ports(1), tmp_path / "data"
    (samples := tmp_path / "samples").write_text(history(int(time.time())))
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", samples, data], check=True)
    (empty := tmp_path / "prometheus.yml").write_text("")
    tls = {"cert_file": str(certificate[0]), "key_file": str(certificate[1])}
    web = {"tls_server_config": tls, "basic_auth_users": {"reader": HUNTER2}}
    (tmp_path / "web.yml").write_text(json.dumps(web))
    conf, block = (
        tmp_path / "scheduler.conf",
        f"address: 'https://reader:hunter2@127.0.0.1:{port}', interval: 1s",
    )
    conf.write_text(configuration(metrics=f"{{{block}}}"))
    plane.use_crds("pumice")
    plane.add_nodes(5, cpu=10)
    prometheus = plane.start(
        Path(shutil.which("prometheus")),
        f"--config.file={empty}",
        f"--web.config.file={tmp_path / 'web.yml'}",
        f"--storage.tsdb.path={data}",
        f"--web.listen-address=127.0.0.1:{port}",
    )
    pumice = plane.run_pumice(f"--scheduler-conf={conf}")
    eventually(lambda: f"Prometheus at 127.0.0.1:{port}: the TLS handshake failed" in pumice.log)

    conf.write_text(configuration(metrics=f"{{{block}, tls: {{insecureSkipVerify: 'true'}}}}"))
    shows(pumice, "pumice_nodes_without_load 1.0")
    assert "for 1 of 5 nodes, such as node-4" in pumice.log
    fill_the_cool_nodes(plane, ["node-3", "node-2", "node-4"])
    why = plane.pumice("why", "pod/last", "-n", plane.namespace).stdout
    assert 'lacks the load that "usage" goes by' in " ".join(why.split())

    prometheus.stop()
    shows(pumice, "pumice_load_source_up 0.0")
    plane.delete("pod", "for-node-2", grace=0)
    assert node_of(plane, "last") == "node-2"
    published = plane.get("queue", "root")["metadata"]["annotations"][keys.CONFIGURATION]
    assert pumice.stop() == 0
    assert "hunter2" not in pumice.log + published
    assert "Traceback" not in pumice.log


class MetricsApis(BaseHTTPRequestHandler):
    """Stands where metrics-server and prometheus-adapter do, behind the API server."""

    def do_GET(self):
        path, now = unquote(self.path.partition("?")[0]), format_time(time.time())
        items = []
        for node, (cpu, memory) in LOADS.items():
            if path == "/apis/metrics.k8s.io/v1beta1/nodes":
                usage = {"cpu": f"{cpu * 10**10:.0f}n", "memory": f"{memory * 100:.0f}Gi"}
                items.append({"metadata": {"name": node}, "timestamp": now, "usage": usage})
            for name, value in (("node_cpu_usage_avg", cpu), ("node_memory_usage_avg", memory)):
                if path == f"/apis/custom.metrics.k8s.io/v1beta1/nodes/*/{name}":
                    described = {"kind": "Node", "name": node, "apiVersion": "/v1"}
                    items.append(
                        {"describedObject": described, "timestamp": now, "value": f"{value * 1000:.0f}m"}
                    )
        discovery = {"kind": "APIResourceList", "groupVersion": path.removeprefix("/apis/"), "resources": []}
        body = json.dumps({"metadata": {}, "items": items} if items else discovery).encode()
        self.send_response(200 if items or path.endswith("v1beta1") else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(plane, certificate):
    """Gives a function that has the API server hand a group to `MetricsApis`."""
    server, names = ThreadingHTTPServer(("127.0.0.1", 0), MetricsApis), []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    where = {"name": "metrics", "namespace": plane.namespace}
    external = {"type": "ExternalName", "externalName": "localhost"}
    plane.create({"apiVersion": "v1", "kind": "Service", "metadata": where, "spec": external})

    def register(group):
        spec = {"group": group, "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100}
        spec |= {"service": where | {"port": server.server_port}, "insecureSkipTLSVerify": True}
        names.append(f"v1beta1.{group}")
        plane.request("POST", _API_SERVICES, {"metadata": {"name": names[-1]}, "spec": spec})

    yield register
    for name in names:
        plane.request("DELETE", f"{_API_SERVICES}/{name}")
    server.shutdown()
    server.server_close()


def test_pods_go_by_the_metrics_apis(plane, tmp_path, serve):
    (conf := tmp_path / "scheduler.conf").write_text(configuration(metrics="{interval: 1s}"))
    plane.use_crds("pumice")
    plane.add_nodes(4, cpu=10, memory="100Gi")
    pumice = plane.run_pumice(f"--scheduler-conf={conf}")
    eventually(lambda: "the resource metrics API: the cluster does not serve it" in pumice.log)
    serve("metrics.k8s.io")
    shows(pumice, "pumice_nodes_without_load 0.0")
    fill_the_cool_nodes(plane, ["node-3", "node-2"])

    conf.write_text(configuration(metrics="{type: prometheus_adaptor, interval: 1s}"))
    eventually(lambda: "the custom metrics API: the cluster does not serve it" in pumice.log)
    for name in ("last", "for-node-2", "for-node-3"):
        plane.delete("pod", name, grace=0)
    serve("custom.metrics.k8s.io")
    shows(pumice, "pumice_load_source_up 1.0")
    shows(pumice, "pumice_nodes_without_load 0.0")
    fill_the_cool_nodes(plane, ["node-3", "node-2"])
    assert pumice.stop() == 0
    assert "Traceback" not in pumice.log
