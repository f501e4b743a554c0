"""How fast pods are bound on a real API server: `python -m benchmarks.binds --help`."""

import argparse
from collections.abc import Sequence
from statistics import median

from benchmarks.contenders import CONTENDERS
from benchmarks.trial import Figures, run_trial
from benchmarks.workloads import WORKLOADS

_COLUMNS = {
    "Pods/s": ("rate", 0),
    "Start to last bind, s": ("last_bind", 1),
    "Start to last event, s": ("last_event", 1),
    "Events": ("events", 0),
    "Peak MB": ("megabytes", 0),
    "CPU, s": ("cpu_seconds", 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints a Markdown table of medians and ranges.")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    _row("Workload", "Scheduler", *_COLUMNS)
    _row(*["---"] * (2 + len(_COLUMNS)))
    for workload in options.workloads:
        work = WORKLOADS[workload]
        names = [
            name
            for name in options.contenders
            if CONTENDERS[name].serves_volcano or not work.needs_controllers
        ]
        # In turns, so that a slow minute of the machine does not fall on one contender.
        rounds = [[run_trial(work, CONTENDERS[name]) for name in names] for _ in range(options.repeat)]
        for name, trials in zip(names, zip(*rounds, strict=True), strict=True):
            _row(workload, name, *(_summary(trials, *column) for column in _COLUMNS.values()))


def _summary(trials: Sequence[Figures], figure: str, digits: int) -> str:
    values = [getattr(trial, figure) for trial in trials]
    low, middle, high = (f"{value:,.{digits}f}" for value in (min(values), median(values), max(values)))
    return middle if low == high else f"{middle} ({low}–{high})"


def _row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
