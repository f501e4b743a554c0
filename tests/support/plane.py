"""A synchronous hand on a real API server, for tests.

    def test_a_pod_is_bound(plane):
        plane.use_crds("pumice")  # or "upstream", or "none"
        plane.add_nodes(2, gpu=8)
        plane.run_pumice()
        plane.create(pod)
        eventually(lambda: plane.get("pod", "trainer")["spec"].get("nodeName"))

Kinds are named as for kubectl: "pod", "pods", "vcjob", "jobs.batch.volcano.sh". Objects are dicts, and
land in the test's own `plane.namespace` unless they say otherwise.

The test is an administrator. `pumice run` is `plane.account`, the ServiceAccount of deploy/pumice.yaml.
"""

import itertools
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from pumice.crds import POLICIES
from pumice.crds.queue_rules import ALLOW_DELETION
from pumice.local.nodes import simulated_node
from pumice.local.processes import free_ports
from tests.support.account import Account

PUMICE = Path(sys.executable).with_name("pumice")
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_METADATA = "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList"
_PATCHES = {"merge": "merge-patch+json", "json": "json-patch+json", "strategic": "strategic-merge-patch+json"}
# Whatever could sway the next test's scheduling, owners first. Custom resources go too.
_SWEPT = ("deployments", "replicasets", "statefulsets", "jobs.batch", "pods", "nodes", "priorityclasses")


class Refused(Exception):
    """The API server said no."""

    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status, self.message = status, message


def eventually(probe, timeout=30):
    """Return the first truthy result of `probe`. A failed assertion, a missing key or a 404 means not yet."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := probe():
                return result
            last = f"it last returned {result!r}"
        except (AssertionError, LookupError, Refused) as error:
            if isinstance(error, Refused) and error.status != 404:
                raise
            last = f"it last raised {error!r}"
        if time.monotonic() > deadline:
            raise AssertionError(f"Still not so after {timeout} s: {last}")
        time.sleep(0.1)


def shared_data(name):
    """A path under $PUMICE_TEST_DATA. Skips the test without it."""
    if not (folder := os.environ.get("PUMICE_TEST_DATA")):
        pytest.skip(f"set PUMICE_TEST_DATA to a folder that holds {name}")
    return Path(folder) / name


class Running:
    """A program in the background. `log` is what it has printed so far."""

    address = None  # host:port of its HTTP routes, if it has any

    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def log(self):
        return self._log.read_text()

    def stop(self, how=signal.SIGTERM):
        """Signal it and return its exit code."""
        self.process.send_signal(how)
        return self.process.wait(30)


class Plane:
    def __init__(self, control):
        self.control = control
        self.kubeconfig = control.kubeconfig
        self.account = Account(self)
        self.namespace = "default"
        self._idle = []
        self._kinds = {}
        self._crds = ("none", set())
        self._serial = itertools.count()
        self._running = []
        self._kubelet = ExitStack()

    # Objects

    def request(self, method, path, body=None, *, content_type="application/json", accept="*/*", **query):
        headers = {"Authorization": f"Bearer {self.control.token}", "Content-Type": content_type}
        url = f"{path}?{urlencode({name: value for name, value in query.items() if value is not None})}"
        payload = None if body is None else json.dumps(body)
        with self._connection() as connection:
            connection.request(method, url, payload, headers | {"Accept": accept})
            response = connection.getresponse()
            text = response.read().decode()
        reply = json.loads(text) if "json" in response.getheader("Content-Type", "") else {"message": text}
        if response.status >= 400:
            raise Refused(response.status, reply["message"])
        return reply

    @contextmanager
    def _connection(self):
        """Kept for the next request, since a handshake costs more than most answers."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.control.connect()
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()  # The server hung up. The request opens it again.
        yield connection
        self._idle.append(connection)

    def create(self, obj):
        """Create a dict, or one YAML document, and return it as stored."""
        obj = yaml.safe_load(obj) if isinstance(obj, str) else obj
        return self.request("POST", self._collection_of(obj), obj)

    def apply(self, obj):
        """Create or update by server-side apply."""
        obj = yaml.safe_load(obj) if isinstance(obj, str) else obj
        path = f"{self._collection_of(obj)}/{obj['metadata']['name']}"
        how = {"content_type": "application/apply-patch+yaml", "fieldManager": "test", "force": "true"}
        return self.request("PATCH", path, obj, **how)

    def get(self, kind, name, *, namespace=None):
        return self.request("GET", f"{self._collection(kind, namespace)}/{name}")

    def list(self, kind, labels=None, *, fields=None, namespace=None):
        """`labels` and `fields` are selectors, as text. `namespace="*"` means all of them."""
        path = self._collection(kind, namespace)
        return self.request("GET", path, labelSelector=labels, fieldSelector=fields)["items"]

    def patch(self, kind, name, patch, *, subresource="", type="merge", namespace=None):
        path = f"{self._collection(kind, namespace)}/{name}/{subresource}".rstrip("/")
        return self.request("PATCH", path, patch, content_type=f"application/{_PATCHES[type]}")

    def delete(self, kind, name, *, grace=None, namespace=None):
        """Without a kubelet, a bound pod goes only with `grace=0`."""
        return self.request("DELETE", f"{self._collection(kind, namespace)}/{name}", gracePeriodSeconds=grace)

    def events(self, obj, reason=None):
        """The events about an object that was read from the server."""
        found = self.list("events", fields=f"involvedObject.uid={obj['metadata']['uid']}", namespace="*")
        return [event for event in found if reason in (None, event.get("reason"))]

    def add_nodes(self, count, *, prefix="node", labels=None, taints=(), **resources):
        """Add Ready nodes (`gpu`, `cpu`, `memory`, `pods`), numbered from 0, and return their names."""
        first = sum(node["metadata"]["name"].startswith(f"{prefix}-") for node in self.list("nodes"))
        names = [f"{prefix}-{number}" for number in range(first, first + count)]
        for name in names:
            node = simulated_node(name, **resources)
            node["metadata"]["labels"] |= labels or {}
            self.create(node | {"spec": {"taints": [*taints]}})
        return names

    def new_namespace(self):
        name = f"test-{next(self._serial)}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        if self.control.controller_manager:
            eventually(lambda: self.get("serviceaccount", "default", namespace=name))
        return name

    def use_crds(self, whose):
        """Have exactly "pumice"'s CRDs, "upstream"'s or "none". Free when they are there already."""
        if self._crds == (whose, self._installed_crds()):
            return
        upstream = sorted(shared_data("upstream-crds").glob("*.yaml")) if whose == "upstream" else []
        # Without a garbage collector, the policies would outlive their CRDs.
        for kind in ("validatingadmissionpolicybindings", "validatingadmissionpolicies", "crd"):
            self.request("DELETE", self._collection(kind))
        eventually(lambda: not self._crd_metadata())
        if whose == "pumice":
            self.pumice("install", check=True)
        elif whose != "none":
            assert upstream, f"no CRDs to be had from {whose!r}"
            self.kubectl("create", "--validate=false", *(f"--filename={path}" for path in upstream))
        self._kinds = {}
        for crd in self._crd_metadata():
            eventually(lambda crd=crd: self.list(crd["name"]) is not None)
        if whose == "upstream":
            eventually(self._policies_are_lifted)
        self._crds = (whose, self._installed_crds())

    def _policies_are_lifted(self):
        last = POLICIES[-1]
        probe = {"apiVersion": last.api.api_version, "kind": last.api.kind, **last.probe}
        with suppress(Refused):
            return self.request("POST", self._collection_of(probe), probe, dryRun="All")

    # Programs

    def kubectl(self, *arguments, stdin=None, check=True):
        """Return what kubectl printed. With `check=False`, a failure's message is returned instead."""
        command = [self.control.binaries.kubectl, f"--namespace={self.namespace}", *arguments]
        done = self._run(command, stdin)
        assert not (check and done.returncode), done.stderr
        return done.stderr if done.returncode else done.stdout

    def pumice(self, *arguments, check=False, env=None):
        """Run the installed command to its end, with KUBECONFIG set. Returns the CompletedProcess."""
        done = self._run([PUMICE, *arguments], None, self.account.environment(arguments, env))
        assert not (check and done.returncode), done.stderr
        return done

    def start(self, program, *arguments, env=None):
        """Start a program that is killed when the test ends. Its log is shown if the test fails."""
        env = self.account.environment(arguments, env)
        started = self.control.processes.start(program, *map(str, arguments), env=self._env(env))
        self._running.append(Running(*started))
        return self._running[-1]

    def run_pumice(self, *arguments, env=None):
        """Start `pumice run` and wait until it is ready."""
        address = f"127.0.0.1:{free_ports(1)[0]}"
        running = self.start(PUMICE, "run", f"--listen-address={address}", *arguments, env=env)
        running.address = address
        eventually(lambda: running.process.poll() is not None or http_get(address, "/readyz")[0] == 200, 60)
        assert running.process.poll() is None, running.log
        return running

    def start_kubelet(self):
        """Run bound pods for their `pumice.dev/run-for`, and complete deletions."""
        from pumice.local.kubelet import simulated_kubelet

        self._kubelet.enter_context(simulated_kubelet(self.kubeconfig))

    def stop_kubelet(self):
        self._kubelet.close()

    def clean_up(self):
        """Stop what the test started and delete what it made. Fail if Pumice lacked a permission."""
        self.stop_kubelet()
        logs = "\n".join(running.log for running in self._running)
        while self._running:
            running = self._running.pop()
            running.stop(signal.SIGKILL)
            print(f"--- {' '.join(map(str, running.process.args))}\n{running.log}")
        for kind in (*(crd["name"] for crd in self._crd_metadata()), *_SWEPT):
            for meta in (obj["metadata"] for obj in self.list(kind, namespace="*")):
                name, where = meta["name"], {"namespace": meta.get("namespace")}
                with suppress(Refused):  # already gone, or built in
                    if kind.startswith("queues.") and name in ("root", "default"):
                        self.patch(kind, name, {"metadata": {"annotations": {ALLOW_DELETION: "true"}}})
                    self.delete(kind, name, grace=0, **where)
                    if meta.get("finalizers"):
                        self.patch(kind, name, {"metadata": {"finalizers": None}}, **where)
        denials = self.account.denials(logs)
        self.account.revoke()
        assert not denials, "add it to pumice/api/permissions.py, then run `make manifests`"

    def _run(self, command, stdin, env=None):
        how = {"capture_output": True, "text": True, "timeout": 120, "cwd": self.control.folder}
        return subprocess.run(command, input=stdin or "", env=self._env(env), **how)

    def _env(self, extra):
        ours = {"KUBECONFIG": self.kubeconfig, "KUBECACHEDIR": self.control.folder / "kubectl-cache"}
        return os.environ | {name: str(value) for name, value in (ours | (extra or {})).items()}

    def _installed_crds(self):
        return {(crd["uid"], crd["generation"]) for crd in self._crd_metadata()}

    def _crd_metadata(self):
        """Their schemas run to megabytes."""
        listed = self.request("GET", self._collection("crd"), accept=_METADATA)["items"]
        return [crd["metadata"] for crd in listed or ()]

    def _collection_of(self, obj):
        return self._collection(f"{obj['apiVersion']}/{obj['kind']}", obj["metadata"].get("namespace"))

    def _collection(self, kind, namespace=None):
        if kind.lower() not in self._kinds:
            self._discover()
        prefix, plural, namespaced = self._kinds[kind.lower()]
        scope = f"/namespaces/{namespace or self.namespace}" if namespaced and namespace != "*" else ""
        return f"{prefix}{scope}/{plural}"

    def _discover(self):
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, accept=_DISCOVERY)["items"]:
                name = group["metadata"].get("name", "")
                for version in group["versions"]:
                    api_version = f"{name}/{version['version']}".lstrip("/")
                    for each in version.get("resources", ()):
                        plural, kind = each["resource"], each["responseKind"]["kind"].lower()
                        aliases = [plural, kind, f"{plural}.{name}", f"{api_version}/{kind}"]
                        where = (f"{root}/{api_version}", plural, each["scope"] == "Namespaced")
                        for alias in aliases + each.get("shortNames", []):
                            self._kinds.setdefault(alias, where)


def http_get(address, path):
    """The status and text of a plain HTTP route at host:port, or (None, "") while nothing listens."""
    with suppress(ConnectionError), closing(HTTPConnection(address, timeout=10)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    return None, ""


def alive(pids):
    """Those of the processes that still run. One that only waits to be reaped does not."""
    command = ["ps", "-o", "pid=,stat=", "-p", ",".join(map(str, pids))]
    rows = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    return [int(pid) for pid, state in map(str.split, rows) if not state.startswith("Z")]
