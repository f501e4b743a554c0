"""The log as text or JSON: one line for each record, whatever its text, and without credentials."""

import json
import logging
import re
from datetime import UTC, datetime

from pumice.api.errors import PumiceError
from pumice.api.text import plain

_LONGEST = 4000
_HIDDEN = "[hidden]"
_SECRETS = [
    (re.compile(pattern, re.DOTALL), replacement)
    for pattern, replacement in (
        (r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\Z)", _HIDDEN),
        (r"\bLS0tLS1CRUdJTi[\w+/=]*", _HIDDEN),  # The same in base64, as in a Secret.
        (r"\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*", _HIDDEN),
        (r"(?i)\b(Bearer|Authorization\W{1,4}Basic) +[\w.~+/=-]{8,}", rf"\1 {_HIDDEN}"),
        (r"(://)[^\s/]*@", rf"\1{_HIDDEN}@"),
        (r"(://[^\s?\"']*\?)[^\s\"']+", rf"\1{_HIDDEN}"),
    )
]
_BARE = re.compile(r"[\w./:@+-]+", re.ASCII)


def configure(format: str, verbosity: int = 0) -> None:
    """Log to stderr. From verbosity 4, which is klog's level for debugging, each pod gets lines too."""
    if format not in ("text", "json"):
        raise PumiceError(f"--log-format must be text or json, not {format!r}.")
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if format == "json" else TextFormatter())
    # Libraries stay at INFO, since below that they print requests.
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.getLogger("pumice").setLevel(logging.DEBUG if verbosity >= 4 else logging.INFO)
    logging.captureWarnings(True)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        return json.dumps({**head, "message": _clean(record.getMessage()), **_fields(self, record)})


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = plain(_clean(record.getMessage()))
        pairs = (
            f"{name}={value if _BARE.fullmatch(str(value)) else json.dumps(value)}"
            for name, value in _fields(self, record).items()
        )
        return " ".join((self.formatTime(record), record.levelname, message, *pairs))


def _fields(formatter: logging.Formatter, record: logging.LogRecord) -> dict[str, object]:
    given: dict[str, object] = getattr(record, "fields", {})
    fields = {name: _clean(value) if isinstance(value, str) else value for name, value in given.items()}
    if record.exc_info and record.exc_info[0]:
        fields["exception"] = _clean(formatter.formatException(record.exc_info), 4 * _LONGEST)
    return fields


def _clean(text: str, longest: int = _LONGEST) -> str:
    if len(text) > longest:
        # Cut between words: half of a URL would no longer show where its password ends.
        text = text[:longest].rpartition(" ")[0] + " [cut]"
    return hide_secrets(text)


def hide_secrets(text: str) -> str:
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text
