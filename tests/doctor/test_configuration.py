import pytest

from pumice.doctor.configuration import check_configuration
from pumice.doctor.findings import Severity
from pumice.scheduler.config import DEFAULT


def refusals(text):
    findings, _ = check_configuration(text, "conf", Severity.BLOCKER)
    return [finding.message for finding in findings if finding.severity is Severity.BLOCKER]


def test_every_problem_of_a_configuration_is_told_once():
    found = refusals("""
        actions: enqueue, alocate, backfil
        metrcs: {type: prometheus}
        configurations:
          - {name: allocate, arguments: {first: 1, second: 2}}
        tiers:
          - plugins:
              - {name: gang, enabledFoo: true, enableJobOrder: maybe, arguments: {third: 3}}
              - {name: overcommit, arguments: {overcommit-factor: 0.5}}
              - {name: extender, arguments: {fourth: 4, extender.urlPrefix: "http://127.0.0.1:1"}}
              - {name: proportion}
              - {name: mine, arguments: {a: 1}}
          - plugins: [{name: capacity}, {name: gang}]
    """)
    words = (
        "metrcs alocate backfil first second enabledFoo enableJobOrder third overcommit-factor fourth mine"
    )
    expected = [*words.split(), "both share out", "listed twice"]
    assert len(found) == len(expected), found
    for message, word in zip(found, expected, strict=True):
        assert word in message


def test_the_default_configuration_is_not_refused():
    assert refusals(DEFAULT) == []


@pytest.mark.parametrize(
    "text",
    ["", "[", "- a", "tiers: []", "actions: [allocate]", "{actions: allocate, tiers: 3}", b"\xff\x00"]
    + [f"{{actions: allocate, tiers: [{tier}]}}" for tier in ("3", "{plugins: 3}", "{plugins: [3]}")]
    + ["{actions: allocate, tiers: [{plugins: [{name: [a]}]}]}"],
)
def test_a_file_of_the_wrong_form_has_one_problem(text):
    assert len(refusals(text)) == 1
