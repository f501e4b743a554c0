"""An extender that writes each pod's chosen node on it, before any pod of its gang is bound.

python examples/extender/extender.py --port 8713
pumice run --scheduler-conf examples/extender/scheduler.conf
"""

import argparse
import asyncio

from aiohttp import web

from pumice.api.kubernetes.pod import Pod
from pumice.kube.client import Client, connect
from pumice.kube.errors import ApiError

ANNOTATION = "example.com/chosen-node"
ALLOCATED = "2"
CLIENT = web.AppKey("client", Client)


async def annotate(client, task):
    if task["Pod"]["metadata"].get("annotations", {}).get(ANNOTATION) != task["NodeName"]:
        metadata = {"uid": task["UID"], "annotations": {ANNOTATION: task["NodeName"]}}
        await client.patch(Pod.api, task["Name"], {"metadata": metadata}, task["Namespace"])


async def job_ready(request):
    chosen = (await request.json())["job"]["TaskStatusIndex"].get(ALLOCATED, {})
    try:
        await asyncio.gather(*(annotate(request.app[CLIENT], task) for task in chosen.values()))
    except ApiError as error:
        print(f"Not ready: {error}", flush=True)
        return web.json_response({"status": False})
    return web.json_response({"status": True})


async def connection(app):
    async with connect() as app[CLIENT]:
        yield


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8713)
    options = parser.parse_args()
    app = web.Application(client_max_size=2**30)  # A job comes with all of its pods.
    app.cleanup_ctx.append(connection)
    app.router.add_post("/jobReady", job_ready)
    web.run_app(app, host=options.host, port=options.port)
