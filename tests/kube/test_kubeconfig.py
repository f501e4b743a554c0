import asyncio

import pytest

from pumice.api.errors import PumiceError
from pumice.kube.credentials import load_credentials
from pumice.kube.kubeconfig import find_context


def kubeconfig(name, *, user="{token: secret}", cluster=""):
    return f"""\
current-context: {name}
contexts: [{{name: {name}, context: {{cluster: {name}, user: me}}}}]
clusters: [{{name: {name}, cluster: {{server: "https://127.0.0.1/{name}", {cluster}}}}}]
users: [{{name: me, user: {user}}}]
"""


@pytest.fixture(autouse=True)
def _nothing_of_this_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


def test_the_first_file_of_a_list_wins_and_missing_or_empty_ones_are_skipped(tmp_path, monkeypatch):
    (tmp_path / "empty").write_text("")
    (tmp_path / "choice").write_text("current-context: prod\nusers: [{name: me, user: {token: mine}}]")
    (tmp_path / "dev").write_text(kubeconfig("dev"))
    (tmp_path / "prod").write_text(kubeconfig("prod"))
    monkeypatch.setenv("KUBECONFIG", "~/absent:~/empty::~/choice:~/dev:~/prod")

    context = find_context()
    assert (context.cluster.server, context.user.token) == ("https://127.0.0.1/prod", "mine")
    assert find_context(tmp_path / "dev").cluster.server == "https://127.0.0.1/dev"


@pytest.mark.parametrize(("master", "token"), [("", "new"), ("https://[::1]", "new"), ("http://[::1]", "")])
def test_a_token_that_is_renewed_in_the_file_is_read_again_whatever_the_master(tmp_path, master, token):
    (path := tmp_path / "config").write_text(kubeconfig("dev"))
    context = find_context(path).at(master)
    path.write_text(kubeconfig("dev", user="{token: new}"))
    renewed = context.reread()
    assert (renewed.cluster.server, renewed.user.token) == (master or "https://127.0.0.1/dev", token)


def test_a_file_saved_on_windows_at_the_default_place_has_its_paths_beside_it(tmp_path):
    (tmp_path / ".kube").mkdir()
    text = kubeconfig("dev", user="{tokenFile: token}", cluster="certificate-authority: ca.crt")
    (tmp_path / ".kube/config").write_text(text, encoding="utf-8-sig", newline="\r\n")

    context = find_context()
    assert context.user.token_file == str(tmp_path / ".kube/token")
    assert context.cluster.certificate_authority == str(tmp_path / ".kube/ca.crt")


def test_with_no_kubeconfig_outside_a_pod_it_says_what_to_do():
    with pytest.raises(PumiceError, match=r"no kubeconfig at ~/\.kube/config.*--kubeconfig"):
        find_context()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("users: [{token: secret", "not valid YAML.*line 1"),
        ("- a list", "not valid"),
        ("kind: Config", "no current-context"),
        ("current-context: gone", "no context named 'gone'"),
        (kubeconfig("dev").replace("user: me", "user: you"), "no user named 'you'"),
        (kubeconfig("dev", cluster="certificate-authority-data: '!'"), "certificate-authority-data"),
        (kubeconfig("dev", cluster="certificate-authority-data: AAAA"), "not a PEM certificate"),
        (kubeconfig("dev", user="{client-key-data: AAAA}"), "not a PEM pair"),
        (kubeconfig("dev", user="{tokenFile: absent}"), "absent: No such file"),
        (kubeconfig("dev", user='{token: "secret\\nsecret"}'), "line break"),
        (kubeconfig("dev", user="{auth-provider: {name: oidc}}"), "exec plugin"),
        (kubeconfig("dev", user="{exec: {apiVersion: v1, command: ./absent}}"), "plugin .*absent failed"),
        (kubeconfig("dev", user="{exec: {apiVersion: v1, command: 'false'}}"), "returned 1"),
    ],
)
def test_a_bad_kubeconfig_names_its_fault_and_no_secret(tmp_path, text, message):
    (tmp_path / "config").write_text(text)
    with pytest.raises(PumiceError, match=message) as refusal:
        asyncio.run(load_credentials(find_context(tmp_path / "config")))
    assert "secret" not in str(refusal.value).replace(str(tmp_path), "")
