import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.plane import alive, eventually

PARENT = """
import time
from pathlib import Path
from pumice.local.processes import Processes

processes = Processes()
processes.start(Path("/bin/sleep"), "600")
print(processes.folder, *processes.pids, flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_nothing_outlives_a_parent_that_never_cleaned_up(how):
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE, text=True) as parent:
        folder, *pids = parent.stdout.readline().split()
        running = alive(pids)
        parent.send_signal(how)
    assert len(running) == 2
    eventually(lambda: not alive(pids) and not Path(folder).exists())
