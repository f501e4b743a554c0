"""Says by how much the best domain falls short of what a gang or a sub-group needs."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from pumice.api import keys
from pumice.api.quantity import format_quantity
from pumice.scheduler.placing.placer import Placer
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.topology.domains import Tie, home_of
from pumice.scheduler.topology.search import Need, Trial, free_to_choose


def roomiest(placer: Placer, batch: Sequence[Task]) -> Trial:
    """Where most of a gang fits."""
    if (tie := free_to_choose(placer, batch)) and tie.limit is not None:
        need = Need(placer, batch, placer.could_host)
        if code := int(need.covered(tie.limit, lambda name: placer.nodes.room(name, soon=False)).argmax()):
            return placer.domains.confined(tie.unit, tie.limit, code)
    return nullcontext()


def domain_shortfall(placer: Placer, batch: Sequence[Task]) -> str:
    """Of the first unit that no domain has room for. Empty if there is none."""
    units: dict[Tie, list[Task]] = {}
    for task in batch:
        for tie in placer.domains.ties(task):
            units.setdefault(tie, []).append(task)
    return next(filter(None, (_sentence(placer, tie, tasks) for tie, tasks in units.items())), "")


def _sentence(placer: Placer, tie: Tie, tasks: list[Task]) -> str:
    if (level := tie.limit) is None:
        return ""
    network, need = placer.domains.network, Need(placer, tasks, placer.could_host)
    found = placer.domains.whereabouts(tie.unit)
    codes = [home_of(found[level])] if found else list(range(1, len(network.names)))
    if not any(codes) or not placer.could_host(tasks[0]).any():
        return ""
    if need.covered(level, lambda name: placer.nodes.room(name, soon=False))[codes].max() >= 1:
        return ""
    free = {name: need.free(level, name, placer.nodes.room(name, soon=False))[codes] for name in need.request}
    shares = {name: free[name] / amount for name, amount in need.request.items()}
    best = int(np.minimum.reduce(list(shares.values())).argmax())
    name = min(shares, key=lambda name: (shares[name][best], name != keys.GPU))
    noun, part = network.nouns[level], tie.unit.part and tie.unit.gang.sub_groups.by_key.get(tie.unit.part)
    where = f'its {noun} "{network.names[codes[0]]}"' if found else f"the largest {noun}"
    where = f'For sub-group "{part.name}", {where}' if part else where[0].upper() + where[1:]
    has, needs = (format_quantity(name, int(n)) for n in (free[name][best], need.request[name]))
    what = name if name != keys.GPU else "GPU" if has == "1" else "GPUs"
    scattered = ", but not enough on the same nodes" if shares[name][best] >= 1 else ""
    return f"{where} has {has} free {what}, {needs} needed{scattered}."
