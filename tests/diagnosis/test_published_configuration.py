import json

import msgspec
import pytest

from pumice.api import keys
from pumice.diagnosis.reading import published_options
from pumice.diagnosis.whatif import CannotKnow
from pumice.scheduler.config import Config, parse_config
from pumice.scheduler.plugins import PLUGINS
from pumice.scheduler.reports.configuration import publishable
from tests.support.cluster import Cluster

EDITED = """
actions: allocate  # ask hunter2
tiers:
  - plugins:
      - name: binpack
        arguments: {binpack.weight: "3", binpack.resources: a.io/gpu, binpack.resources.a.io/gpu: 2}
"""


def publications(cluster):
    return sum(write.component.endswith("/configuration") for write in cluster.writes)


def test_the_configuration_is_written_once_and_follows_a_reload():
    cluster = Cluster(scheduler_names=("batch", "volcano"))
    cluster.advance("5m")
    cluster.restart()
    cluster.advance("5m")
    assert publications(cluster) == 1
    cluster.configure(EDITED)
    cluster.advance()
    annotations = cluster.get("Queue", "root").annotations
    options = published_options(annotations)
    assert (options.config, options.scheduler_names) == (parse_config(EDITED), ("batch", "volcano"))
    assert "hunter2" not in annotations[keys.CONFIGURATION]


def test_two_schedulers_do_not_overwrite_each_other_in_a_loop(cluster):
    cluster.advance("1s")
    cluster.patch(cluster.get("Queue", "root"), {"metadata": {"annotations": {keys.CONFIGURATION: "{}"}}})
    cluster.advance("30s")
    assert publications(cluster) == 1
    cluster.advance("1m")
    assert publications(cluster) == 2


def test_text_and_whatever_is_named_like_a_secret_are_withheld():
    private = {"extender.urlPrefix": "http://a:b@x", "db": "x:5432", "password": 1234, "more": {"a": "b"}}
    document = {"tiers": [{"plugins": [{"name": "site", "arguments": {**private, "weight": 2, "on": True}}]}]}
    published = publishable(Config((), {}, (), document), ["volcano"])
    assert published.configuration["tiers"][0]["plugins"][0]["arguments"] == {"weight": 2, "on": True}
    assert published.withheld == {"site": sorted(private)}


def test_an_extenders_address_is_not_published_so_no_what_if_can_call_it():
    plugin = {"name": "extender", "arguments": {"extender.urlPrefix": "http://127.0.0.1:1/hunter2"}}
    cluster = Cluster(json.dumps({"actions": "allocate", "tiers": [{"plugins": [plugin]}]}))
    cluster.advance()
    annotations = cluster.get("Queue", "root").annotations
    assert "hunter2" not in annotations[keys.CONFIGURATION]
    with pytest.raises(CannotKnow, match="an extender"):
        published_options(annotations)


@pytest.mark.parametrize("name", sorted(PLUGINS.keys() - {"extender"}))
def test_no_argument_of_another_built_in_plugin_is_taken_for_a_secret(name):
    arguments = {field.encode_name: 1 for field in msgspec.structs.fields(PLUGINS[name].arguments_type)}
    document = {"tiers": [{"plugins": [{"name": name, "arguments": arguments}]}]}
    assert publishable(Config((), {}, (), document), ["volcano"]).withheld == {}


def note(**fields):
    return json.dumps({"version": 1, "schedulerNames": ["volcano"], "configuration": {}, **fields})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no scheduler has published"),
        ("{", "cannot be read"),
        (note(version=2), "version 2"),
        (note(withheld={"extender": ["extender.urlPrefix"]}), "an extender"),
        (note(withheld={"site": ["db"]}), 'plugin "site" has arguments'),
        (
            note(configuration={"actions": "allocate", "tiers": [{"plugins": [{"name": "x"}]}]}),
            "not installed",
        ),
    ],
)
def test_what_cannot_be_known_is_named(text, cause):
    with pytest.raises(CannotKnow, match=cause):
        published_options({keys.CONFIGURATION: text})
