"""What a process has used, from Linux's /proc."""

import re
from pathlib import Path


def peak_megabytes(pid: int) -> float:
    return _megabytes(pid, "VmHWM")


def own_megabytes(pid: int) -> float:
    """Without mapped files: the kernel drops their pages at will, which would hide a leak."""
    return _megabytes(pid, "RssAnon")


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / 100


def _megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6
