"""What the command line does before it reaches a cluster."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from pumice.api.errors import PumiceError
from pumice.api.volcano.batch import Job
from pumice.cli import app
from pumice.cli.manifest_file import from_file
from pumice.cli.output import print_table


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pumice", "job", "view", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"aiohttp", "msgspec", "numpy", "pydantic", "rich", "yaml"}


def test_the_manual_lists_every_command_and_no_other():
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    table = re.search(r"^\| Command \|.*\n(\|.*\n)+", page, re.MULTILINE)[0]
    listed = {name for row in table.splitlines() for name in re.findall(r"`(\w+)", row.split("|")[1])}
    commands = get_command(app).commands
    assert listed == commands.keys()
    for noun in ("job", "queue", "pod"):
        assert [verb for verb in commands[noun].commands if not re.search(rf"\b{noun} {verb}\b", page)] == []


@pytest.mark.parametrize("terminal", [False, True])
def test_a_table_shows_markup_and_escape_codes_as_text_and_cuts_no_name(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("COLUMNS", "40")
    print_table({"Name": str, "Blank": lambda _: "", "Size": len}, ["[red]:x:\x1b[2J\n" + "n" * 60])
    printed = capsys.readouterr().out
    assert r"[red]:x:\x1b[2J\n" + "n" * 60 + "  <none>  73" in printed
    assert ("\x1b[1m" in printed) <= terminal and "\x1b[2J" not in printed


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("# nothing", "holds no Job"),
        ("- a", "not a Job"),
        ("{apiVersion: batch/v1, kind: Job, metadata: {}}", "a Job of batch/v1"),
        ("metadata: {namespace: other}", "names the namespace other"),
    ],
)
def test_a_file_that_cannot_be_run_is_told_why(text, complaint, tmp_path):
    (file := tmp_path / "job.yaml").write_text(text)
    with pytest.raises(PumiceError, match=complaint):
        from_file(Job.api, file, "team")
