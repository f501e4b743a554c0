"""A scheduler configuration: its mistakes, and the actions and plugins that cannot work together."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pumice.api.mistakes import FieldPath
from pumice.check.findings import Finding, error, warning
from pumice.check.spelling import meant
from pumice.inputs.objects import Found
from pumice.scheduler import protocols
from pumice.scheduler.actions import ACTIONS
from pumice.scheduler.actions.evict import Evict
from pumice.scheduler.config import review_config
from pumice.scheduler.eviction.terms import Rule
from pumice.scheduler.plugins import PLUGINS
from pumice.scheduler.plugins.rescheduling import LOW_NODE_UTILIZATION, ReschedulingArguments
from pumice.scheduler.tiers import SWITCHES, VICTIM_SWITCHES

_ACTIONS = ("actions",)
_EVICTING = {name: action for name, action in ACTIONS.items() if issubclass(action, Evict)}


class _Listed(NamedTuple):
    path: FieldPath
    type: type
    switches: Mapping[str, bool]
    arguments: protocols.Arguments | None = None


class SchedulerConf:
    """A misspelt name counts as the one that was meant, so that it is not also told as missing."""

    def __init__(self, found: Found) -> None:
        self.found = found
        config, self._mistakes = review_config(found.document)
        written = [name.strip() for name in str(found.document.get("actions") or "").split(",")]
        self.actions = {meant(name, {*ACTIONS}, 0.6) for name in written} - {None}
        self._plugins: dict[str, _Listed] = {}
        sound = {plugin.name: plugin for tier in config.tiers for plugin in tier}
        for path, name in _plugin_names(found.document):
            if name in sound:
                self._plugins[name] = _Listed(
                    path, sound[name].type, sound[name].switches, sound[name].arguments
                )
            elif slip := meant(name, PLUGINS, 0.6):
                self._plugins.setdefault(slip, _Listed(path, PLUGINS[slip], SWITCHES))

    def has(self, plugin: str, switch: str = "") -> bool:
        return plugin in self._plugins and self._plugins[plugin].switches.get(switch, True)

    def findings(self) -> Iterator[Finding]:
        for path, message in self._mistakes:
            yield error(self.found, path, message)
        # Where a key or a form is wrong, there is no telling what the file was meant to have.
        if not self.actions or (self._mistakes and not self._plugins):
            return
        if "allocate" not in self.actions:
            yield error(self.found, _ACTIONS, 'without the action "allocate", no pod with requests is placed')
        evicting = [action for name, action in _EVICTING.items() if name in self.actions]
        for action in evicting:
            if lack := self._lack(action):
                yield error(
                    self.found, _ACTIONS, f'action "{action.name}" can evict nothing: it needs {lack}'
                )
        yield from self._shuffling()
        if self.has("cdp") and not evicting and "shuffle" not in self.actions:
            choices = ", ".join(_EVICTING)
            message = f'plugin "cdp" protects from evictions, but no action evicts: add one of {choices}'
            yield error(self.found, self._plugins["cdp"].path, message)
        for name in ("overcommit", "resourcequota"):
            if self.has(name) and "enqueue" not in self.actions:
                message = f'plugin "{name}" has no effect without the action "enqueue"'
                yield warning(self.found, self._plugins[name].path, message)
        for name, effect in (
            ("gang", "a gang can start in part"),
            ("predicates", "taints and affinity are ignored"),
        ):
            if not self.has(name):
                yield warning(self.found, ("tiers",), f'without the plugin "{name}", {effect}')

    def _shuffling(self) -> Iterator[Finding]:
        found, shuffles = self.found, "shuffle" in self.actions
        if shuffles and not any(self.has(name, "enabledVictim") for name in ("tdm", "rescheduling")):
            need = 'the plugin "tdm" or "rescheduling", with enabledVictim on'
            yield warning(found, _ACTIONS, f'action "shuffle" can evict nothing: it needs {need}')
        if self.has("tdm") and not shuffles:
            message = 'without the action "shuffle", plugin "tdm" evicts nothing when a window closes'
            yield warning(found, self._plugins["tdm"].path, message)
        if not (listed := self._plugins.get("rescheduling")):
            return
        if not shuffles:
            yield error(
                found, listed.path, 'plugin "rescheduling" has no effect without the action "shuffle"'
            )
        if not isinstance(arguments := listed.arguments, ReschedulingArguments):
            return
        for strategy in arguments.strategies:
            if strategy.name != LOW_NODE_UTILIZATION:
                yield warning(found, listed.path, f'strategy "{strategy.name}" has no effect, as in Volcano')
        if not arguments.band:
            need = f"the strategy {LOW_NODE_UTILIZATION} with targetThresholds below 100"
            yield error(found, listed.path, f'plugin "rescheduling" can move nothing: it needs {need}')
        elif not self.has("usage"):
            message = (
                'without the plugin "usage", a pod that "rescheduling" evicts may return to the same node'
            )
            yield warning(found, listed.path, message)

    def _lack(self, action: type[Evict]) -> str | None:
        needs: list[tuple[type, str]] = [(protocols.FindsStarving, "enableJobStarving")]
        if action.rule is Rule.RECLAIM:
            needs.insert(0, (protocols.SharesOut, "enableReclaimable"))
        if not action.by_gang:
            needs.append((protocols.JudgesVictims, VICTIM_SWITCHES[action.rule]))
        for protocol, switch in needs:
            able = [name for name, plugin in self._plugins.items() if issubclass(plugin.type, protocol)]
            if not able:
                return "the plugin " + " or ".join(
                    f'"{n}"' for n in PLUGINS if issubclass(PLUGINS[n], protocol)
                )
            if not any(self.has(name, switch) for name in able):
                return f"{switch} on " + " or ".join(f'"{name}"' for name in able)
        return None


def _plugin_names(document: Any) -> Iterator[tuple[FieldPath, str]]:
    def entries(mapping: Any, key: str) -> list[Any]:
        return mapping[key] if isinstance(mapping, dict) and isinstance(mapping.get(key), list) else []

    for position, tier in enumerate(entries(document, "tiers")):
        for place, plugin in enumerate(entries(tier, "plugins")):
            if isinstance(plugin, dict) and isinstance(plugin.get("name"), str):
                yield ("tiers", position, "plugins", place), plugin["name"]
