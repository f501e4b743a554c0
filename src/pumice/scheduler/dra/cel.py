"""Device selectors: CEL with the part of Kubernetes' library that they use. Slow to import."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import celpy
from celpy.celparser import CELParseError
from celpy.celtypes import BoolType, DoubleType, IntType, MapType, StringType
from celpy.evaluation import CELEvalError, Evaluator

from pumice.api.kubernetes.devices import Device
from pumice.api.quantity import Quantity, parse_quantity

_NANO = 10**9
_SEMVER = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)
_MOST_STEPS = 5_000


@dataclass(frozen=True, order=True)
class _Quantity:
    nanos: int


@dataclass(frozen=True, order=True)
class _Semver:
    numbers: tuple[int, ...]
    released: bool
    pre_release: tuple[tuple[bool, int, str], ...] = field(default=())


def _quantity(text: Quantity) -> _Quantity:
    return _Quantity(parse_quantity(str(text), _NANO))


def _semver(text: str) -> _Semver:
    if not (match := _SEMVER.fullmatch(text)):
        raise ValueError(f"{text[:40]} is not a semantic version")
    parts = match[4].split(".") if match[4] else []
    pre_release = tuple((False, int(p), "") if p.isdecimal() else (True, 0, p) for p in parts)
    return _Semver(tuple(map(int, match.groups()[:3])), not parts, pre_release)


def _parses(parse: Callable[[str], object]) -> Callable[[str], BoolType]:
    def test(text: str) -> BoolType:
        try:
            return BoolType(bool(parse(text)))
        except ValueError:
            return BoolType(False)

    return test


def _nanos(amount: _Quantity | int) -> int:
    return amount.nanos if isinstance(amount, _Quantity) else int(amount) * _NANO


def _integer(amount: _Quantity) -> IntType:
    if amount.nanos % _NANO:
        raise ValueError("cannot convert value to integer")
    return IntType(amount.nanos // _NANO)


_FUNCTIONS: dict[str, Any] = {
    "quantity": _quantity,
    "semver": _semver,
    "isQuantity": _parses(_quantity),
    "isSemver": _parses(_semver),
    "compareTo": lambda a, b: IntType((a > b) - (a < b)),
    "isGreaterThan": lambda a, b: BoolType(a > b),
    "isLessThan": lambda a, b: BoolType(a < b),
    "add": lambda a, b: _Quantity(a.nanos + _nanos(b)),
    "sub": lambda a, b: _Quantity(a.nanos - _nanos(b)),
    "sign": lambda a: IntType((a.nanos > 0) - (a.nanos < 0)),
    "isInteger": lambda a: BoolType(not a.nanos % _NANO),
    "asInteger": _integer,
    "asApproximateFloat": lambda a: DoubleType(a.nanos / _NANO),
    "major": lambda version: IntType(version.numbers[0]),
    "minor": lambda version: IntType(version.numbers[1]),
    "patch": lambda version: IntType(version.numbers[2]),
    "lowerAscii": lambda text: StringType(text.encode().lower().decode()),
    "upperAscii": lambda text: StringType(text.encode().upper().decode()),
}
_TYPES: dict[str, Any] = {"int": IntType, "bool": BoolType, "string": StringType, "version": _semver}


class _Domains(MapType):
    def __missing__(self, domain: str) -> MapType:
        return MapType()


class _TooCostly(Exception):
    pass


class _Evaluator(Evaluator):
    """Adds `cel.bind`, and a limit on the work."""

    steps: list[int]

    def sub_evaluator(self, ast: Any) -> "_Evaluator":
        nested = _Evaluator(ast, activation=self.activation)
        nested.steps = self.steps
        return nested

    def primary(self, tree: Any) -> Any:
        self.steps[0] += 1
        if self.steps[0] > _MOST_STEPS:
            raise _TooCostly("actual cost limit exceeded")
        return super().primary(tree)

    def member_dot_arg(self, tree: Any) -> Any:
        if tree.children[1] != "bind":
            return super().member_dot_arg(tree)
        name, value, body = tree.children[2].children
        (identifier,) = name.find_data("ident")
        if isinstance(bound := self.visit(value), CELEvalError):
            return bound
        scope: Any = {str(identifier.children[0]): bound}
        return self.sub_evaluator(body).set_activation(scope).visit(body)


def compile_selector(expression: str) -> Callable[[str, Device], bool | str]:
    """The function takes a driver and its device. It says why, if it cannot say yes or no."""
    allowed, environment = sys.getrecursionlimit(), celpy.Environment()
    # The library has just set the limit that it needs, which may be too low for a deeply nested object.
    sys.setrecursionlimit(max(allowed, sys.getrecursionlimit()))
    try:
        program = environment.program(environment.compile(expression), _FUNCTIONS)
    except CELParseError as error:
        problem = f"CEL compile error: syntax not supported at {error.line}:{error.column}"
        return lambda driver, device: problem

    def evaluate(driver: str, device: Device) -> bool | str:
        evaluator = _Evaluator(program.ast, activation=program.new_activation())
        evaluator.steps = [0]
        try:
            answer = evaluator.evaluate({"device": _variable(driver, device)})
        except Exception as error:  # The library lets through whatever a user's expression causes.
            cause = str(error.args[0] if error.args else type(error).__name__).partition(" (in activation")[0]
            cause = re.sub(r"no such member in mapping: '(.*)'", r"no such key: \1", cause)
            return f"CEL runtime error: {cause[:200]}"
        return bool(answer) if isinstance(answer, BoolType | bool) else "CEL result is not a bool"

    return evaluate


def _variable(driver: str, device: Device) -> MapType:
    def by_domain(values: dict[str, Any]) -> MapType:
        domains: Any = _Domains()
        for qualified, value in values.items():
            domain, _, name = qualified.rpartition("/")
            domains.setdefault(StringType(domain or driver), MapType())[StringType(name)] = value
        found: MapType = domains
        return found

    attributes = {
        name: _TYPES[kind](value)
        for name, typed in device.attributes.items()
        for kind, value in typed.items()
    }
    fields: dict[Any, Any] = {
        StringType("driver"): StringType(driver),
        StringType("attributes"): by_domain(attributes),
        StringType("capacity"): by_domain({name: _quantity(c.value) for name, c in device.capacity.items()}),
    }
    return MapType(fields)
