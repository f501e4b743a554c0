"""Objects that are sound alone, but not with their queue or with the scheduler's configuration."""

from collections.abc import Iterator
from contextlib import suppress

from pumice.api import keys
from pumice.api.mistakes import FieldPath
from pumice.api.quantity import format_quantity, readable_resources
from pumice.api.volcano import cards
from pumice.api.volcano.batch import Job
from pumice.api.volcano.queue_checks import amounts
from pumice.api.volcano.scheduling import PodGroup, PodGroupSpec, Queue
from pumice.check.findings import Finding
from pumice.check.manifests import Manifest, Manifests
from pumice.check.scheduler import SchedulerConf
from pumice.check.topologies import topologies
from pumice.controllers.job.defaults import with_defaults
from pumice.controllers.job.group import group_spec

_SHARERS = ("capacity", "proportion")
_TOPOLOGY = "network-topology-aware"
_READERS = {keys.COOLDOWN_TIME: "cdp", keys.MAX_COOLDOWN_TIMES: "cdp"} | dict.fromkeys(
    keys.SLA_WAITING_TIME, "sla"
)
_SHARED_GPUS = (cards.VGPU_NUMBER, cards.GPU_MEMORY, cards.GPU_NUMBER)


def check_combinations(manifests: Manifests, conf: SchedulerConf | None) -> Iterator[Finding]:
    for manifest in manifests.all:
        found = manifest.object
        if isinstance(found, PodGroup):
            sure = not conf or "enqueue" in conf.actions
            yield from _too_big(manifest, ("spec", "minResources"), found.spec, sure, manifests, conf)
        elif isinstance(found, Job):
            with suppress(ValueError):  # The Job's own rules tell of it.
                tasks = (spec := with_defaults(found, keys.DEFAULT_SCHEDULER)).tasks()
                # Otherwise it depends on which of its pods start first.
                sure = len(tasks) == 1 or spec.min_available == sum(task.minimum for task in tasks)
                group = group_spec(spec, tasks, manifests.classes)
                yield from _too_big(manifest, ("spec", "queue"), group, sure, manifests, conf)
        if conf:
            yield from _needs_plugins(manifest, conf)
            if isinstance(found, Queue):
                yield from _in_queue(manifest, found, conf)


def _too_big(
    manifest: Manifest,
    path: FieldPath,
    group: PodGroupSpec,
    sure: bool,
    manifests: Manifests,
    conf: SchedulerConf | None,
) -> Iterator[Finding]:
    queue = manifests.queues.get(group.queue or keys.DEFAULT_QUEUE)
    if not queue or (conf and not any(map(conf.has, _SHARERS))):
        return
    if conf:
        sure = sure and conf.has("gang") and any(conf.has(name, "enabledAllocatable") for name in _SHARERS)
    above = manifests.tree.ancestors(queue) if not conf or conf.has("capacity", "enableHierarchy") else []
    for name, needed in readable_resources(group.min_resources).items():
        limits = ((each, amounts(each, "capability").get(name, needed)) for each in (queue, *above))
        capped, most = next(((each, most) for each, most in limits if most < needed), (None, 0))
        if capped and name != "pods":
            certain = sure and (conf is not None or capped is queue)
            message = (
                f"the gang {'can' if certain else 'may'} never start: "
                f"it needs {format_quantity(name, needed)} {name}, "
                f'and Queue "{capped.name}" has a capability of {format_quantity(name, most)}'
            )
            yield from (manifest.error if certain else manifest.warning)(path, message)


def _in_queue(manifest: Manifest, queue: Queue, conf: SchedulerConf) -> Iterator[Finding]:
    def needs(what: str, plugin: str) -> str:
        return f'Queue "{queue.name}": {what} has no effect on scheduling without the plugin {plugin}'

    if queue.spec.parent not in ("", keys.ROOT_QUEUE) and not conf.has("capacity", "enableHierarchy"):
        yield from manifest.error(
            ("spec", "parent"), needs("its parent", '"capacity" with enableHierarchy: true')
        )
    if keys.HIERARCHY in queue.annotations and not conf.has("drf", "enableHierarchy"):
        path = ("metadata", "annotations", keys.HIERARCHY)
        yield from manifest.error(path, needs(keys.HIERARCHY, '"drf" with enableHierarchy: true'))
    if queue.spec.deserved and not queue.spec.guarantee.resource and not conf.has("capacity"):
        yield from manifest.warning(("spec", "deserved"), needs("deserved", '"capacity"'))
    if queue.spec.capability and not any(map(conf.has, _SHARERS)):
        yield from manifest.warning(("spec", "capability"), needs("capability", '"capacity" or "proportion"'))


def _needs_plugins(manifest: Manifest, conf: SchedulerConf) -> Iterator[Finding]:
    def lacking(plugin: str) -> str:
        return f'the plugin "{plugin}", which {conf.found.source} lacks'

    if not conf.has(_TOPOLOGY):
        for path, topology in topologies(manifest):
            if topology and topology.mode in ("", "hard"):
                yield from manifest.error(path, f"a hard networkTopology needs {lacking(_TOPOLOGY)}")
    for path, metadata in manifest.fields.metadata.items():
        for section in ("annotations", "labels"):
            for key in metadata.get(section, ()):
                if key in _READERS and not conf.has(_READERS[key]):
                    message = f"the scheduler ignores {key} without {lacking(_READERS[key])}"
                    yield from manifest.warning((*path, section, key), message)
    for path, spec in () if conf.has("deviceshare") else manifest.fields.pod_specs.items():
        for position, container in enumerate(spec.get("containers", ())):
            if any(container.get("resources", {}).get("limits", {}).get(name) for name in _SHARED_GPUS):
                place = (*path, "containers", position, "resources")
                yield from manifest.error(place, f"shared GPUs need {lacking('deviceshare')}")
