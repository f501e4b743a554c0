import textwrap

import pytest

from pumice.api.errors import PumiceError
from pumice.inputs.configuration import read_scheduler_conf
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


def test_a_name_is_a_ready_configuration():
    assert read_scheduler_conf("gpu-cluster") == preset("gpu-cluster")
    with pytest.raises(PumiceError, match=r"neither a file nor a ready configuration .*gpu-cluster"):
        read_scheduler_conf("gpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIGMAP.replace("gang", "gang: x"), "line 8: not valid YAML"),
        (CONFIGMAP.replace("gang", "gnag"), 'unknown plugin "gnag"'),
        (f"{CONFIGMAP}---\n{CONFIGMAP}", "several scheduler configurations"),
        ("kind: Node", "no ConfigMap with a scheduler configuration"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (path := tmp_path / "conf").write_text(text)
    with pytest.raises(PumiceError, match=message):
        read_scheduler_conf(path)
