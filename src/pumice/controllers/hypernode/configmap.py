"""Reads the ConfigMap that configures discovery, and reports its problems on it."""

import logging
from typing import Any

from pumice.api.effects import Chain, Read, Result, WakeAt
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.configuration import ConfigMap
from pumice.api.meta import Key, Kind
from pumice.api.volcano.topology import DISCOVERY_FILE, HyperNode
from pumice.controllers.hypernode.discovery import EVERYTHING, Discovery
from pumice.controllers.hypernode.settings import parse_settings
from pumice.runtime.errands import Errand, Errands, Until
from pumice.runtime.problems import report_problem
from pumice.runtime.runner import Runner
from pumice.runtime.store import Change, Store

log = logging.getLogger(__name__)

_READ_EVERY = 15.0
_READ_EVERY_IF_FORBIDDEN = 300.0
_MOST_PROBLEMS = 5


class DiscoveryConfigMap:
    """It reads on a timer, which takes `get` on that one object where a watch would take `list`."""

    name = "hypernode-controller/configmap"
    kinds: tuple[Kind, ...] = ()

    def __init__(self, store: Store, key: Key) -> None:
        namespace, _, name = key.partition("/")
        self._target = ConfigMap.named(namespace, name)
        self._store = store
        self._discovery = Discovery(store)
        self.runner = Runner(self._discovery, store)
        self._text = ""
        self._error: str | None = None
        self._errands = Errands(self.name)
        self._errands.start(self._follow())

    def observe(self, change: Change[Any], now: float) -> None:
        """It watches no kind."""

    def settle(self, result: Result, now: float) -> None:
        self._errands.settle(result)

    def step(self, now: float) -> list[Chain]:
        return self._errands.step(now)

    def due(self) -> float | None:
        return self._errands.due()

    def _follow(self) -> Errand[None]:
        while HyperNode in self._store.versions:
            result = yield [Read(self._target)]
            if not result.failure:
                found = result.found if isinstance(result.found, ConfigMap) else None
                self._adopt(found.data.get(DISCOVERY_FILE, "") if found else "")
                if found and (report := report_problem(found, self._problem())):
                    yield [step for step in report if not isinstance(step, WakeAt)]
            forbidden = result.failure and result.failure.status == 403
            wait = _READ_EVERY_IF_FORBIDDEN if forbidden else _READ_EVERY
            yield Until(lambda: False, self._errands.now + wait)

    def _adopt(self, text: str) -> None:
        if text == self._text:
            return
        self._text, self._error = text, None
        try:
            self._discovery.settings = parse_settings(text)
        except PumiceError as error:
            self._error = f"{error}. Discovery keeps its last good settings"
        except Exception as error:
            # Even a bug in reading one edit must not end the reading of later ones.
            log.exception("Could not read the ConfigMap %s", self._target.key)
            self._error = f"Pumice failed on it with {type(error).__name__}. See its log"
        else:
            self._discovery.conflicts = []
            self.runner.touch(EVERYTHING)
        if problem := self._problem():
            log.warning("ConfigMap %s: %s", self._target.key, problem)

    def _problem(self) -> str | None:
        problems = [*self._discovery.settings.problems, *self._discovery.conflicts]
        return self._error or "; ".join(problems[:_MOST_PROBLEMS]) or None
