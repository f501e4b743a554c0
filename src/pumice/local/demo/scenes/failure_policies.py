"""A stuck pod is replaced, and an evicted one that comes back cancels the Job's restart."""

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.batch import Action
from pumice.local.demo.gang import Gang
from pumice.local.demo.stage import Stage

TITLE = "A job mends itself, at the smallest scope that works"

_POLICIES = [
    {"event": "PodPending", "action": "RestartPod", "timeout": "6s"},
    {"event": "PodEvicted", "action": "RestartJob", "timeout": "10m"},
]
_START = {keys.START_AFTER: "0s"}


async def play(stage: Stage) -> None:
    await stage.say(
        "bert restarts a pod that is pending for 6 s, and itself if an evicted pod is gone for 10 min."
    )
    bert = await stage.submit(
        "bert", pods=4, gpu=8, annotations={keys.START_AFTER: "never"}, policies=_POLICIES
    )
    await stage.until("bert has its nodes", lambda: len(bert.nodes) == 4)
    await stage.steer(map(bert.pod, (0, 1, 2)), _START)
    await stage.until("three pods run", lambda: bert.running == 3)
    first, stuck = bert.pod(0), bert.pod(3)
    await stage.say(f"Three pods run. {stuck.name} is stuck, as if its image never arrived.")

    await _start_replacement(stage, bert, stuck)
    await stage.say(f"{stuck.name} was replaced, and all four run.")

    evicted = bert.pod(1)
    await stage.client.delete(Pod.api, evicted.name, stage.namespace)
    await stage.until("a restart is set", lambda: _restart_is_set(bert))
    await stage.say(
        f"{evicted.name} is evicted. The whole job will restart in 10 min, unless that pod runs again."
    )
    await _start_replacement(stage, bert, evicted)
    await stage.expect("the job never restarted", lambda: not bert.retries and bert.pod(0).uid == first.uid)
    await stage.say("It runs again, which cancels the restart. The other pods were never touched.")

    await stage.finish(bert)
    await stage.until("bert completes", lambda: bert.phase == "Completed")


async def _start_replacement(stage: Stage, gang: Gang, old: Pod) -> None:
    def replacements() -> list[Pod]:
        return [pod for pod in gang.pods if pod.name == old.name and pod.uid != old.uid]

    await stage.until(f"{old.name} is replaced", lambda: bool(replacements()))
    await stage.steer(replacements(), _START)
    await stage.until(
        "all pods run, with no timer left", lambda: gang.running == gang.size and not gang.timers
    )


def _restart_is_set(gang: Gang) -> bool:
    return any(timer.action is Action.RESTART_JOB for timer in gang.timers)
