import json
import textwrap

import pytest

from pumice.api.errors import PumiceError
from pumice.check.files import check_files
from pumice.doctor.configuration import check_configuration
from pumice.doctor.findings import Severity
from pumice.inputs.configuration import read_scheduler_conf, scheduler_document
from pumice.scheduler.config import parse_config, preset

BARE = 'actions: "enqueue, allocate"\ntiers:\n  - plugins:\n      - name: gang\n'
CONFIGMAP = "apiVersion: v1\nkind: ConfigMap\ndata:\n  volcano-scheduler.conf: |\n" + textwrap.indent(
    BARE, "    "
)


@pytest.mark.parametrize("text", [BARE, CONFIGMAP, f"kind: Namespace\n---\n{CONFIGMAP}  other: text\n"])
def test_it_is_read_bare_or_from_its_configmap(tmp_path, text):
    (path := tmp_path / "conf").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_scheduler_conf(path) == parse_config(BARE)


def test_it_is_found_in_an_installer_of_more_than_a_mebibyte(tmp_path):
    (path := tmp_path / "all.yaml").write_text(f"kind: Secret\ndata: {'a' * 2**20}\n---\n{CONFIGMAP}")
    assert read_scheduler_conf(path) == parse_config(BARE)


@pytest.mark.parametrize(
    "foreign",
    [
        "actions: [drop]",
        "tiers: [gold, silver]",
        "rules:\n  - actions: keep",
        "# no actions: yet",
        "tiers: [",
    ],
)
def test_every_command_passes_over_another_programs_configmap(tmp_path, foreign):
    other = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "data": {"other.yaml": foreign}})
    (path := tmp_path / "all.yaml").write_text(
        f"---\n{other}\n---\n{CONFIGMAP}          - name: predicates\n"
    )
    wanted = BARE + "      - name: predicates\n"
    assert read_scheduler_conf(path) == parse_config(wanted)
    assert check_files([], str(path)).findings == []
    assert check_configuration(path.read_bytes(), "all", Severity.BLOCKER, scheduler_document) == (
        check_configuration(wanted, "all", Severity.BLOCKER)
    )


def test_a_name_is_a_ready_configuration():
    assert read_scheduler_conf("gpu-cluster") == preset("gpu-cluster")
    with pytest.raises(PumiceError, match=r"neither a file nor a ready configuration .*gpu-cluster"):
        read_scheduler_conf("gpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIGMAP.replace("gang", "gang: x"), "line 8: volcano-scheduler.conf: not valid YAML"),
        (CONFIGMAP.replace("gang", "gnag"), 'unknown plugin "gnag"'),
        (f"{CONFIGMAP}---\n{CONFIGMAP}", r"several scheduler configurations \(lines 5, 14\)"),
        (CONFIGMAP.replace("conf: |", "conf:"), "line 4: volcano-scheduler.conf must be text"),
        ("kind: Node", "no ConfigMap with a scheduler configuration"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (path := tmp_path / "conf").write_text(text)
    with pytest.raises(PumiceError, match=message):
        read_scheduler_conf(path)
