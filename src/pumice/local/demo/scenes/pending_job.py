"""`pumice why` names a remedy, and the remedy works."""

from pumice.api.volcano.batch import Job
from pumice.diagnosis.changes import Scale
from pumice.diagnosis.why import why
from pumice.local.demo.stage import Stage

TITLE = "Why is my job pending?"


async def play(stage: Stage) -> None:
    falcon = await stage.submit("falcon", pods=6, gpu=8)
    await stage.until("falcon says why it waits", lambda: bool(falcon.why))
    await stage.say("falcon needs 6 pods of 8 GPUs, and waits. `pumice why falcon` says:")

    found = await why(stage.client, falcon.name, stage.namespace)
    await stage.say(f"  {found.message}")
    for remedy in found.remedies:
        await stage.say(f"  It {remedy.summary}.")
    smaller = [change for remedy in found.remedies for change in remedy.changes if isinstance(change, Scale)]
    await stage.expect("4 workers are offered", lambda: [change.count for change in smaller] == [4])

    await stage.client.patch(Job.api, falcon.name, smaller[0].patch, stage.namespace)
    falcon.size = smaller[0].count
    await stage.until("falcon runs with 4 workers", lambda: falcon.running == 4)
    await stage.say("Each remedy was tried on a copy of the cluster. With the first applied, falcon runs.")

    await stage.finish(falcon)
    await stage.until("falcon completes", lambda: falcon.phase == "Completed")
