import msgspec
import pytest

from pumice.doctor.programs import Template, recognise


def program(image, line):
    pod = {"spec": {"containers": [{"image": image, "args": line.split()}]}}
    return recognise(msgspec.json.decode(msgspec.json.encode(pod), type=Template), "Pod", "system", "one")


@pytest.mark.parametrize(
    ("image", "line", "elects"),
    [
        ("pumice", "run", True),
        ("pumice", "run --leader-elect --v 4", True),
        ("pumice", "run --leader-elect false", False),
        ("pumice", "run --shadow=false --leader-elect=0", False),
        ("vc-scheduler", "--leader-elect false", True),
        ("vc-scheduler", "--leader-elect=false", False),
    ],
)
def test_a_switch_is_read_as_its_own_program_reads_it(image, line, elects):
    assert program(image, line).elects == elects


@pytest.mark.parametrize("line", ["install", "run --shadow", "run --shadow true", "run -shadow=1 -v 4"])
def test_a_pumice_that_does_not_schedule_is_left_out(line):
    assert program("pumice", line) is None


def test_a_controller_that_is_switched_off_is_no_flag():
    found = program("vc-controller-manager", "--controllers -pg-controller,* --logtostderr -v=4")
    assert found.flags == {"controllers": ["-pg-controller,*"], "logtostderr": ["true"], "v": ["4"]}
