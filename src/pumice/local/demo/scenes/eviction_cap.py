"""A job is preempted twice, and its cap on evictions stops the third time."""

from pumice.api import keys
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PriorityClass
from pumice.diagnosis.why import why
from pumice.local.demo.gang import Gang
from pumice.local.demo.stage import Stage

TITLE = "No job is preempted again and again"


async def play(stage: Stage) -> None:
    await stage.client.create(PriorityClass.api, {"metadata": {"name": "urgent"}, "value": 100})
    sweep = await stage.submit(
        "sweep", pods=4, gpu=8, policies=[{"event": "PodEvicted", "action": "RestartJob"}]
    )
    cap = {"metadata": {"annotations": {keys.MAX_COOLDOWN_TIMES: "2"}}}
    await stage.client.patch(Job.api, sweep.name, cap, stage.namespace)
    await stage.until("sweep runs", lambda: sweep.running == 4)
    await stage.say(f'sweep has all 32 GPUs, a low priority, and {keys.MAX_COOLDOWN_TIMES}: "2".')

    for number in (1, 2):
        await _preempt(stage, sweep, f"urgent-{number}")

    pods = {pod.uid for pod in sweep.pods}
    third = await stage.submit("urgent-3", pods=1, gpu=8, priorityClassName="urgent")
    await stage.until("urgent-3 names the cap", lambda: keys.MAX_COOLDOWN_TIMES in third.why)
    await stage.say(f"urgent-3 may not preempt it a third time: {third.why}")
    found = await why(stage.client, third.name, stage.namespace)
    rows = [row for workload in found.capped for row in workload.evictions]
    await stage.expect("`pumice why` shows the count", lambda: [row.evictions for row in rows] == [2])
    await stage.say(f"`pumice why urgent-3` shows {rows[0].pods} with 2 of {rows[0].limit} evictions used.")
    await stage.expect("sweep is untouched", lambda: {p.uid for p in sweep.pods if not p.terminating} == pods)

    await stage.finish(sweep)
    await stage.until("urgent-3 runs", lambda: sweep.phase == "Completed" and third.running == 1)
    await stage.say("sweep runs to its end, and then urgent-3 starts.")
    await stage.finish(third)
    await stage.until("urgent-3 completes", lambda: third.phase == "Completed")


async def _preempt(stage: Stage, sweep: Gang, name: str) -> None:
    before = {pod.uid for pod in sweep.pods}
    urgent = await stage.submit(name, pods=1, gpu=8, priorityClassName="urgent")
    await stage.until(f"{name} preempts sweep", lambda: urgent.running == 1 and not sweep.running)
    await stage.finish(urgent)
    await stage.until(
        "sweep runs anew", lambda: sweep.running == 4 and before.isdisjoint(pod.uid for pod in sweep.pods)
    )
    await stage.say(f"{name} preempts it, and runs. Then sweep starts over.")
