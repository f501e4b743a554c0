"""Device selectors are compiled inside the scheduler's process."""

import sys

from pumice.api.kubernetes.devices import Device
from pumice.scheduler.dra.cel import compile_selector


def test_a_selector_leaves_the_allowance_for_deep_objects_alone():
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(11_000)
    try:
        selects = compile_selector('device.driver == "gpu.example.com"')
        assert selects("gpu.example.com", Device(name="gpu-0")) is True
        assert sys.getrecursionlimit() == 11_000
    finally:
        sys.setrecursionlimit(before)
