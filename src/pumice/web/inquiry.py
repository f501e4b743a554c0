"""Estimates and remedies. Each runs the scheduler on a copy of the cluster, so each gets a process: the page
stays quick meanwhile, and the memory comes back."""

import asyncio
import pickle
import sys
from collections.abc import Sequence
from subprocess import PIPE

import msgspec

from pumice.api.errors import PumiceError
from pumice.api.meta import Json, Object
from pumice.diagnosis.forecast import read_and_forecast
from pumice.diagnosis.why import why
from pumice.kube.client import connect
from pumice.kube.kubeconfig import Context
from pumice.live.logs import hide_secrets

Question = str | Sequence[Object]
"""`namespace/kind/name` asks why that waits. Objects ask when they start."""
_PATIENCE = 180.0


async def inquire(context: Context, question: Question) -> Json:
    """Raises PumiceError."""
    # -P keeps the working folder off the import path, and a session of its own keeps Ctrl-C from it.
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, start_new_session=True
    )
    try:
        output, _ = await asyncio.wait_for(child.communicate(pickle.dumps((context, question))), _PATIENCE)
    except TimeoutError:
        raise PumiceError(f"The simulation was stopped after {_PATIENCE:g} s.") from None
    finally:
        if child.returncode is None:
            child.kill()
            await child.wait()
    if child.returncode:
        raise PumiceError(output.decode().strip() or "The simulation failed. See the dashboard's terminal.")
    return msgspec.json.decode(output, type=Json)


async def _answer(context: Context, question: Question) -> Json:
    async with connect(context) as client:
        if not isinstance(question, str):
            return await read_and_forecast(client, question)
        namespace, _, name = question.partition("/")
        found = await why(client, name, namespace)
    return {
        "estimate": found.estimated_start,
        "place": found.place,
        "remedies": [remedy.summary for remedy in found.remedies],
        "note": found.note,
    }


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(msgspec.json.encode(asyncio.run(_answer(*pickle.load(sys.stdin.buffer)))))
    except PumiceError as error:
        print(hide_secrets(str(error)))
        sys.exit(1)
