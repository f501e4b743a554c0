"""A gang starts whole or not at all."""

from pumice.api.keys import GPU
from pumice.local.demo.stage import Stage

TITLE = "Two training jobs compete for too few GPUs"


async def play(stage: Stage) -> None:
    await stage.say("llama and mistral each need 3 pods of 8 GPUs, all at once. The cluster has 32 GPUs.")
    llama = await stage.submit("llama", pods=3, gpu=8)
    mistral = await stage.submit("mistral", pods=3, gpu=8)

    await stage.until("one job runs whole", lambda: 3 in (llama.running, mistral.running))
    first, second = (llama, mistral) if llama.running == 3 else (mistral, llama)
    await stage.say(f"{first.name} runs whole, on {', '.join(first.nodes)}.")

    await stage.until(f"{second.name} says that it lacks GPUs", lambda: GPU in second.why)
    await stage.say(f"{second.name} waits, and says why: {second.why}")
    await stage.expect(f"{second.name} holds no GPU", lambda: not second.nodes)
    await stage.say("It takes none of the 8 free GPUs: a part of a gang would hold them and do nothing.")

    await stage.finish(first)
    await stage.until(f"{second.name} runs whole", lambda: second.running == 3)
    await stage.say(f"{first.name} is done. {second.name} runs whole, on {', '.join(second.nodes)}.")

    await stage.finish(second)
    await stage.until("both jobs complete", lambda: first.phase == second.phase == "Completed")
    await stage.say("Both jobs are Completed.")
