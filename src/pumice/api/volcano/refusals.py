"""The words for a mistake in a Job, which are the same from the API server and from the controller.

They contain those of Volcano's webhook, which scripts match. Each `{}` stands for a name or a number.
"""

from pumice.api.indexes import MOST_PODS
from pumice.api.volcano.batch import Action, Event

EVENTS = ("*", *map(str, Event), "JobUpdated")
ACTIONS = tuple(map(str, Action))
LONGEST_NAME = 63
GENERATED_CLAIM = "-pvc-[a-z0-9]{12}$"

NO_TASKS = "No task specified in job spec"
TOO_MANY_PODS = f"job asks for {{}} pods, and the limit is {MOST_PODS:,}"
DUPLICATE_TASK = "duplicated task name {}"
TASK_MINIMUM = "'minAvailable' is greater than 'replicas' in task {}"
JOB_MINIMUM = "job 'minAvailable' should not be greater than total replicas"
LONG_NAME = f"pod name {{}} must be no more than {LONGEST_NAME} characters: shorten the job's or task's name"
PARTITION_REPLICAS = "'Replicas' are not equal to TotalPartitions*PartitionSize in task {}"
PARTITION_MINIMUM = "'MinAvailable' is not equal to MinPartitions*PartitionSize in task {}"
TWO_TIERS = "must not specify 'highestTierAllowed' and 'highestTierName' in networkTopology simultaneously"
FRACTIONAL_CPU = "the cpu request isn't an integer above 0 in task {}, which its topologyPolicy needs"
UNKNOWN_DEPENDENCY = "dependsOn names an unknown task in task {}"
ROOT_QUEUE = "the root queue takes no jobs"

EVENT_AND_CODE = "must not specify event and exitCode simultaneously"
NO_TRIGGER = "either event and exitCode should be specified"
ZERO_CODE = "0 is not a valid error code"
DUPLICATE_EVENT = "duplicate event {} across different policy"
DUPLICATE_CODE = "duplicate exitCode"
CROWDED_STAR = "if there's * here, no other policy should be here"
BAD_EVENT = f"invalid policy event: use one of {', '.join(EVENTS)}"
BAD_ACTION = f"invalid policy action: use one of {', '.join(ACTIONS)}"

DUPLICATE_MOUNT = "duplicated mountPath: {}"
NO_CLAIM = "either VolumeClaim or VolumeClaimName must be specified for {}"
TWO_CLAIMS = "conflict: give volumeClaimName for an existing claim or volumeClaim for a new one at {}"
BAD_CLAIM = "invalid VolumeClaimName {}: use lower-case letters, digits, '-' and '.'"
