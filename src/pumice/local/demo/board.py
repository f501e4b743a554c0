"""The picture of a scene: who holds each GPU, and where each job stands."""

from collections.abc import Sequence
from itertools import cycle

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from pumice.api.keys import GPU
from pumice.api.kubernetes.node import Node
from pumice.local.demo.gang import Gang

_COLOURS = ("cyan", "magenta", "yellow", "blue", "green", "red")
_PHASE_STYLES = {"Pending": "yellow", "Running": "green", "Completed": "dim", "Failed": "red"}


def board(nodes: Sequence[Node], gangs: Sequence[Gang]) -> RenderableType:
    cast = list(zip(gangs, cycle(_COLOURS)))
    racks = Table.grid(padding=(0, 2))
    for node in nodes:
        held = [colour for gang, colour in cast for _ in range(gang.gpu * gang.nodes.count(node.name))]
        free = int(node.status.allocatable.get(GPU, 0)) - len(held)
        cards = Text.assemble(*(("■ ", colour) for colour in held), ("· " * free, "dim"))
        tenants = [Text(gang.name, colour) for gang, colour in cast if node.name in gang.nodes]
        racks.add_row(Text(node.name), cards, Text(" ").join(tenants))

    jobs = Table("JOB", "PHASE", "RUNNING", "WAITS BECAUSE", box=None, pad_edge=False, header_style="dim")
    for gang, colour in cast:
        phase = Text(gang.phase, _PHASE_STYLES.get(gang.phase, ""))
        jobs.add_row(Text(gang.name, colour), phase, f"{gang.running}/{gang.size}", Text(gang.why))
    return Panel(Group(racks, "", jobs), title="Simulated GPUs", title_align="left", border_style="dim")
