"""A plugin's arguments, in the syntax of Go's flag package."""

import re
from collections.abc import Sequence

_FLAG = re.compile(r"--?([^-=\s][^=\s]*)(?:(?:=|\s+)(.*))?", re.DOTALL)
_OCTAL = re.compile(r"^([+-]?)0(?=[0-9_])")
_TRUE = ("1", "t", "T", "true", "TRUE", "True")
_FALSE = ("0", "f", "F", "false", "FALSE", "False")


class Flags:
    """Raises ValueError where Go would stop parsing. `defaults` names every flag, and gives its type."""

    def __init__(self, arguments: Sequence[str], defaults: dict[str, str | int | bool]) -> None:
        self.given: dict[str, str] = {}
        rest = enumerate(arguments, 1)
        for position, argument in rest:
            if argument.strip() in ("", "--"):
                continue
            if not (match := _FLAG.fullmatch(argument.lstrip())):
                # Not quoted, as it may be a private key.
                raise ValueError(f"argument {position} is not of the form --name=value")
            name, value = match.groups()
            if name not in defaults:
                known = ", ".join(f"--{flag}" for flag in defaults) or "none"
                raise ValueError(f"unknown argument --{name}; it takes {known}")
            if value is None:
                value = "true" if isinstance(defaults[name], bool) else next(rest, (0, None))[1]
            if value is None:
                raise ValueError(f"--{name} needs a value")
            self.given[name] = value
        self._values = {name: str(default) for name, default in defaults.items()} | self.given

    def text(self, name: str) -> str:
        return self._values[name].strip()

    def switch(self, name: str) -> bool:
        if (value := self.text(name)) not in _TRUE + _FALSE:
            raise ValueError(f"--{name} must be true or false, not {value!r}")
        return value in _TRUE

    def number(self, name: str, least: int, most: int) -> int:
        value = self.text(name)
        try:
            if least <= (number := int(_OCTAL.sub(r"\g<1>0o", value), 0)) <= most:
                return number
        except ValueError:
            pass
        raise ValueError(f"--{name} must be a number from {least} to {most}, not {value!r}")

    def port(self, name: str) -> int:
        return self.number(name, 1, 65535)
