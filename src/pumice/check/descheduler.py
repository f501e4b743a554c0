"""A DeschedulerConfiguration."""

from collections.abc import Iterator

from pumice.api.mistakes import Mistakes
from pumice.check.findings import Finding, error
from pumice.controllers.descheduler.config import DEFRAGMENT, review_descheduler_config
from pumice.controllers.descheduler.sections import review
from pumice.defragment.settings import Arguments
from pumice.inputs.objects import Found


def check_descheduler(found: Found) -> Iterator[Finding]:
    mistakes = Mistakes(review_descheduler_config(found.document)[1])
    # The descheduler hands these on as they were written.
    for position, profile in _entries(found.document, "profiles"):
        for place, entry in _entries(profile, "pluginConfig"):
            match entry:
                case {"name": name, "args": dict(given)} if name == DEFRAGMENT:
                    args = {key: value for key, value in given.items() if key not in ("apiVersion", "kind")}
                    path = ("profiles", position, "pluginConfig", place, "args")
                    review(args, Arguments, f"the args of {DEFRAGMENT}", path, mistakes)
    return (error(found, path, message) for path, message in mistakes)


def _entries(mapping: object, key: str) -> Iterator[tuple[int, object]]:
    return enumerate(mapping[key] if isinstance(mapping, dict) and isinstance(mapping.get(key), list) else ())
