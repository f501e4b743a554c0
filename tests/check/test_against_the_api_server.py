import json

from pumice.check.files import check_files

QUEUE = ("scheduling.volcano.sh/v1beta1", "Queue")
GROUP = ("scheduling.volcano.sh/v1beta1", "PodGroup")
SPECS = [
    (QUEUE, {"capability": {"cpu": 0.5}}),
    (QUEUE, {"capability": {"cpu": "0.5", "memory": 1e9}}),
    (QUEUE, {"capability": {"memory": "1GB"}}),
    (QUEUE, {"weight": "2"}),
    (QUEUE, {"weight": 2.0, "parent": None}),
    (QUEUE, {"wieght": 2}),
    (GROUP, {"minMember": -1}),
    (GROUP, {"networkTopology": {"highestTierAllowed": 1, "highestTierName": "rack"}}),
    (GROUP, {"subGroupPolicy": [{"networkTopology": {"highestTierAllowed": 1, "highestTierName": "rack"}}]}),
    (GROUP, {"minMember": 2, "networkTopology": {"mode": "soft"}}),
]


def test_an_error_is_what_the_api_server_refuses(plane, tmp_path):
    plane.use_crds("pumice")
    file = tmp_path / "object.json"
    verdicts = set()
    for (version, kind), spec in SPECS:
        manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": "checked"}, "spec": spec}
        file.write_text(json.dumps(manifest))
        tried = plane.kubectl("create", "--dry-run=server", "-f", str(file), check=False)
        verdicts.add(refused := "(server dry run)" not in tried)
        assert bool(check_files([str(file)]).errors) == refused, (spec, tried)
    assert verdicts == {True, False}
