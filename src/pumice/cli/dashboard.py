"""`pumice dashboard`."""

from contextlib import suppress
from typing import Annotated

import typer

from pumice.cli.options import Kubeconfig, Master
from pumice.cli.up import interrupt_on_signals


def dashboard(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="On 127.0.0.1. 0 takes any that is free.")
    ] = 8765,
    shadow: Annotated[
        str, typer.Option(metavar="URL", help="The listen address of a `pumice run --shadow`.")
    ] = "",
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """Serve a read-only live page of GPUs, queues and jobs on loopback, until Ctrl-C."""
    import asyncio

    from pumice.api.kubernetes.node import Node
    from pumice.cli.connection import context_of
    from pumice.kube.client import connect
    from pumice.live.endpoints import listen
    from pumice.web.mirror import Mirror
    from pumice.web.server import Routes, serving
    from pumice.web.shadow import shadow_url

    url = shadow_url(shadow) if shadow else None
    context = context_of(kubeconfig, master)

    async def serve() -> None:
        with listen(f"127.0.0.1:{port}", "--port") as listener:
            async with connect(context) as client:
                await client.serves(Node.api)  # A wrong kubeconfig is better told here than on the page.
                mirror = Mirror(client)
                async with serving(listener, Routes(mirror, context, url)):
                    print(f"The dashboard is at http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
                    await mirror.run()

    interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        asyncio.run(serve())
