"""Rewrites reference.md from the scheduler's docstrings and types: `make reference`."""

import ast
import inspect
import itertools
from pathlib import Path

import msgspec
from msgspec import inspect as types

from pumice.api import keys
from pumice.runtime.store import Store
from pumice.scheduler.actions import ACTIONS
from pumice.scheduler.plugins import PLUGINS
from pumice.scheduler.plugins.extender.arguments import SWITCH_OF
from pumice.scheduler.plugins.hierarchical_drf import HierarchicalDrf
from pumice.scheduler.state.state import State
from pumice.scheduler.tiers import SWITCHES, PluginConfig, Tiers

REFERENCE = Path(__file__).with_name("reference.md")

_HEAD = """\
<!-- Written by `make reference`, from the code. -->
# Reference

Every [action](#actions), [plugin](#plugins), argument and [switch](#switches) of
[the scheduler's configuration](scheduler.md#the-configuration-file). A site can add [plugins](plugins.md).

In an argument's name, `*` stands for any text, `a > b` for the key `b` inside `a`, and `[]` for each
item of a list.
"""

_PAGES = {
    **dict.fromkeys(("preempt", "reclaim", "gangpreempt", "gangreclaim", "pdb"), "evictions.md"),
    "capacity": "queues.md#quotas-with-capacity",
    "cdp": "cooldown.md",
    "deviceshare": "gpus.md#shared-cards",
    "drf": "queues.md#hierarchical-drf",
    "extender": "extender.md",
    "fragmentation": "packing.md",
    "nodegroup": "node-groups.md",
    "numa-aware": "numa.md",
    "resource-strategy-fit": "placement.md#strategies-by-resource",
    "usage": "usage.md",
    **{name: f"shuffle.md#{name}" for name in ("tdm", "rescheduling")},
    "shuffle": "shuffle.md",
    "gang": "gangs.md",
    "network-topology-aware": "topology.md",
    "nodeorder": "placement.md#scores",
    "predicates": "placement.md",
    "proportion": "queues.md#fair-shares-with-proportion",
    "resourcequota": "queues.md#resourcequotas",
    "sla": "holds.md",
}

_QUESTIONS = {
    "enableJobOrder": "Which gang goes first?",
    "enableTaskOrder": "Which of a gang's pods goes first?",
    "enableQueueOrder": "Which queue goes first?",
    "enableJobReady": "Which pods must start together?",
    "enableJobPipelined": "May an overdue gang hold room?",
    "enableJobEnqueued": "Is the gang admitted?",
    "enableJobStarving": "May this gang evict others?",
    "enablePreemptable": "May this pod be preempted?",
    "enableReclaimable": "May this pod be reclaimed?",
    "enablePreemptive": "May this queue reclaim?",
    "enablePredicate": "May the pod use this node?",
    "enableNodeOrder": "Which node is best?",
    "enabledVictim": "Which pods does `shuffle` evict, and which does it spare?",
    "enabledOverused": "May the queue have any more?",
    "enabledAllocatable": "May the queue have this much more?",
    "enabledSubJobReady": "Does `subGroupPolicy` count?",
    "enableHierarchy": "Do queues form a tree?",
}

_REQUIRED = {"extender": {"extender.urlPrefix": "http://extender.example"}}
_OWN_SWITCHES = {
    "capacity": ["enableHierarchy"],
    "drf": ["enableHierarchy"],
    "extender": SWITCH_OF.values(),
    "nodegroup": ["enableHierarchy"],
}
"""Those that `Tiers` does not read for the plugin."""

_WORDS = {types.BoolType: "boolean", types.StrType: "text", types.DictType: "mapping"}
_LARGE = 10**6
"""A bound from here up only guards against overflow."""


class _Asked(dict):
    """Switches that note which of them are read."""

    def get(self, switch, default=None):
        return self.setdefault(switch, True)


def _switches_of(name):
    asked, plugin = _Asked(), PLUGINS[name]
    arguments = msgspec.convert(_REQUIRED.get(name, {}), plugin.arguments_type)
    for each in (plugin, HierarchicalDrf) if name == "drf" else (plugin,):
        Tiers([[PluginConfig(name, each, arguments, asked)]], State(Store(), [keys.DEFAULT_SCHEDULER]))
    return {*asked, *_OWN_SWITCHES.get(name, ())}


def _summary(text, owner):
    if not text:
        raise ValueError(f"{owner} needs a docstring")
    return " ".join(text.split("\n\n")[0].split())


def _field_docstrings(struct):
    found = {}
    for base in reversed(struct.__mro__):
        if base.__module__.startswith("pumice."):
            for field, after in itertools.pairwise(ast.parse(inspect.getsource(base)).body[0].body):
                if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                    found[field.target.id] = after.value.value
    return found


def _type(kind):
    match kind:
        case types.UnionType():
            return " or ".join(
                dict.fromkeys(_type(each) for each in kind.types if not isinstance(each, types.NoneType))
            )
        case types.LiteralType():
            return ", ".join(f"`{value}`" for value in kind.values if value != "")
        case types.EnumType():
            return ", ".join(f"`{member.value}`" for member in kind.cls)
        case types.IntType() | types.FloatType():
            least = f" from {kind.ge:g}" if kind.ge is not None else ""
            above = f" above {kind.gt:g}" if kind.gt is not None else ""
            most = f" to {kind.le:g}" if kind.le is not None and kind.le < _LARGE else ""
            return ("integer" if isinstance(kind, types.IntType) else "number") + least + above + most
        case types.CollectionType():
            return "list"
        case types.StructType():
            return "mapping"
    return _WORDS.get(type(kind), "any")


def _default(field):
    if field.required:
        return "required"
    value = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    if isinstance(value, msgspec.Struct) or (value := msgspec.to_builtins(value)) in (None, "", (), [], {}):
        return ""
    return f"`{value if isinstance(value, str) else msgspec.json.encode(value).decode()}`"


def _rows(kind, path=""):
    """One for each field that lies within the type."""
    match kind:
        case types.UnionType():
            for each in kind.types:
                yield from _rows(each, path)
        case types.CollectionType():
            yield from _rows(kind.item_type, f"{path}[]")
        case types.DictType():
            yield from _rows(kind.value_type, f"{path} > *")
        case types.StructType():
            docstrings = _field_docstrings(kind.cls)
            for field in kind.fields:
                name = f"{path} > {field.encode_name}" if path else field.encode_name
                inner = field.type.value_type if name.endswith("*") else field.type
                meaning = _summary(docstrings.get(field.name), f"{kind.cls.__name__}.{field.name}")
                yield f"`{name}`", _type(inner), _default(field), meaning
                yield from _rows(inner, name)


def _table(heads, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]]) + "\n"


def _sections(title, classes):
    yield f"## {title}\n"
    for name, each in classes.items():
        more = f" [More]({_PAGES[name]})." if name in _PAGES else ""
        yield f"### {name}\n\n{_summary(each.__doc__, each.__name__)}{more}\n"
        if rows := list(_rows(types.type_info(each.arguments_type))):
            yield _table(("Argument", "Type", "Default", "Meaning"), rows)


def _switches():
    read = {name: _switches_of(name) for name in sorted(PLUGINS)}
    rows, idle = [], []
    for switch, default in SWITCHES.items():
        if plugins := ", ".join(f"`{name}`" for name in read if switch in read[name]):
            rows.append((f"`{switch}`", f"`{str(default).lower()}`", _QUESTIONS[switch], plugins))
        else:
            idle.append(f"`{switch}`")
    yield "## Switches\n"
    yield "A switch stands beside a plugin's `name`. If it is false, the plugin is not asked.\n"
    yield _table(("Switch", "Default", "Question", "Plugins that answer"), rows)
    yield f"On any other plugin a switch has no effect. Nor have these on any: {', '.join(idle)}.\n"


def reference():
    plugins = dict(sorted(PLUGINS.items()))
    return "\n".join([_HEAD, *_sections("Actions", ACTIONS), *_sections("Plugins", plugins), *_switches()])


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
