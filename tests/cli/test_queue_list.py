import json

from pumice.api import keys
from tests.cli.test_cluster_commands import start, table
from tests.support import manifests
from tests.support.plane import eventually


def test_the_tree_shows_who_borrows_and_who_waits_behind_the_gate(plane):
    plane.use_crds("pumice")
    start(plane)
    plane.apply(manifests.queue("lab"))
    plane.apply(manifests.queue("vision", parent="lab"))
    plane.apply(manifests.queue("ads"))

    def submit(name, queue):
        task = manifests.task(pods=8, gpu=1, cpu=None, annotations={keys.QUEUE_GATE: "true"})
        plane.apply(manifests.job(name, [task], namespace=plane.namespace, queue=queue, min_available=1))

    def rows():
        return {row["Tree"]: row for row in table(plane.pumice("queue", "list").stdout)}

    submit("early", "vision")
    eventually(lambda: rows().get("root/lab", {}).get("Used") == f"{keys.GPU}=8")
    submit("late", "ads")

    def gated():
        pods = plane.list("pods", namespace=plane.namespace)
        return len(pods), sum("schedulingGates" in pod["spec"] for pod in pods)

    eventually(lambda: gated() == (16, 4))
    shown = rows()
    assert list(shown) == ["root", "root/ads", "root/default", "root/lab", "root/lab/vision"]
    assert list(shown["root"])[:5] == ["Name", "Weight", "State", "Parent", "Inqueue"]
    amounts = [shown["root/lab/vision"][column] for column in ("Deserved", "Used", "Borrowed", "Waiting")]
    assert amounts == [f"{keys.GPU}=4", f"{keys.GPU}=8", f"{keys.GPU}=4", "<none>"]
    assert json.loads(plane.pumice("queue", "get", "ads", "-o", "json").stdout)["usage"] == {
        "deserved": {keys.GPU: "4"},
        "deservedFrom": "weight",
        "used": {},
        "borrowed": {},
        "waiting": {keys.GPU: "8"},
    }
