import pytest

from pumice.check.files import check_files

BAND = "{name: lowNodeUtilization, params: {targetThresholds: {cpu: 50}}}"
MOVER = f"{{name: rescheduling, arguments: {{strategies: [{BAND}]}}}}"


@pytest.mark.parametrize(
    ("action", "plugins", "expected"),
    [
        ("shuffle", "{name: tdm}, {name: cdp}", None),
        ("shuffle", f"{MOVER}, {{name: usage}}", None),
        ("shuffle", "{name: tdm, enabledVictim: false}", ("warning", "can evict nothing")),
        ("backfill", "{name: tdm}", ("warning", "evicts nothing when a window closes")),
        ("backfill", f"{MOVER}, {{name: usage}}", ("error", 'without the action "shuffle"')),
        ("shuffle", "{name: rescheduling}", ("error", "can move nothing")),
        ("shuffle", MOVER, ("warning", "may return to the same node")),
        (
            "shuffle",
            MOVER.replace(BAND, f"{{name: offlineOnly}}, {BAND}") + ", {name: usage}",
            ("warning", '"offlineOnly" has no effect'),
        ),
    ],
)
def test_combinations_that_cannot_work_are_told(tmp_path, action, plugins, expected):
    tiers = f"[{{plugins: [{{name: gang}}, {{name: predicates}}, {plugins}]}}]"
    (file := tmp_path / "scheduler.conf").write_text(f"actions: allocate, {action}\ntiers: {tiers}\n")
    findings = check_files([str(file)], None).findings
    assert len(findings) == bool(expected), findings
    for finding in findings:
        assert (finding.severity, expected[1] in finding.message) == (expected[0], True)
