"""A few seeds of the campaign that `make chaos` runs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.run import Run, replay_command


def played(seed):
    run = Run(seed)
    try:
        run.play()
    except AssertionError as error:
        error.add_note(f"replay: {replay_command(seed)}")
        raise
    return run


@pytest.mark.parametrize("seed", [1, 2])
def test_every_promise_holds_through_a_seeds_faults(seed):
    assert played(seed).faults.total() > 50


def test_a_seed_gives_the_same_writes_in_another_process_with_other_hashes():
    other = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    replay = subprocess.run(
        [sys.executable, "-m", "tests.chaos", "--seed", "0"],
        env=os.environ | {"PYTHONHASHSEED": other},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert f"digest {played(0).digest}" in replay.stdout
