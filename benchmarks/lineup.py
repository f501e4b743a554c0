"""The options by which a benchmark is told whom to compare, and how often."""

import argparse
import shlex
from pathlib import Path

from benchmarks.contenders import BareLoop, Contender, KubeScheduler, Pumice
from benchmarks.volcano import Volcano

_FASTEST_SAMPLING = (
    "--percentage-nodes-to-find=1 --minimum-percentage-nodes-to-find=1 --minimum-feasible-nodes=10"
)
_BUILT_IN = {
    "pumice": Pumice(),
    "pumice-gpu-cluster": Pumice("--scheduler-conf=gpu-cluster"),
    "kube-scheduler": KubeScheduler(),
    "bare-loop": BareLoop(),
}


def add_options(parser: argparse.ArgumentParser, default: list[str]) -> None:
    parser.add_argument("--contenders", nargs="*", choices=_BUILT_IN, default=default)
    parser.add_argument("--repeat", type=int, default=3)
    volcano = parser.add_argument_group("Volcano", "It takes part if the first two are given.")
    volcano.add_argument(
        "--volcano",
        type=Path,
        help="a folder with vc-scheduler, vc-controller-manager and vc-webhook-manager",
    )
    volcano.add_argument("--volcano-crds", type=Path, help="a folder with its CRDs")
    volcano.add_argument("--volcano-sampling", default=_FASTEST_SAMPLING, help="flags for vc-scheduler")
    volcano.add_argument("--volcano-workers", type=int, default=3, help="threads of its Job controller")


def chosen(options: argparse.Namespace) -> dict[str, Contender]:
    lineup = {name: _BUILT_IN[name] for name in options.contenders}
    if bool(options.volcano) != bool(options.volcano_crds):
        raise SystemExit("--volcano and --volcano-crds go together.")
    if options.volcano:
        sampling = shlex.split(options.volcano_sampling)
        lineup["volcano"] = Volcano(options.volcano, options.volcano_crds, sampling, options.volcano_workers)
    return lineup
