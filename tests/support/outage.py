"""Kills a part of a real control plane, and brings it back."""

from contextlib import closing, contextmanager, suppress
from http.client import HTTPException

from tests.support.plane import eventually


@contextmanager
def outage(control, program, *flags):
    """Kill etcd or the API server. After the block it serves again, with `flags` added."""
    children = control.processes.children
    child = next(child for child, _ in reversed(children) if child.args[0] == program)
    child.kill()
    child.wait()
    try:
        yield
    finally:
        control.start_program(program, *child.args[1:], *flags)
    child, log = children[-1]
    eventually(lambda: child.poll() is not None or _serves(control), 120)
    assert child.poll() is None, log.read_text()


def _serves(control):
    def status(path):
        with suppress(OSError, HTTPException), closing(control.connect()) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {control.token}"})
            return connection.getresponse().status

    return status("/readyz") == status("/api/v1/namespaces/default") == 200
