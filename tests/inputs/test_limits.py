"""Each file is read by a process with 1 GiB of memory and 10 s of CPU, so a missing guard kills only that."""

import os
import subprocess
import sys

READER = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from pumice.api.errors import PumiceError
from pumice.inputs.workload import read_workload
for path in sys.argv[1:]:
    try:
        print(path, "was read:", len(read_workload([path]).documents))
    except PumiceError as error:
        print(error)
"""
DEEP, ALIASES = "nested more than 100 levels deep", "aliases expand to more than 2,000,000 values"


def chain(link, count):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {link.replace('@', f'*a{n}')}\n" for n in range(count)
    )


FILES = {
    "brackets.json": ("[" * 10**6, DEEP),
    "closed.json": ("[" * 101 + "]" * 101, DEEP),
    "second.json": ("{}\n" + '{"a":' * 10**5, DEEP),
    "flow.yaml": ("a: " + "{a: " * 10**6, DEEP),
    "block.yaml": ("- " * 10**6, DEEP),
    "tower.yaml": (chain("[@]", 200), DEEP),
    "laughs.yaml": (chain("[@, @, @]", 60), ALIASES),
    "merges.yaml": (chain("{<<: [@, @, @]}", 40), ALIASES),
    "spread.yaml": ((chain("[@, @]", 16) + "---\n") * 1000, ALIASES),
    "text.yaml": (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 10**5}]", ALIASES),
    "number.json": ('{"a": ' + "9" * 10**6 + "}", "Exceeds the limit (4300 digits)"),
    "rows.csv": ("gpu,cpu\n" + "1,1\n" * 500_001, "more rows than the limit of 500,000"),
    "cell.csv": ("name,gpu\n" + "a" * 10**6 + ",1\n", "larger than field limit"),
    "large.yaml": ("", "larger than the limit of 256 MiB"),
}


def test_input_past_a_limit_is_refused_within_the_caps(tmp_path):
    for name, (text, _) in FILES.items():
        (tmp_path / name).write_text(text)
    os.truncate(tmp_path / "large.yaml", 2**32)
    done = subprocess.run(
        [sys.executable, "-c", READER, *FILES],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for (name, (_, cause)), line in zip(FILES.items(), done.stdout.splitlines(), strict=True):
        assert line.startswith(name)
        assert cause in line
