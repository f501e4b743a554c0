"""`pumice simulate` as it is typed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.week import week
from pumice.cli import app
from tests.support import manifests as m

EXAMPLE = Path(__file__).parents[2] / "examples" / "simulate"
FILES = [str(EXAMPLE / "cluster.json"), str(EXAMPLE / "jobs.csv")]
BOTH = [f"--scheduler-conf={EXAMPLE / name}" for name in ("today.conf", "sla.conf")]


def simulate(*arguments, documents=None):
    text = json.dumps({"kind": "List", "items": documents}) if documents else None
    return CliRunner().invoke(app, ["simulate", *arguments], input=text, catch_exceptions=False)


def test_the_example_is_compared_in_text_data_and_a_page(tmp_path):
    text = simulate(*FILES, *BOTH, f"--report={tmp_path / 'out.html'}")
    assert (text.exit_code, text.stderr) == (0, "")
    assert "default/pretrain" in text.stdout.partition("Gain most")[2].partition("Lose most")[0]
    assert "pretrain" in (tmp_path / "out.html").read_text()
    data = json.loads(simulate(*FILES, *BOTH, "-o", "json").stdout)
    [other] = data["alternatives"]
    assert (data["version"], other["comparison"]["gains"][0]["name"]) == (1, "pretrain")
    assert other["summary"]["waits"]["worst"] < data["summary"]["waits"]["worst"]


def test_a_pod_that_never_starts_is_no_failure_and_its_reason_stays_text():
    documents = [m.node("a"), m.pod("p", queue="[red]\x1b[2J")]
    text = simulate("-", documents=documents)
    assert text.exit_code == 0
    assert "[red]\\x1b[2J" in text.stdout
    assert "\x1b" not in text.stdout
    [pod] = json.loads(simulate("-", "-o", "json", documents=documents).stdout)["pods"]
    assert (pod["namespace"], pod["name"], pod["node"]) == ("default", "p", None)


@pytest.mark.parametrize("until", ["36h", "1.5d", "1d12h", "2026-01-02T12:00:00Z", "2026-01-02T13:00+01:00"])
def test_until_is_a_duration_or_a_time(until):
    result = simulate(
        "-", "-o", "json", "--until", until, documents=[m.node("a"), m.pod("p", runs_for="99h")]
    )
    data = json.loads(result.stdout)
    assert (data["ending"], data["duration"]) == ("Until", 36 * 3600)


def test_an_until_that_is_neither_is_refused():
    result = simulate(*FILES, "--until", "12")
    assert (result.exit_code, "such as 90m" in result.stderr) == (2, True)


def test_the_output_does_not_depend_on_the_hash_seed(tmp_path):
    (path := tmp_path / "week.json").write_text(json.dumps({"kind": "List", "items": week(16, 2)}))
    command = [sys.executable, "-m", "pumice", "simulate", str(path), *BOTH, "-o", "json"]
    first, second = (
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True)
        for seed in "12"
    )
    assert first.stdout == second.stdout
    assert json.loads(first.stdout)["summary"]["waits"]["worst"] > 0
