"""What a standby hands to the core when it takes over."""

import asyncio

import pytest

from pumice.api.kubernetes.node import Node
from pumice.kube.client import connect
from pumice.live.watching import standby


@pytest.mark.parametrize("watch_kept_up", [False, True])
def test_the_cache_is_used_only_if_its_watch_has_passed_the_takeover(plane, monkeypatch, watch_kept_up):
    monkeypatch.setattr(standby, "_ONE_PAGE", 0)
    plane.add_nodes(2)

    async def take_over():
        async with connect(plane.kubeconfig) as client:
            cache, listed = standby.Standby(), await client.list(Node)
            cache.put([listed])
            plane.delete("node", "node-0")
            if watch_kept_up:
                ask = client.latest_version

                async def ask_then_hear_of_a_later_write(kind):
                    latest = await ask(kind)
                    plane.add_nodes(1, prefix="late")
                    async for events, version in client.watch(Node, listed.version):
                        cache.put(events)
                        if version > latest:
                            return latest
                    raise AssertionError("the watch ended")

                client.latest_version, client.list = ask_then_hear_of_a_later_write, None
            [nodes] = await cache.hand_over(client)
            return {node.name for node in nodes.objects}

    assert asyncio.run(take_over()) == ({"node-1", "late-0"} if watch_kept_up else {"node-1"})
