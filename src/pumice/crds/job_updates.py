"""What may change in a Job that exists.

Defaults come and go: the controller writes them, and `kubectl apply` takes those in lists out again.
A typed client also respells what it has read, with empty fields and quantities in its own way.
"""

from collections.abc import Callable, Mapping

from pumice.api import keys
from pumice.api.volcano.batch import Job
from pumice.crds.job_rules import POSITIONS
from pumice.crds.policy import Policy, literal, rule
from pumice.crds.trust import BY_PUMICE

Same = Callable[[str, str], str]
"""Makes the expression that says whether a new value means what an old one did."""

_EMPTY = "[dyn(null), dyn(''), dyn(0), dyn(false), dyn([]), dyn({})]"
_FIXABLE = ("Invalid", "QueueNotFound", "QueueNotOpen", "QueueNotLeaf")


def _record(fields: Mapping[str, tuple[Same, str] | None]) -> Same:
    """`fields` have their own comparison and value when absent or, with None, may change."""

    def same(new: str, old: str) -> str:
        special = f"k in {literal(list(fields))} || " if fields else ""
        parts = [
            f"a.all(k, {special}(k in b ? a[k] == b[k] : a[k] in variables.empty))",
            f"b.all(k, {special}k in a || b[k] in variables.empty)",
        ]
        for name, how in fields.items():
            if how:
                parts.append(how[0](f"a.?{name}.orValue({how[1]})", f"b.?{name}.orValue({how[1]})"))
        return _let(new, old, " && ".join(parts))

    return same


def _let(new: str, old: str, body: str) -> str:
    """Whether the two are equal or else `body` holds, in which they are `a` and `b`."""
    return f"[[dyn({new}), dyn({old})]].all(p, p[0] == p[1] || [p[0]].all(a, [p[1]].all(b, {body})))"


def _keyed(key: str, item: Same) -> Same:
    body = f"size(a) == size(b) && a.all(m, b.exists(n, m.{key} == n.{key} && {item('m', 'n')}))"
    return lambda new, old: _let(new, old, body)


def _amounts(new: str, old: str) -> str:
    equal = "quantity(string(a[k])).compareTo(quantity(string(b[k]))) == 0"
    return _let(new, old, f"size(a) == size(b) && a.all(k, k in b && {equal})")


def _retries(new: str, old: str) -> str:
    return _let(new, old, "a in [0, 3] && b in [0, 3]")


def _scheduler(new: str, old: str) -> str:
    return _let(new, old, f"b == '' || a == '' && b == {literal(keys.DEFAULT_SCHEDULER)}")


def _plugins(new: str, old: str) -> str:
    frameworks = "['mpi', 'pytorch', 'ray', 'tensorflow']"
    implied = f"(k == 'svc' && {frameworks}.exists(i, i in a) || k == 'ssh' && 'mpi' in a)"
    kept = f"a.all(k, k in b ? a[k] == b[k] : size(a[k]) == 0 && {implied})"
    return _let(new, old, f"{kept} && b.all(k, k in a || size(b[k]) == 0 && {implied})")


def _volume(new: str, old: str) -> str:
    generated = _record({"volumeClaimName": None, "volumeClaim": (_record({"resources": _RESOURCES}), "{}")})
    both = f"has({new}.volumeClaim) && has({old}.volumeClaim)"
    return f"({new} == {old} || {both} && {generated(new, old)})"


_RESOURCES = (_record({"requests": (_amounts, "{}"), "limits": (_amounts, "{}")}), "{}")
_CONTAINERS = (_keyed("name", _record({"resources": _RESOURCES})), "[]")
_POD = _record({"containers": _CONTAINERS, "initContainers": _CONTAINERS})
_TEMPLATE = _record({"metadata": (_record({}), "{}"), "spec": (_POD, "{}")})
_TASK = _record(
    {"name": None, "replicas": None, "minAvailable": None, "maxRetry": (_retries, "0"), "template": None}
)
_SPEC = _record(
    {
        "tasks": None,
        "minAvailable": None,
        "priorityClassName": None,
        "maxRetry": (_retries, "0"),
        "schedulerName": (_scheduler, "''"),
        "plugins": (_plugins, "{}"),
        "volumes": (_keyed("mountPath", _volume), "[]"),
    }
)

_NEW, _OLD = "variables.tasks[i]", "variables.before[i]"
_NAME = ".?name.orValue('default' + string(i))"
_FIXED = (
    "job updates may not change fields other than `minAvailable`, `tasks[*].replicas`, "
    "`tasks[*].minAvailable` and `priorityClassName`"
)


def _each_task(holds: str) -> str:
    return f"variables.positions.all(i, i >= size(variables.before) || {holds})"


POLICY = Policy(
    name="pumice-job-updates",
    api=Job.api,
    crd=Job.api.resource,
    operations=["UPDATE"],
    # A Job that waits for a mistake to be corrected must take the correction.
    when=f"!{BY_PUMICE} && has(object.spec) && has(oldObject.spec) && object.spec != oldObject.spec && "
    "!(oldObject.?status.?state.?phase.orValue('') == 'Pending' && "
    f"oldObject.?status.?state.?reason.orValue('') in {literal(_FIXABLE)})",
    variables={
        "empty": _EMPTY,
        "tasks": "object.spec.?tasks.orValue([])",
        "before": "oldObject.spec.?tasks.orValue([])",
        "positions": POSITIONS,
    },
    rules=[
        rule("size(variables.tasks) == size(variables.before)", "job updates may not add or remove tasks"),
        rule(_SPEC("object.spec", "oldObject.spec"), _FIXED),
        rule(_each_task(f"{_NEW}{_NAME} == {_OLD}{_NAME} && {_TASK(_NEW, _OLD)}"), _FIXED),
        rule(
            _each_task(_TEMPLATE(f"{_NEW}.?template.orValue({{}})", f"{_OLD}.?template.orValue({{}})")),
            _FIXED,
        ),
    ],
)
