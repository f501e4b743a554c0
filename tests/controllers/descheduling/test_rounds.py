import logging

import pytest
import yaml

from pumice.api import keys
from pumice.api.effects import Create, Patch
from pumice.api.errors import PumiceError
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.controllers.descheduler.config import load_descheduler_config, parse_descheduler_config
from pumice.controllers.descheduler.plugin import Plugin
from pumice.controllers.migration.settings import Section
from tests.controllers.descheduling.scene import replica_set
from tests.support import manifests
from tests.support.cluster import Cluster
from tests.support.plane import eventually

HEAD = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerConfiguration\n"
DIRECT = {"disabled": [{"name": "*"}], "enabled": [{"name": "DefaultEvictor"}]}


class Everything(Plugin):
    point = "balance"
    arguments_type = Section

    def run(self, round):
        for node in round.nodes:
            for pod in round.pods_on(node):
                round.evict(pod, "it is there")
            round.write(Patch(node, {"metadata": {"labels": {"seen": "yes"}}}))


class Broken(Everything):
    point = "deschedule"

    def run(self, round):
        raise RuntimeError("broken")


def descheduled(profile=None, plugins=None, **top):
    plugins = {"balance": {"enabled": [{"name": "Everything"}]}, **(plugins or {})}
    document = {
        "deschedulingInterval": "1m",
        "profiles": [{"name": "p", "plugins": plugins, **(profile or {})}],
        **top,
    }
    config = parse_descheduler_config(
        HEAD + yaml.dump(document), plugins={"Everything": Everything, "Broken": Broken}
    )
    cluster = Cluster(descheduler=config, migration=config.migration)
    cluster.stop()
    cluster.add_nodes(3, cpu=4)
    return cluster


def stuck(cluster, name, nodes, **options):
    """Pods whose jobs wait for room that never comes."""
    return replica_set(cluster, name, nodes, nodeSelector={"pool": "none"}, **options)


def run(cluster, duration):
    cluster.advance("5s")
    cluster.start()
    cluster.advance(duration)


def targets(cluster):
    return [job.spec["podRef"]["name"] for job in cluster.list(PodMigrationJob)]


def test_a_pod_gets_one_job_across_rounds_restarts_and_lost_replies():
    cluster = descheduled()
    stuck(cluster, "web", [0, 1])
    stuck(cluster, "foreign", [0, 1], schedulerName="default-scheduler")
    cluster.add_pod("bare", node="node-0")
    cluster.refuse(
        lambda request: 0 if isinstance(request, Create) and request.kind is PodMigrationJob else None
    )
    run(cluster, "90s")
    cluster.restart()
    cluster.advance("90s")
    assert targets(cluster) == ["web-0", "web-1"]
    job = cluster.list(PodMigrationJob)[0]
    assert (job.annotations[keys.EVICT_TRIGGER], job.annotations[keys.EVICT_REASON]) == (
        "Everything",
        "it is there",
    )
    assert (job.spec["mode"], job.spec["ttl"]) == ("ReservationFirst", "5m")


@pytest.mark.parametrize(
    ("top", "profile", "expected"),
    [
        ({"maxNoOfPodsToEvictPerNode": 1}, {}, ["a-0", "a-1"]),
        ({"maxNoOfPodsToEvictPerNamespace": 1}, {}, ["a-0", "b-0"]),
        ({"maxNoOfPodsToEvictTotal": 3}, {}, ["a-0", "a-1", "b-0"]),
        ({"maxNoOfPodsToEvictTotal": 0}, {}, []),
        ({}, {"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "node-1"}}}, ["a-1", "b-1"]),
        ({"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "node-1"}}}, {}, []),
    ],
)
def test_caps_and_selectors_bound_a_round(top, profile, expected):
    cluster = descheduled(profile, **top)
    stuck(cluster, "a", [0, 1])
    stuck(cluster, "b", [0, 1], namespace="other")
    run(cluster, "30s")
    assert targets(cluster) == expected


@pytest.mark.parametrize(("interval", "expected"), [("1m", ["web-0", "web-1"]), (None, [])])
def test_without_an_interval_there_is_one_round(interval, expected):
    cluster = descheduled(deschedulingInterval=interval)
    run(cluster, "10s")
    stuck(cluster, "web", [0, 1])
    cluster.advance("40s")
    assert targets(cluster) == []
    cluster.advance("20s")
    assert targets(cluster) == expected


@pytest.mark.parametrize("plugins", [{}, {"evict": DIRECT}])
def test_a_dry_run_says_what_it_would_do_once_and_writes_nothing(plugins, caplog):
    caplog.set_level(logging.INFO)
    cluster = descheduled(plugins=plugins, dryRun=True)
    replica_set(cluster, "web", [0, 1])
    run(cluster, "5m")
    assert caplog.text.count("Pod default/web-0 from node-0: it is there (dry run)") == 1
    assert not [write for write in cluster.writes if write.component == "descheduler"]


@pytest.mark.parametrize(("mode", "picked"), [("ReservationFirst", 2), ("EvictDirectly", 6)])
def test_no_room_is_reserved_for_a_pod_that_would_not_take_it(mode, picked):
    arguments = {"defaultJobMode": mode, "maxMigratingPerNode": 0}
    cluster = descheduled({"pluginConfig": [{"name": "MigrationController", "args": arguments}]})
    stuck(cluster, "any", [0, 1])
    stuck(cluster, "borrower", [0, 1], labels={keys.RESERVATION_IGNORED: "true"})
    stuck(cluster, "confined", [0, 1], annotations={keys.RESERVATION_AFFINITY: '{"name": "mine"}'})
    run(cluster, "10s")
    assert (
        targets(cluster)
        == ["any-0", "any-1", "borrower-0", "borrower-1", "confined-0", "confined-1"][:picked]
    )


def test_a_dry_run_of_the_evictor_drops_the_plugins_other_writes_too():
    cluster = descheduled({"pluginConfig": [{"name": "MigrationController", "args": {"dryRun": True}}]})
    replica_set(cluster, "web", [0, 1])
    run(cluster, "10s")
    assert not [write for write in cluster.writes if write.component == "descheduler"]


def test_a_plugin_that_raises_stops_no_other():
    cluster = descheduled(plugins={"deschedule": {"enabled": [{"name": "Broken"}]}})
    cluster.allow_errors = True
    stuck(cluster, "web", [0, 1])
    run(cluster, "10s")
    assert targets(cluster) == ["web-0", "web-1"]
    assert cluster.get("Node", "node-2").labels["seen"] == "yes"
    assert "Broken of profile p failed" in cluster.errors[0]


@pytest.mark.parametrize("plugins", [{}, {"evict": DIRECT}])
def test_a_pod_is_left_alone_during_its_cooldown(plugins):
    cluster = descheduled(plugins=plugins)
    pod = stuck(cluster, "web", [0, 1], annotations={keys.COOLDOWN_TIME: "150s"})[0]
    run(cluster, "170s")
    assert pod.exists and not targets(cluster)
    cluster.advance("30s")
    assert targets(cluster) or not pod.exists


def test_a_whole_gang_gets_one_job():
    cluster = descheduled()
    gang = cluster.submit("train", pods=3, cpu=4)
    cluster.patch(gang, {"metadata": {"annotations": {keys.MIGRATE: "gang"}}})
    run(cluster, "4m")
    assert len(targets(cluster)) == 1


def test_the_default_evictor_makes_no_job_and_leaves_a_gang_its_minimum():
    cluster = descheduled(plugins={"evict": DIRECT, "filter": DIRECT})
    lone = replica_set(cluster, "lone", [0])[0]
    local = replica_set(cluster, "local", [0], volumes=[{"name": "tmp", "emptyDir": {}}])[0]
    run(cluster, "5s")
    gang = cluster.submit("train", pods=4, min_available=3)
    cluster.patch(gang, {"spec": {"tasks": [manifests.task("worker", 4, min_available=3)]}})
    cluster.advance("5s")
    before = {pod.uid for pod in gang.pods}
    cluster.advance("90s")
    assert (lone.exists, local.exists, targets(cluster)) == (False, True, [])
    assert "Descheduled" in lone.reasons
    assert len(before - {pod.uid for pod in gang.pods}) == 1


FULL = (
    HEAD
    + """\
enableProfiling: true
healthzBindAddress: 127.0.0.1:10251
leaderElection: {resourceLock: leases}
deschedulingInterval: 30s
profiles:
- name: gpu
  plugins:
    deschedule:
    balance: {enabled: [{name: Defragment}]}
    evict: {disabled: [{name: "*"}], enabled: [{name: MigrationController}]}
  pluginConfig:
  - name: MigrationController
    args:
      apiVersion: descheduler/v1alpha2
      kind: MigrationControllerArgs
      evictQPS: "5"
      maxMigratingPerWorkload: 20%
  - name: Defragment
    args: {minWait: 1m}
"""
)


@pytest.mark.parametrize(
    "content",
    [
        FULL.replace("\n", "\r\n").encode("utf-8-sig"),
        FULL.encode("utf-16"),
        f"---\n{FULL}---\n".encode(),
        yaml.dump({"apiVersion": "v1", "kind": "ConfigMap", "data": {"config": FULL}}).encode(),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    config = load_descheduler_config(tmp_path / "file")
    assert config == parse_descheduler_config(FULL)
    assert (config.interval, float(config.migration.evict_qps), config.defragment) == (
        30,
        5,
        {"minWait": "1m"},
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind: DeschedulerConfiguration", "kind: DeschedulerPolicy", "must have `apiVersion"),
        ("enableProfiling", "dryrun", 'key "dryrun"; did you mean "dryRun"'),
        ("enableProfiling: true", "nodeSelector: {matchLabel: {a: b}}", 'did you mean "matchLabels"'),
        ("enableProfiling: true", "nodeSelector: {matchExpressions: [{key: a, operator: in}]}", "is not In"),
        ("enableProfiling: true", "maxNoOfPodsToEvictTotal: -1", "maxNoOfPodsToEvictTotal"),
        ("30s", "soon", "deschedulingInterval: 'soon' is not a duration"),
        ("resourceLock: leases", "leaderElect: true", "run one replica"),
        ("[{name: Defragment}]", "[{name: LowNodeLod}]", 'did you mean "LowNodeLoad"'),
        ("[{name: Defragment}]", "[{name: PodLifeTime}]", "belongs under deschedule"),
        ("[{name: MigrationController}]", "[]", "evict needs one plugin"),
        ('"5"', "fast", "evictQPS"),
        ("20%", "a fifth", "maxMigratingPerWorkload"),
        ('evictQPS: "5"', "skipEvictionGates: [Nodefit]", "skipEvictionGates"),
        ('evictQPS: "5"', "evictionPolicy: Soft", "evictionPolicy"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(old, new, message):
    with pytest.raises(PumiceError, match=f"^my.yaml: .*{message}"):
        parse_descheduler_config(FULL.replace(old, new), "my.yaml")


def test_pumice_run_deschedules_on_a_real_api_server(plane, tmp_path):
    profile = {
        "name": "old",
        "plugins": {"deschedule": {"enabled": [{"name": "PodLifeTime"}]}},
        "pluginConfig": [
            {"name": "PodLifeTime", "args": {"maxPodLifeTimeSeconds": 1}},
            {
                "name": "MigrationController",
                "args": {"evictAllBarePods": True, "defaultJobMode": "EvictDirectly"},
            },
        ],
    }
    file = tmp_path / "descheduler.yaml"
    file.write_text(HEAD + yaml.dump({"deschedulingInterval": "1s", "profiles": [profile]}))
    plane.use_crds("pumice")
    plane.add_nodes(2)
    plane.start_kubelet()
    plane.create(manifests.pod("old", namespace=plane.namespace))
    pumice = plane.run_pumice(f"--descheduler-conf={file}")

    def evicted_by_one_job():
        assert [job.get("status", {}).get("phase") for job in plane.list("podmigrationjobs")] == ["Succeeded"]
        return True

    eventually(evicted_by_one_job)
    assert plane.list("pods") == []
    assert "Traceback" not in pumice.log
