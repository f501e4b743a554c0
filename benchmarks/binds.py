"""How fast pods are bound on a real API server: `python -m benchmarks.binds --help`."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import lineup
from benchmarks.contenders import Contender
from benchmarks.figures import print_header, print_row, spread
from benchmarks.plot import Chart, draw, ticks_up_to
from benchmarks.trial import Figures, run_trial
from benchmarks.workloads import WORKLOADS, Workload

_COLUMNS = {
    "Pods/s": ("rate", 0),
    "Last bind, s": ("last_bind", 1),
    "Last event, s": ("last_event", 1),
    "Events": ("events", 0),
    "Peak MB": ("megabytes", 0),
    "Its CPU, s": ("cpu_seconds", 1),
    "Server's CPU, s": ("server_cpu_seconds", 1),
}
_POINTS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints a Markdown table of medians and ranges.")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["big-gangs", "many-nodes"])
    parser.add_argument("--plot", type=Path, help="draw the median runs into this SVG file")
    lineup.add_options(parser, ["pumice", "kube-scheduler", "bare-loop"])
    options = parser.parse_args()
    contenders, charts = lineup.chosen(options), []
    print_header("Workload", "Scheduler", *_COLUMNS)
    for title in options.workloads:
        workload = WORKLOADS[title]
        able = [name for name, contender in contenders.items() if _can_do(contender, workload)]
        trials: dict[str, list[Figures]] = {name: [] for name in able}
        # In turns, so that a slow minute of the machine does not fall on one contender.
        for name in able * options.repeat:
            trials[name].append(run_trial(workload, contenders[name]))
            print(f"{title}, {name}: last bind at {trials[name][-1].last_bind:.1f} s", file=sys.stderr)
        for name, runs in trials.items():
            cells = (spread((getattr(run, of) for run in runs), digits) for of, digits in _COLUMNS.values())
            print_row(title, name, *cells)
        charts.append(_chart(workload, trials))
    if options.plot:
        options.plot.write_text(draw(charts))


def _can_do(contender: Contender, workload: Workload) -> bool:
    if workload.needs_controllers:
        return contender.serves_volcano
    return contender.decides or type(workload).allows is Workload.allows


def _chart(workload: Workload, trials: Mapping[str, Sequence[Figures]]) -> Chart:
    curves = {}
    for name, runs in trials.items():
        binds = sorted(runs, key=lambda run: run.last_bind)[len(runs) // 2].binds
        counts = [max(1, len(binds) * point // _POINTS) for point in range(_POINTS + 1)]
        curves[f"{name} {binds[-1]:.1f} s"] = [(0.0, 0.0), *((binds[count - 1], count) for count in counts)]
    return Chart(
        title=f"Pods bound: gangs of {workload.size:,} on {workload.nodes:,} nodes",
        across="Seconds from the start",
        xs=ticks_up_to(max(curve[-1][0] for curve in curves.values())),
        ys=ticks_up_to(workload.pods),
        curves=curves,
    )


if __name__ == "__main__":
    main()
