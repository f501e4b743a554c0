from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from pumice.local.processes import free_ports
from pumice.local.readiness import becomes_ready


@pytest.mark.parametrize(("timeout", "ready", "unsent"), [(30, True, []), (0, False, [500, 200])])
def test_it_asks_until_the_answer_is_200_or_the_time_is_up(timeout, ready, unsent):
    statuses = [503, 500, 200]

    class Starting(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Starting) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        outcome = becomes_ready(f"http://127.0.0.1:{server.server_port}/", timeout, lambda: None)
        server.shutdown()
    assert (outcome, statuses) == (ready, unsent)


def test_a_program_that_never_listens_is_not_ready():
    assert not becomes_ready(f"http://127.0.0.1:{free_ports(1)[0]}/", 0.2, lambda: None)
