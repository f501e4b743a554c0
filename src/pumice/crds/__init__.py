"""Pumice's CustomResourceDefinitions.

To add a kind, describe it in a module of its own with the vocabulary of `schema`, and list it here.
"""

from typing import Any

from pumice.crds import command, job, podgroup, queue
from pumice.crds.definition import is_ours

__all__ = ["is_ours", "manifests"]

DEFINITIONS = (job.DEFINITION, podgroup.DEFINITION, queue.DEFINITION, command.DEFINITION)


def manifests() -> list[dict[str, Any]]:
    """Everything that `pumice install` applies, as fresh objects that the caller may change."""
    return [definition.manifest() for definition in DEFINITIONS]
