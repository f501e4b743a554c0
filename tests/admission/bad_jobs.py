"""Jobs with one mistake each, and the words that must name it."""

from tests.support.manifests import job, task


def bad(*tasks, name="bad", **spec):
    made = job(name, tasks or [task()], **spec)
    del made["metadata"]["namespace"]
    return made


def having(pods=1, name="worker", **fields):
    return task(name, pods, task_spec=fields)


def unnamed(pods=1):
    return {key: value for key, value in task(pods=pods).items() if key != "name"}


def restart(**trigger):
    return {"action": "RestartJob", **trigger}


def mount(path="/data", **claim):
    return {"mountPath": path, **claim}


TIERS = {"highestTierAllowed": 1, "highestTierName": "rack"}
HALVES = {"totalPartitions": 2, "partitionSize": 2}
NUMA = {"topologyPolicy": "restricted"}

_POLICIES = [
    ("must not specify event and exitCode simultaneously", [restart(event="PodFailed", exitCode=1)]),
    ("either event and exitCode should be specified", [restart(events=[])]),
    ("0 is not a valid error code", [restart(exitCode=0)]),
    ("duplicate event PodFailed", [restart(event="PodFailed"), restart(events=["Unknown", "PodFailed"])]),
    ("duplicate exitCode", [restart(exitCode=3), restart(exitCode=3)]),
    ("if there's * here, no other policy should be here", [restart(event="*"), restart(event="PodFailed")]),
    ("invalid policy event", [restart(events=["PodRunning"])]),
    ("invalid policy action", [{"event": "PodFailed", "action": "SyncJob"}]),
    ("invalid policy action", [{"exitCode": 3, "action": "RestartJbo"}]),
]

REFUSED = [
    ("No task specified in job spec", bad() | {"spec": {}}),
    ("No task specified in job spec", bad() | {"spec": {"tasks": []}}),
    ("the limit is 100,000", bad(task("a", 50_000), task("b", 50_001))),
    ("duplicated task name worker", bad(task(), task())),
    ("duplicated task name default1", bad(task("default1"), unnamed())),
    ("'minAvailable' is greater than 'replicas' in task worker", bad(task(min_available=2))),
    ("job 'minAvailable' should not be greater than total replicas", bad(min_available=2)),
    ("-worker-10 must be no more than 63 characters", bad(task(pods=11), name="j" * 54)),
    ("-default0-0 must be no more than 63 characters", bad(unnamed(), name="j" * 53)),
    ("not equal to TotalPartitions*PartitionSize", bad(having(3, partitionPolicy=HALVES))),
    (
        "not equal to MinPartitions*PartitionSize",
        bad(having(4, minAvailable=3, partitionPolicy=HALVES | {"minPartitions": 1})),
    ),
    ("greater than 'replicas'", bad(having(4, partitionPolicy=HALVES | {"minPartitions": 3}))),
    ("'highestTierAllowed' and 'highestTierName'", bad(networkTopology=TIERS)),
    ("'highestTierName'", bad(having(4, partitionPolicy=HALVES | {"networkTopology": TIERS}))),
    ("the cpu request isn't an integer", bad(task(cpu="1500m", task_spec=NUMA))),
    ("the cpu request isn't an integer", bad(task(cpu=None, task_spec=NUMA))),
    ("unknown task in task worker", bad(having(dependsOn={"name": ["absent"]}))),
    ("the root queue takes no jobs", bad(queue="root")),
    ("duplicated mountPath: /data", bad(volumes=[mount(volumeClaimName="a"), mount(volumeClaimName="b")])),
    ("either VolumeClaim or VolumeClaimName must be specified", bad(volumes=[mount()])),
    ("conflict: give volumeClaimName", bad(volumes=[mount(volumeClaimName="a", volumeClaim={})])),
    ("invalid VolumeClaimName My_Claim", bad(volumes=[mount(volumeClaimName="My_Claim")])),
    *((words, bad(policies=policies)) for words, policies in _POLICIES),
    *((words, bad(having(policies=policies))) for words, policies in _POLICIES),
]

# What the controller finds, on any CRDs, if it gets that far.
REPORTED = [
    (
        "a -> b -> a",
        bad(having(name="a", dependsOn={"name": ["b"]}), having(name="b", dependsOn={"name": ["a"]})),
    ),
    ("has a cycle", bad(having(dependsOn={"name": ["worker"]}))),
    ("'10 min' is not a duration", bad(policies=[restart(event="PodFailed", timeout="10 min")])),
    ("invalid policy event", bad(policies=[restart(event="PodFaild")])),
]
