import pytest

from pumice.api.errors import PumiceError
from pumice.scheduler.config import LARGEST_FILE, default_config, load_config, parse_config
from tests.support.cluster import Cluster

BUILT_IN = """
actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
  - name: conformance
- plugins:
  - name: overcommit
  - name: drf
  - name: predicates
  - name: proportion
  - name: nodeorder
"""
HELM = (
    BUILT_IN.replace("gang\n", "gang\n    enablePreemptable: false\n").replace(
        "drf\n", "drf\n    enablePreemptable: false\n"
    )
    + "  - name: binpack\n"
)


def with_plugin(plugin):
    return f"actions: allocate\ntiers: [{{plugins: [{plugin}]}}]"


def test_the_default_is_that_of_volcanos_helm_chart():
    assert parse_config(HELM) == default_config() != parse_config(BUILT_IN)


def test_volcanos_built_in_default_runs_a_job():
    cluster = Cluster(BUILT_IN)
    cluster.add_nodes(1)
    job = cluster.submit("job", 2, runs_for="5s")
    cluster.advance(10)
    assert job.phase == "Completed"


@pytest.mark.parametrize(
    "content",
    [
        HELM.replace("\n", "\r\n").encode(),
        HELM.encode("utf-8-sig"),
        HELM.encode("utf-16"),
        f"# Planificación\n---{HELM}---\n".encode(),
        HELM.replace("false", '"false"').encode(),
        HELM.replace("false", "'False'").encode(),
        HELM.replace(", backfill", " ,backfill, ").encode(),
        f"{HELM}    arguments:\nconfigurations:\n".encode(),
    ],
    ids=["crlf", "bom", "utf-16", "markers", "quoted", "capital", "commas", "empty keys"],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "scheduler.conf").write_bytes(content)
    assert load_config(path) == default_config()


@pytest.mark.parametrize(
    "plugin",
    [
        "{name: overcommit, arguments: {overcommit-factor: %s}}",
        "{name: binpack, arguments: {binpack.resources: a/b, binpack.resources.a/b: %s}}",
    ],
)
def test_a_quoted_number_is_that_number(plugin):
    quoted, bare, other = (parse_config(with_plugin(plugin % n)) for n in ('"2"', "2", "3"))
    assert quoted == bare != other


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("actions: allocate\ntiers: [", "line 2: not valid YAML"),
        ("actions: allocate\n---\nactions: enqueue", "one YAML document"),
        ("actions: allocate\nactions: enqueue", '"actions" appears twice'),
        ("- allocate", "the top level"),
        ("tiers: []", "names no actions"),
        ("actions: [allocate]", "actions: Expected `str`"),
        ("action: allocate", 'did you mean "actions"?'),
        ("actions: alocate", 'unknown action "alocate"; did you mean "allocate"?'),
        ("actions: allocate\nconfigurations: [{name: allocate, arguments: {x: 1}}]", 'no argument "x"'),
        (with_plugin("{name: gnag}"), 'unknown plugin "gnag"; did you mean "gang"?'),
        (with_plugin("gang"), "a plugin: Expected `object`"),
        (with_plugin("{name: gang}, {name: gang}"), "listed twice"),
        (with_plugin("{name: gang, enableVictim: false}"), 'did you mean "enabledVictim"?'),
        (with_plugin("{name: gang, enableJobOrder: maybe}"), 'enableJobOrder of plugin "gang"'),
        (with_plugin("{name: binpack, arguments: {binpack.wieght: 1}}"), 'did you mean "binpack.weight"?'),
        (with_plugin("{name: binpack, arguments: {binpack.weight: -1}}"), "argument binpack.weight"),
        (with_plugin("{name: binpack, arguments: {binpack.weight: .nan}}"), "argument binpack.weight"),
        (with_plugin("{name: binpack, arguments: {binpack.resources.a/b: 1}}"), "has no effect unless"),
        (with_plugin("{name: overcommit, arguments: {overcommit-factor: 0.5}}"), "overcommit-factor"),
        (with_plugin("{name: overcommit, arguments: [1]}"), 'the arguments of plugin "overcommit"'),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_file_and_the_cause(text, message):
    with pytest.raises(PumiceError) as raised:
        parse_config(text, "scheduler.conf")
    assert str(raised.value).startswith("scheduler.conf")
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_file_past_the_limit_is_refused(tmp_path):
    (path := tmp_path / "scheduler.conf").write_text(HELM + "#" * LARGEST_FILE)
    with pytest.raises(PumiceError, match="larger than the limit of 1 MiB"):
        load_config(path)
