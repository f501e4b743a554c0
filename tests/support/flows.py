"""JobFlows and JobTemplates as manifests."""

from tests.support import manifests

VERSION = "flow.volcano.sh/v1alpha1"


def template(name, spec=None, **options):
    """Of one pod, made from `options`."""
    tasks = [manifests.task("worker", 1, **options)]
    manifest = {"apiVersion": VERSION, "kind": "JobTemplate", "metadata": {"name": name}}
    return manifest | {"spec": {"tasks": tasks, **(spec or {})}}


def flow(name, steps, **spec):
    """`steps` gives each step's targets, by its name."""
    flows = [{"name": step, "dependsOn": {"targets": list(targets)}} for step, targets in steps.items()]
    manifest = {"apiVersion": VERSION, "kind": "JobFlow", "metadata": {"name": name}}
    return manifest | {"spec": {"flows": flows, **spec}}
