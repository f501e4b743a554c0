"""How an admission policy tells Pumice, another scheduler or an administrator from a tenant."""

from pumice.api import keys
from pumice.crds.policy import literal

QUEUES = "authorizer.group('scheduling.volcano.sh').resource('queues')"


def may_write(resource: str) -> str:
    """The cost limit of one expression has room for two checks."""
    return f"({resource}.check('patch').allowed() || {resource}.check('update').allowed())"


TRUSTED = may_write(f"{QUEUES}.subresource('status')")
"""All parts of Pumice and Volcano have this right, whatever their accounts are called. Tenants do not."""
TRUSTED_IN_WORDS = "an account that may write queues/status"

BY_PUMICE = f"(request.options.?fieldManager.orValue('') == {literal(keys.FIELD_MANAGER)} && {TRUSTED})"
"""The patch is from `pumice run`. Checking the defaults that it stores in each Job would only cost time."""
