"""A last filter for each scheduler, which refuses every node that the real filters have let through.

No probe is then ever placed, so none disturbs another, and each sentence counts the nodes that would do.
Run as a program, this is `pumice` with the plugin `veto`.
"""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from pumice.cli import main
from pumice.scheduler.plugins import PLUGINS
from pumice.scheduler.protocols import Plugin
from pumice.scheduler.reasons import Refusal

WOULD_DO = "node(s) would do"


class Veto(Plugin):
    def filter(self, task):
        return [Refusal(WOULD_DO, self.state.nodes.present)]


class _Extender(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"NodeNames": [], "FailedNodes": dict.fromkeys(asked["NodeNames"], WOULD_DO)}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def veto_extender():
    """Yields an entry for kube-scheduler's `extenders`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Extender) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}
        finally:
            server.shutdown()


if __name__ == "__main__":
    PLUGINS["veto"] = Veto
    main()
