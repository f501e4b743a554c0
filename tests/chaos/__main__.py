"""Runs seeds until enough faults have been injected, or replays one."""

import argparse
import gc
import itertools
import sys
from collections import Counter

from pumice.api.effects import Bind, Create, Patch, Record
from pumice.simulator.simulation import EPOCH
from tests.chaos.run import Run, replay_command


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=10_000, help="stop after this many (%(default)s)")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seed", type=int, nargs="+", help="run only these")
    parser.add_argument("--trace", action="store_true", help="print what happened, and every write")
    arguments = parser.parse_args()
    gc.freeze()
    faults, seen, seeds, failed = Counter(), Counter(), 0, 0
    for seed in arguments.seed or itertools.count(arguments.first):
        run, wrong = Run(seed), None
        try:
            run.play()
        except Exception as error:
            wrong = error
        if arguments.trace:
            _trace(run)
        if wrong:
            failed += 1
            where = f"seed {seed}, at {run.cluster.now - EPOCH:.2f}s"
            print(f"{where}: {type(wrong).__name__}: {wrong}\n  replay: {replay_command(seed)}", flush=True)
        print(f"seed {seed}: {run.faults.total()} faults, digest {run.digest}", flush=True)
        faults, seen, seeds = faults + run.faults, seen + run.seen, seeds + 1
        if not arguments.seed and faults.total() >= arguments.faults:
            break
    for title, counts in (("Faults", faults), ("Checked", seen)):
        print(title, *(f"{count:8,} {name}" for name, count in sorted(counts.items())), sep="\n")
    print(f"{seeds} seeds, {faults.total():,} faults, {failed} seeds with a violation")
    return bool(failed)


def _trace(run):
    writes = [(w.time, f"  {w.component} {w.status} {_told(w.effect)}") for w in run.cluster.writes]
    for time, text in sorted(run.story + writes, key=lambda line: line[0]):
        print(f"{time - EPOCH:8.2f} {text}")


def _told(effect):
    if isinstance(effect, Create):
        return f"Create {effect.kind.api.kind} {effect.body['metadata'].get('name')}"
    if isinstance(effect, Bind):
        return f"Bind {effect.pod.key} ({effect.pod.uid[-4:]}) to {effect.node}"
    target = effect.target
    detail = (
        effect.body if isinstance(effect, Patch) else effect.message if isinstance(effect, Record) else ""
    )
    return f"{type(effect).__name__} {target.api.kind} {target.key} ({target.uid[-4:]}) {detail}"


sys.exit(main())
