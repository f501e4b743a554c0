import asyncio
import base64
import json
import logging
import sys

import pytest

from pumice.api.effects import Create
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.pod import Pod
from pumice.kube.errors import ApiError
from pumice.live import logs
from pumice.live.writing.writer import Writer
from tests.support.metrics import Scraper

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\nhunter2\n-----END OPENSSH PRIVATE KEY-----"
both_formats = pytest.mark.parametrize("formatter", [logs.TextFormatter(), logs.JsonFormatter()], ids=type)


def everywhere(text):
    """A record with the text as its message, in a field and in its exception."""
    try:
        raise ValueError(text)
    except ValueError:
        record = logging.LogRecord("pumice", logging.ERROR, "", 0, "failed: %s", (text,), sys.exc_info())
    record.fields = {"detail": text}
    return record


@pytest.fixture
def decisions(cluster, caplog):
    Scraper(cluster)
    caplog.set_level(logging.INFO, "pumice")
    return lambda *names: [
        tuple(record.fields.get(name) for name in names)
        for record in caplog.records
        if hasattr(record, "fields")
    ]


@both_formats
@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("POST https://admin:hunter2@extender.example/filter failed", "hunter2"),
        ("POST https://admin:p@hunter2@extender.example/filter failed", "hunter2"),
        ('Get "http://extender.example/filter?token=hunter2&x=1": refused', "hunter2"),
        ("{'Authorization': 'Bearer hunter2hunter2'}", "hunter2"),
        ("token eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.hunter2 expired", "hunter2"),
        (KEY, "hunter2"),
        (KEY[:45], "hunter2"),
        (
            f'"id_rsa":"{base64.b64encode(KEY.encode()).decode()}"',
            base64.b64encode(KEY.encode()).decode()[-30:],
        ),
        ("x " * 1985 + "https://admin:hunter2" + "2" * 20000 + "@host", "hunter2"),
    ],
    ids=lambda value: value[:12],
)
def test_credentials_are_hidden(formatter, text, secret):
    line = formatter.format(everywhere(text))
    assert secret not in line
    assert "[hidden]" in line or "[cut]" in line


@both_formats
def test_a_users_text_cannot_start_a_line(formatter):
    line = formatter.format(everywhere('a\n2030-01-01 INFO Gang placed\r\x1b[2K\u2028\x85" name=b'))
    assert line.isprintable()


def test_a_users_text_cannot_add_a_field():
    record = logging.LogRecord("pumice", logging.INFO, "", 0, "Gang waits", (), None)
    record.fields = {"name": "a", "detail": 'x" name=b'}
    assert logs.TextFormatter().format(record).endswith(r'INFO Gang waits name=a detail="x\" name=b"')
    assert json.loads(logs.JsonFormatter().format(record)).items() >= record.fields.items()


def test_an_unknown_format_is_refused():
    with pytest.raises(PumiceError, match="text or json, not 'yaml'"):
        logs.configure("yaml")


@pytest.mark.parametrize(
    ("status", "message", "shown"),
    [
        (422, 'spec.containers[0].env[0].value: Invalid value: "hunter2"', "HTTP status 422"),
        (403, 'admission webhook "w" denied the request: {"data":{"a":"hunter2"}}', "HTTP status 403"),
        (
            403,
            'hunter2 is forbidden: User "u" cannot create resource "pods" in API group ""',
            'User "u" cannot',
        ),
    ],
)
def test_a_refusal_that_may_quote_the_object_is_left_out(caplog, status, message, shown):
    async def refuse():
        writer = Writer(None, print)
        writer._failure(Create(Pod, {}), ApiError(status, "", message))
        await writer.close(1)

    asyncio.run(refuse())
    assert shown in caplog.text
    assert "hunter2" not in caplog.text


def test_a_gang_gets_one_line_for_each_decision_however_many_pods_it_has(cluster, decisions):
    cluster.add_gang("training", 20, queue="later", gpu=1)
    cluster.advance("5m")
    cluster.add_queue("later")
    cluster.add_nodes(1, gpu=8)
    cluster.advance("5m")
    cluster.add_nodes(1, gpu=8)  # Changes the message, and not the reason.
    cluster.advance("5m")
    cluster.add_nodes(1, gpu=8)
    cluster.advance("5m")

    assert [line[1:] for line in decisions("name", "decision", "reason") if line[0] == "training"] == [
        ("waiting", "QueueNotFound"),
        ("admitted", None),
        ("waiting", "NotEnoughResources"),
        ("placed", None),
    ]


def test_verbose_logs_have_each_bind(cluster, decisions, caplog):
    caplog.set_level(logging.DEBUG, "pumice")
    cluster.add_nodes(1)
    cluster.add_gang("pair", 2)
    cluster.advance("5s")
    assert decisions("decision", "node").count(("bound", "node-0")) == 2


def test_a_policy_action_is_one_line(cluster, decisions):
    cluster.add_nodes(1)
    cluster.submit("job", pods=3, job_spec={"policies": [{"event": "PodEvicted", "action": "RestartJob"}]})
    cluster.advance("5s")
    cluster.delete(cluster.get("Pod", "job-worker-0"), grace=0)
    cluster.advance("1m")
    (line,) = [line for line in decisions("decision", "name", "detail") if line[0] in ("policy", "evicted")]
    assert line[:2] == ("policy", "job")
    assert "RestartJob" in line[2]


def test_a_migration_tells_its_steps_and_its_trigger_mints_no_series(cluster, decisions):
    scrape = Scraper(cluster)
    cluster.add_nodes(2)
    cluster.submit("job", annotations={"descheduler.alpha.kubernetes.io/evict": "true"})
    cluster.advance("5s")
    cluster.apply(
        {
            "apiVersion": "scheduling.koordinator.sh/v1alpha1",
            "kind": "PodMigrationJob",
            "metadata": {"name": "move", "annotations": {"koordinator.sh/evict-trigger": "anything"}},
            "spec": {"podRef": {"namespace": "default", "name": "job-worker-0"}},
        }
    )
    cluster.advance("2m")

    assert [why for what, why in decisions("decision", "reason") if what == "migration"][-1] == "Complete"
    assert decisions("decision", "name", "rule").count(("evicted", "job-worker-0", "migration")) == 1
    assert scrape.series("pumice_evictions_total")["", "migration"] == 1
