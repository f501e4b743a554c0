"""What a Job must say, with or without its defaults.

These rules need the Job's name, a task's position or the pod template, which a CRD's rules cannot see
within their cost limit.
"""

from pumice.api import keys
from pumice.api.indexes import MOST_PODS
from pumice.api.kubernetes.names import SUBDOMAIN
from pumice.api.volcano import refusals
from pumice.api.volcano.batch import Job
from pumice.crds.job import MOST_TASKS
from pumice.crds.policy import Policy, each, is_whole, literal, rule
from pumice.crds.trust import BY_PUMICE

_PLUGINS = ("env", "hcclrank", "mpi", "pytorch", "ray", "ssh", "svc", "tensorflow")

# CEL can count for itself only from Kubernetes 1.33 on. Each turn of a loop is slow, so most Jobs skip it.
_FEW = [list(range(size)) for size in range(8)]
POSITIONS = (
    f"size(variables.tasks) < {len(_FEW)} ? {literal(_FEW)}[size(variables.tasks)] "
    f": {literal(list(range(MOST_TASKS)))}.filter(i, i < size(variables.tasks))"
)

_TASK = "variables.tasks[x]"
_NAME = "variables.names[x]"
_REPLICAS = "variables.replicas[x]"
_PARTITIONS = f"{_TASK}.partitionPolicy"
_LAST_POD = f"object.metadata.name + '-' + {_NAME} + '-' + string({_REPLICAS} > 0 ? {_REPLICAS} - 1 : 0)"
_CPU = "string(c.?resources.?requests.?cpu.orValue(c.?resources.?limits.?cpu.orValue('0')))"
_CONTAINERS = " + ".join(
    f"{_TASK}.?template.?spec.?{k}.orValue([])" for k in ("containers", "initContainers")
)
_CLAIM = "x.?volumeClaimName.orValue('')"

_VARIABLES = {
    "tasks": "object.?spec.?tasks.orValue([])",
    "positions": POSITIONS,
    "names": "variables.positions.map(i, variables.tasks[i].?name.orValue('default' + string(i)))",
    "replicas": "variables.tasks.map(t, int(t.?replicas.orValue(0)))",
    "partitioned": "variables.positions.map(x, "
    f"has({_PARTITIONS}) ? {_PARTITIONS}.minPartitions * {_PARTITIONS}.partitionSize : 0)",
    "volumes": "object.?spec.?volumes.orValue([])",
    "plugins": "object.?spec.?plugins.orValue({})",
    # The last --master wins, whether its value follows `=` or is the next argument.
    "masters": "['master'] + variables.plugins.?mpi.orValue([]).map(a, string(a)).join(' ')"
    ".findAll('(^| )--?master[= ][^ ]*').map(a, a.substring(a.indexOf('master') + 7))",
    "master": "variables.masters[size(variables.masters) - 1]",
}

_TASK_RULES = [
    (f"variables.names.indexOf({_NAME}) == x", refusals.DUPLICATE_TASK),
    (
        f"!has({_PARTITIONS}) || {_REPLICAS} == {_PARTITIONS}.totalPartitions * {_PARTITIONS}.partitionSize",
        refusals.PARTITION_REPLICAS,
    ),
    (f"{_TASK}.?minAvailable.orValue(variables.partitioned[x]) <= {_REPLICAS}", refusals.TASK_MINIMUM),
    (
        f"!has({_TASK}.minAvailable) || variables.partitioned[x] in [0, int({_TASK}.minAvailable)]",
        refusals.PARTITION_MINIMUM,
    ),
    (
        f"{_TASK}.?topologyPolicy.orValue('none') == 'none' || ({_CONTAINERS}).all(c, [{_CPU}].all(q, "
        f"isQuantity(q) && quantity(q).isGreaterThan(quantity('0')) && {is_whole('q')}))",
        refusals.FRACTIONAL_CPU,
    ),
]

_VOLUME_RULES = [
    ("variables.volumes.exists_one(v, v.mountPath == x.mountPath)", refusals.DUPLICATE_MOUNT),
    (f"has(x.volumeClaim) || {_CLAIM} != ''", refusals.NO_CLAIM),
    (
        f"!has(x.volumeClaim) || {_CLAIM}.matches({literal('^$|' + refusals.GENERATED_CLAIM)})",
        refusals.TWO_CLAIMS,
    ),
]

POLICY = Policy(
    name="pumice-jobs",
    api=Job.api,
    crd=Job.api.resource,
    operations=["CREATE", "UPDATE"],
    # A Job from before these rules can still be labelled, and lose its finalizers.
    when=f"oldObject == null || !{BY_PUMICE} && object.?spec != oldObject.?spec",
    variables=_VARIABLES,
    rules=[
        rule("size(variables.tasks) > 0", refusals.NO_TASKS),
        rule(f"variables.replicas.sum() <= {MOST_PODS}", refusals.TOO_MANY_PODS, "variables.replicas.sum()"),
        *(each("variables.positions", holds, message, _NAME) for holds, message in _TASK_RULES),
        rule("object.?spec.?minAvailable.orValue(0) <= variables.replicas.sum()", refusals.JOB_MINIMUM),
        each(
            "variables.positions",
            f"size({_LAST_POD}) <= {refusals.LONGEST_NAME}",
            refusals.LONG_NAME,
            _LAST_POD,
        ),
        each(
            "variables.positions",
            f"sets.contains(variables.names, {_TASK}.?dependsOn.?name.orValue([]))",
            refusals.UNKNOWN_DEPENDENCY,
            _NAME,
        ),
        *(each("variables.volumes", holds, message, "x.mountPath") for holds, message in _VOLUME_RULES),
        each(
            "variables.volumes",
            f"{_CLAIM}.matches({literal(f'^$|^{SUBDOMAIN}$')})",
            refusals.BAD_CLAIM,
            _CLAIM,
        ),
        rule(f"object.?spec.?queue.orValue('') != {literal(keys.ROOT_QUEUE)}", refusals.ROOT_QUEUE),
        each(
            "variables.plugins",
            f"x in {literal(_PLUGINS)}",
            f"unable to find job plugin: {{}}. The plugins are {', '.join(_PLUGINS)}",
        ),
        rule(
            "!('mpi' in variables.plugins) || variables.master in variables.names",
            "The specified mpi master task was not found: no task is named {}",
            "variables.master",
        ),
    ],
    probe={"metadata": {"generateName": "pumice-probe-", "namespace": "default"}},
)
