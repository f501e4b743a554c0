"""The configuration that a scheduler has published on the root Queue."""

from datetime import timedelta, timezone

import msgspec

from pumice.api.errors import PumiceError
from pumice.api.meta import Json
from pumice.core import Options
from pumice.scheduler.config import parse_config
from pumice.scheduler.reports.configuration import VERSION, Published


def options_of(text: str) -> Options:
    """An extender's address is withheld, so none is ever called. An error's message is a clause."""
    try:
        if (version := msgspec.json.decode(text, type=Json).get("version")) != VERSION:
            raise PumiceError(
                f"the published configuration has version {version!r}, and this reads {VERSION}"
            )
        published = msgspec.json.decode(text, type=Published)
    except msgspec.DecodeError as error:
        raise PumiceError(f"the published configuration cannot be read: {error}") from None
    if not published.scheduler_names:
        raise PumiceError("the published configuration names no scheduler")
    if "extender" in published.withheld:
        raise PumiceError("the scheduler asks an extender, which is never called from here")
    if published.withheld:
        name, arguments = min(published.withheld.items())
        raise PumiceError(f'plugin "{name}" has arguments that are not published: {", ".join(arguments)}')
    try:
        config = parse_config(msgspec.json.encode(published.configuration), "its configuration")
    except PumiceError as error:
        raise PumiceError(f"the scheduler uses something that is not installed here ({error})") from None
    return Options(
        config, published.scheduler_names, time_zone=timezone(timedelta(seconds=published.utc_offset))
    )
