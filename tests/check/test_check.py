"""A line that ends in `# error: TEXT` or `# warning: TEXT` must get that finding, and no other line any."""

import json
import re
from pathlib import Path
from textwrap import dedent, indent

import pytest
import yaml
from typer.testing import CliRunner

from pumice.check.files import check_files
from pumice.cli import app
from pumice.scheduler.config import DEFAULT, PRESETS

ROOT = Path(__file__).parents[2]
CASES = Path(__file__).with_name("cases")
MARK = re.compile(r"# (error|warning): ([^#]*)")


def assert_marked(*files, conf=None):
    expected = [
        (str(file), number, severity, words.strip())
        for file in sorted({*files, *filter(None, [conf])}, key=str)
        for number, line in enumerate(file.read_text().split("\n"), 1)
        for severity, words in MARK.findall(line)
    ]
    findings = check_files(list(map(str, files)), conf and str(conf)).findings
    assert [(f.file, f.line, f.severity) for f in findings] == [each[:3] for each in expected], findings
    for finding, (*_, words) in zip(findings, expected, strict=True):
        assert words in finding.message


@pytest.fixture
def write(tmp_path):
    def write(text, name="file.yaml"):
        (tmp_path / name).write_text(dedent(text))
        return tmp_path / name

    return write


def in_configmap(text):
    head = "kind: Namespace\napiVersion: v1\nmetadata: {name: a}\n---\napiVersion: v1\nkind: ConfigMap\n"
    return f"{head}data:\n  volcano-scheduler.conf: |-\n\n{indent(text, '    ')}"


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda path: path.name)
def test_every_mistake_is_told_once_on_its_line(case):
    assert_marked(case)


@pytest.mark.parametrize("name", ["scheduler.conf", "descheduler.yaml"])
def test_lines_inside_a_configmap_count_from_the_top_of_the_file(name, write):
    file = write(in_configmap((CASES / name).read_text()))
    assert_marked(file)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert_marked(file)


def test_a_configuration_in_one_line_of_text_is_told_at_its_key(write):
    configmap = {"kind": "ConfigMap", "data": {"x": DEFAULT.replace("binpack", "binpak")}}
    [finding] = check_files([], str(write(json.dumps(configmap, indent=1)))).findings
    assert (finding.line, finding.message) == (4, 'unknown plugin "binpak"; did you mean "binpack"?')


@pytest.mark.parametrize(
    ("actions", "plugins", "words"),
    [
        ("enqueue, backfill", "{name: gang}", 'without the action "allocate"'),
        ("allocate", "{name: gang}, {name: cdp}", "no action evicts"),
        ("allocate, reclaim", "{name: gang}", '"capacity" or "proportion"'),
        ("allocate, gangreclaim", "{name: gang}, {name: capacity, enableReclaimable: no}", "enableRecl"),
        ("allocate, preempt", "{name: gang, enablePreemptable: false}", 'enablePreemptable on "gang"'),
        ("allocate, premt", "{name: gang}, {name: cdp}", 'did you mean "preempt"?'),
        ("allocate, reclaim", "{name: gang}, {name: proportoin}", 'did you mean "proportion"?'),
    ],
)
def test_a_combination_that_cannot_work_is_one_error(actions, plugins, words, write):
    conf = write(f"actions: {actions}\ntiers: [{{plugins: [{{name: predicates}}, {plugins}]}}]")
    [finding] = check_files([], str(conf)).findings
    assert finding.severity == "error"
    assert words in finding.message


def test_without_a_configuration_only_what_is_sure_is_an_error(write):
    text = (CASES / "combinations.yaml").read_text()
    findings = check_files([str(write(text[text.index("---") :]))]).findings
    assert [(finding.severity, finding.message.split(":")[0]) for finding in findings] == [
        ("error", "the gang can never start"),
        ("warning", "the gang may never start"),
        ("warning", "the gang may never start"),
    ]


def test_the_flag_chooses_among_configurations(write):
    group = write("""\
        apiVersion: scheduling.volcano.sh/v1beta1
        kind: PodGroup
        metadata: {name: a}
        spec:
          networkTopology: {highestTierAllowed: 1}  # error: network-topology-aware
    """)
    plain, aware = write(DEFAULT, "plain.conf"), ROOT / "examples/topology.conf"
    assert_marked(group, aware, conf=plain)
    assert check_files([str(group), str(plain)], str(aware)).findings == []
    assert check_files([str(group), str(plain), str(aware)]).findings == []


def test_what_the_project_ships_is_clean():
    files = [str(path) for path in (ROOT / "examples").iterdir() if path.is_file()]
    assert check_files([*files, *map(str, PRESETS.values())]).findings == []
    assert check_files([], "gpu-cluster").findings == []


def test_no_value_in_any_place_makes_it_crash(write):
    def spoilt(value, bad):
        yield bad
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            for part in spoilt(value[key], bad):
                copy = value.copy()
                copy[key] = part
                yield copy

    sources = ("combinations.yaml", "descheduler.yaml", "kinds.yaml")
    documents = [each for name in sources for each in yaml.safe_load_all((CASES / name).read_text())]
    variants = [
        variant
        for document in documents
        for bad in (None, -1.5, "x", [None], {"x": []})
        for variant in spoilt(document, bad)
        if isinstance(variant, dict)
    ]
    report = check_files([str(write("\n".join(map(json.dumps, variants))))], str(write(DEFAULT, "a.conf")))
    assert report.errors > len(variants) / 2


def test_a_file_that_cannot_be_read_does_not_hide_the_others(write, tmp_path):
    write("a: 1\n b: 2\n", "broken.yaml")
    write("actions: alocate\ntiers: [{plugins: [{name: gang}, {name: predicates}]}]", "c.conf")
    findings = check_files([str(tmp_path / "absent"), str(tmp_path)], str(write("", "empty"))).findings
    assert [(Path(finding.file).name, finding.line, finding.severity) for finding in findings] == [
        ("absent", 1, "error"),
        ("broken.yaml", 2, "error"),
        ("c.conf", 1, "error"),
        ("empty", 1, "error"),
    ]


def test_errors_fail_the_command_and_warnings_do_not():
    def run(text, *flags):
        return CliRunner().invoke(app, ["check", "-", *flags], input=text)

    warned = run("actions: allocate\ntiers: [{plugins: [{name: predicates}]}]")
    assert warned.exit_code == 0
    assert warned.output.startswith('standard input:2: warning: without the plugin "gang"')

    wrong = DEFAULT + '"\\e[2J": 1\n'
    assert 'error: unknown key "\\x1b[2J"' in run(wrong).output
    failed = run(DEFAULT.replace("enqueue", "enque"), "-o", "json")
    message = 'unknown action "enque"; did you mean "enqueue"?'
    finding = {"file": "standard input", "line": 1, "severity": "error", "message": message}
    totals = {"files": 1, "errors": 1, "warnings": 0}
    assert failed.exit_code == 1
    assert json.loads(failed.output) == {"version": 1, **totals, "findings": [finding]}
    assert CliRunner().invoke(app, ["check"]).exit_code == 2
