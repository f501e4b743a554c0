import pytest

from pumice.api.kubernetes.names import is_dns_label, is_label_key, is_namespaced_name, is_subdomain


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        (is_dns_label, ["a", "0-a", "a" * 63], ["a.b", "a" * 64, "A"]),
        (is_subdomain, ["a", "a.b-c", "a" * 253], ["a..b", "a.-b", "a" * 254, "A", "a/b"]),
        (is_namespaced_name, ["team/a.b"], ["team", "team/", "/a", "a.b/c", "a/b/c", "team/a-"]),
        (is_label_key, ["A_b.c", "example.com/Rack", "a" * 63], ["/a", "a/", "A/b", "a/b/c", "a" * 64]),
    ],
)
def test_names_follow_the_rules_of_kubernetes(rule, good, bad):
    candidates = [*good, *bad, "", "-a", "a-", "aéa", good[0] + "\n"]
    assert list(filter(rule, candidates)) == good
