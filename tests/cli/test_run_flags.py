"""`pumice run` reads the command lines of Volcano's scheduler and controller manager."""

import pytest

from pumice.api.errors import PumiceError
from pumice.cli import run_values as values
from pumice.cli.volcano_flags import translate

OWN = {"v", "leader-elect", "scheduler-name", "controllers", "kubeconfig", "version"}
TIMES = ("15s", "10s", "2s")
BOTH = ("controllers", "scheduler")


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("--leader-elect -v=4 2>&1", "--leader-elect=true --v=4"),
        ("-leader-elect=F -v 4", "--leader-elect=false --v=4"),
        ("--leader-elect false --scheduler_name a", "--leader-elect=false --scheduler-name=a"),
        ("--controllers -pg-controller,* -k file", "--controllers=-pg-controller,* -k file"),
        ("--scheduler-sharding-mode none --plugins-dir= --csi-storage --feature-gates=CSIStorage=true", ""),
        ("--kubeconfig= --kubeconfig=file", "--kubeconfig=file"),
        ("--version=false -v=2", "--v=2"),
        ("-version --version=true", "--version --version"),
        ("--no-such-flag", "--no-such-flag"),
    ],
)
def test_go_spellings_are_understood(given, meant):
    assert translate(given.split(), OWN) == (meant.split(), [])


def test_a_flag_without_meaning_is_dropped_with_its_value_and_noted_once():
    kept, notes = translate(["-logtostderr", "--worker-threads", "3", "--worker-threads=4"], OWN)
    assert kept == []
    assert [note.split(" has no effect: ")[0] for note in notes] == ["--logtostderr", "--worker-threads"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--scheduler-sharding-mode=hard", "--scheduler-sharding-mode=hard is not supported"),
        ("--plugins-dir=plugins", "cannot load Go plugins"),
        ("-log_file=a.log", "only to standard error"),
        (
            "--feature-gates=PriorityClass=true,ResourceTopology=true",
            "ResourceTopology=true is not supported",
        ),
        ("--feature-gates=Warp=true", "has no 'Warp'"),
        ("--enable-metrics=yes", "must be true or false"),
        ("--worker-threads", "needs a value"),
    ],
)
def test_missing_behaviour_is_an_error_that_names_it(argument, message):
    with pytest.raises(PumiceError, match=message):
        translate([argument], OWN)


def test_controllers_are_chosen_as_in_volcano():
    assert values.controllers_off(["*,-sharding-controller"]) == set()
    assert values.controllers_off(["*,-hyperNode-controller"]) == {"hyperNode-controller"}
    chosen = ["+job-controller,gc-controller", "pg-controller,-pg-controller"]
    unnamed = ("cronjob", "hyperNode", "jobflow", "jobtemplate", "queue")
    assert values.controllers_off(chosen) == {f"{name}-controller" for name in unnamed}


@pytest.mark.parametrize("more", [[], ["--controllers=*"]])
def test_the_gate_of_cronjobs_turns_their_controller_off(more):
    kept, _ = translate([*more, "--feature-gates=CronVolcanoJobSupport=false"], {"controllers"})
    assert values.controllers_off([each.partition("=")[2] for each in kept]) == {"cronjob-controller"}


def test_each_component_has_its_lease():
    assert values.terms(BOTH, "", "ns", TIMES).names == ("volcano", "vc-controller-manager")
    assert values.terms(BOTH, "mine", "ns", TIMES).names == ("mine", "vc-controller-manager")
    assert values.terms(("controllers",), "mine", "ns", TIMES).names == ("mine",)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: values.controllers_off(["*,sharding-controller"]), "sharding-controller is not supported"),
        (lambda: values.controllers_off(["*,-gc-controller"]), "both or neither"),
        (lambda: values.controllers_off(["jobs"]), "has no 'jobs'"),
        (lambda: values.node_selector(["role=train"]), "must be like KEY:VALUE"),
        (lambda: values.terms(BOTH, "", "ns", ("5s", "10s", "2s")), r"duration \(5s\) must be longer"),
        (lambda: values.terms(BOTH, "", "My Space", TIMES), "namespace must be a name"),
        (lambda: values.rate_limit(float("nan"), 1), "must be a number"),
    ],
)
def test_a_bad_value_names_its_cause(read, message):
    with pytest.raises(PumiceError, match=message):
        read()
