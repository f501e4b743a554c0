"""Kubernetes' rules for names. The patterns also go into CRDs, so they keep to RE2's syntax."""

import re

DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
SUBDOMAIN = rf"{DNS_LABEL}(\.{DNS_LABEL})*"
LABEL_NAME = "(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])"
LONGEST_LABEL = 63
LONGEST_SUBDOMAIN = 253


def is_dns_label(text: str) -> bool:
    """The name of a namespace or a host."""
    return len(text) <= LONGEST_LABEL and bool(re.fullmatch(DNS_LABEL, text))


def is_subdomain(text: str) -> bool:
    """The name of most objects."""
    return len(text) <= LONGEST_SUBDOMAIN and bool(re.fullmatch(SUBDOMAIN, text))


def is_namespaced_name(text: str) -> bool:
    namespace, _, name = text.partition("/")
    return is_dns_label(namespace) and is_subdomain(name)


def is_label_name(text: str) -> bool:
    """A label's key without its prefix, or a value that is not empty."""
    return len(text) <= LONGEST_LABEL and bool(re.fullmatch(LABEL_NAME, text))


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return is_label_name(name) and (not slash or is_subdomain(prefix))
