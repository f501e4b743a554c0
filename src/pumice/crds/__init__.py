"""Pumice's CustomResourceDefinitions, and the admission policies that go with them.

To add a kind, give it a class in `api`, describe it in a module of its own with the vocabulary of `schema`,
and list it here.
"""

from typing import Any

from pumice.crds import (
    command,
    cronjob,
    flow,
    hypernode,
    job,
    job_rules,
    job_updates,
    migration,
    numatopology,
    pod_rules,
    podgroup,
    queue,
    queue_rules,
    reservation,
    tenancy_rules,
)
from pumice.crds.definition import is_ours

__all__ = ["POLICIES", "is_ours", "manifests"]

DEFINITIONS = (
    job.DEFINITION,
    podgroup.DEFINITION,
    queue.DEFINITION,
    command.DEFINITION,
    reservation.DEFINITION,
    migration.DEFINITION,
    hypernode.DEFINITION,
    cronjob.DEFINITION,
    flow.FLOW,
    flow.TEMPLATE,
    numatopology.DEFINITION,
)
# They come into force in this order, so one with a probe vouches for those before it.
POLICIES = (
    tenancy_rules.GROUP_POLICY,
    tenancy_rules.COMMAND_POLICY,
    pod_rules.POLICY,
    job_updates.POLICY,
    job_rules.POLICY,
    queue_rules.DELETION_POLICY,
    queue_rules.POLICY,
)


def manifests() -> list[dict[str, Any]]:
    """The CRDs that `pumice install` applies, as fresh objects that the caller may change."""
    return [definition.manifest() for definition in DEFINITIONS]
