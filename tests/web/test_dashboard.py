"""`pumice dashboard` in Chromium, on a real API server."""

import json
import signal
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

from playwright.sync_api import expect

from pumice.api import keys
from tests.support import manifests
from tests.support.account import token_of
from tests.support.browser import open_page
from tests.support.moves import migration
from tests.support.plane import PUMICE, eventually
from tests.support.proxy import Proxy, Refuse

MARKUP = "<img src=x onerror=alert(1)>"
SECRET = "hunter2"
expect.set_options(timeout=30_000)


def start_dashboard(plane, *flags):
    running = plane.start(PUMICE, "dashboard", "--port=0", *flags)
    running.address = eventually(lambda: running.log.split("http://")[1].split("/")[0])
    return running


def ask(address, path, method="GET", **headers):
    with closing(HTTPConnection(address, timeout=10)) as connection:
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode(), reply.headers


@contextmanager
def shadow(**difference):
    report = {"version": 1, "totals": {"would_start": 1}, "differences": [difference]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/shadow" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(report).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def submit(plane, name, pods, phase, **spec):
    task = manifests.task(pods=pods, gpu=8, annotations={keys.MAX_COOLDOWN_TIMES: "3"})
    private = {"env": [{"name": "TOKEN", "value": SECRET}], "command": ["login", SECRET]}
    task["template"]["spec"]["containers"][0] |= private
    plane.create(manifests.job(name, [task], namespace=plane.namespace, queue="vision", **spec))
    eventually(lambda: plane.get("vcjob", name)["status"]["state"]["phase"] == phase)


def test_an_operator_follows_a_busy_cluster_by_keyboard(plane):
    plane.use_crds("pumice")
    nodes = plane.add_nodes(3, gpu=8)
    plane.create(manifests.hypernode("rack-a", nodes=nodes[:2]))
    plane.create(manifests.hypernode("rack-b", nodes=nodes[2:]))
    plane.create(manifests.queue("vision"))
    plane.run_pumice("--leader-elect=false")
    plane.start_kubelet()
    submit(plane, "train", 2, "Running", runningEstimate="2h")
    submit(plane, "tune", 3, "Pending")
    plane.create(migration("web-0", paused=True))
    difference = {"kind": "would_start", "namespace": "a", "name": "b", "detail": MARKUP}

    with shadow(**difference) as shadow_address, open_page() as page:
        dashboard = start_dashboard(plane, f"--shadow={shadow_address}")
        asked, complaints = set(), []
        page.on("request", lambda request: asked.add(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(f"http://{dashboard.address}/")
        expect(page.locator("#totals")).to_contain_text("66% 16 of 24")
        vision = page.locator("#queues tr", has_text="vision").locator("td.number")
        expect(vision.nth(1)).to_have_text("16")
        expect(vision.nth(3)).to_have_text("24")
        expect(page.locator("#migrations")).to_contain_text("default/web-0")
        expect(page.locator("#shadow")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0

        # The map: the cursor moves, and the canvas under it has the queue's colour.
        busy = plane.get("pod", "train-worker-0")["spec"]["nodeName"]
        page.locator("#find").press("Tab")
        expect(page.locator("#readout")).to_contain_text("node-0 · rack-a")
        page.keyboard.press("PageDown")
        expect(page.locator("#readout")).to_contain_text("node-2 · rack-b")
        for key in ("Home", *{"node-0": [], "node-1": ["ArrowDown"], "node-2": ["ArrowRight"]}[busy]):
            page.keyboard.press(key)
        expect(page.locator("#readout")).to_contain_text("8 GPUs · vision: 8")
        painted = page.evaluate("""() => {
            const { offsetLeft: x, offsetTop: y } = document.querySelector("#cursor");
            const pixel = document.querySelector("canvas").getContext("2d").getImageData(x + 9, y + 9, 1, 1);
            return `rgb(${pixel.data.slice(0, 3).join(", ")})`;
        }""")
        expect(page.locator("#jobs .swatch")).to_have_css("background-color", painted)

        # From the node to its job, and back to the map.
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_contain_text("train-worker-0")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_contain_text("train-worker-1")
        expect(page.locator("dialog tr", has_text="train-worker-[0-1]").locator("td")).to_have_text(
            ["train-worker-[0-1]", "0", "3"]
        )
        page.keyboard.press("Escape")
        expect(page.locator("#map")).to_be_focused()

        tune = page.locator("#waiting tr", has_text="/tune")
        expect(tune).to_contain_text(keys.GPU)
        page.locator("#estimate").press("Enter")
        expect(tune).to_contain_text("in 1h 5")
        tune.get_by_text("Find a remedy").press("Enter")
        expect(tune).to_contain_text("Checked at")
        expect(tune.locator("td").last).to_contain_text("needs 2 more nodes like")

        # The focus stays on a job while another takes its row.
        train = page.locator("#jobs button", has_text="/train")
        train.focus()
        plane.add_nodes(4, gpu=8)
        expect(page.locator("#jobs tbody tr").first).to_contain_text("/tune")
        expect(train).to_be_focused()
        page.locator("#find").fill("TRAIN")
        expect(page.locator("#jobs tbody tr")).to_have_count(1)

        assert not complaints
        origin = f"http://{dashboard.address}"
        assert all(url.startswith(f"{origin}/") for url in asked)
        for path in {url.removeprefix(origin) for url in asked if "/why" not in url and "estim" not in url}:
            status, text, headers = ask(dashboard.address, path)
            assert status == 200
            assert SECRET not in text
            assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert ask(dashboard.address, "/api/overview", Host="localhost.example.com")[0] == 403
        assert ask(dashboard.address, "/api/estimates", **{"Sec-Fetch-Site": "cross-site"})[0] == 403
        assert ask(dashboard.address, "/api/overview", "POST")[0] == 405

        assert dashboard.stop(signal.SIGINT) == 0
        assert "Traceback" not in dashboard.log
        expect(page.get_by_role("alert")).to_contain_text("connection to pumice dashboard is lost")


def test_a_missing_permission_and_an_outage_are_told_on_the_page(plane):
    plane.use_crds("pumice")
    plane.add_nodes(2, gpu=8)
    rbac, meta = "rbac.authorization.k8s.io", {"name": f"viewer-{plane.namespace}"}
    plane.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": meta})
    rule = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]}
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", **meta},
        "subjects": [{"kind": "ServiceAccount", "namespace": plane.namespace, **meta}],
    }
    for kind, body in (("ClusterRole", {"rules": [rule]}), ("ClusterRoleBinding", binding)):
        plane.create({"apiVersion": f"{rbac}/v1", "kind": kind, "metadata": meta, **body})
    token = token_of(plane, plane.namespace, meta["name"])
    kubeconfig = plane.control.write_kubeconfig("viewer", {"token": token})

    with Proxy(plane.control) as proxy, open_page() as page:
        dashboard = start_dashboard(plane, f"--kubeconfig={proxy.kubeconfig(kubeconfig)}")
        page.goto(f"http://{dashboard.address}/")
        expect(page.locator("#gpus")).to_contain_text("You may not list pods")
        expect(page.locator("#queues")).to_contain_text("You may not list queues")
        expect(page.locator("#totals b")).to_have_text(["–", "–", "2", "–", "–"])
        expect(page.locator("#shadow")).to_be_hidden()

        proxy.spoil = lambda request: Refuse(503)
        expect(page.get_by_role("alert")).to_contain_text("connection to the API server is lost")
        proxy.spoil = lambda request: None
        expect(page.locator("#state")).to_have_text("Live")
        dashboard.stop()
    assert {request.method for request in proxy.log} == {"GET"}
