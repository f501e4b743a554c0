"""The driver on a real API server, under a component that does as the test says."""

import asyncio
import logging
import queue
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from typing import ClassVar

import pytest
import uvloop

from pumice.api.effects import Bind, Chain, ConfirmGone, Create, Delete, Evict, Patch, Read, Record, Together
from pumice.api.inputs import Listed
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Api, Object, Struct
from pumice.kube.client import connect
from pumice.live.driver import Driver
from pumice.live.watching.inbox import Inbox
from pumice.live.watching.informers import follow
from pumice.runtime.core import Core
from pumice.runtime.store import Store
from tests.support.plane import eventually


class Size(Struct, frozen=True):
    size: int = 0


class Rock(Object, frozen=True):
    api: ClassVar[Api] = Api("example.com/v1", "Rock", "rocks", optional=True)
    spec: Size = Size()


class Puppet:
    name = "puppet/hand"

    def __init__(self, kinds):
        self.kinds, self.store = kinds, Store()
        self.chains, self.results = [], queue.Queue()
        self.steps, self.alarm = 0, None

    def observe(self, change, now):
        pass

    def settle(self, result, now):
        self.results.put(result)

    def step(self, now):
        self.steps += 1
        if self.alarm and now >= self.alarm:
            self.alarm = None
        chains, self.chains = self.chains, []
        return chains

    def due(self):
        return self.alarm

    def begin(self, *steps):
        self.driver.call(lambda: self.chains.append(Chain(self.name, None, steps)))

    def do(self, *steps):
        self.begin(*steps)
        return self.results.get(timeout=30)

    def cached(self, kind, made):
        def same():
            found = self.store[kind][f"{made['metadata']['namespace']}/{made['metadata']['name']}"]
            return found.uid == made["metadata"]["uid"] and found

        return eventually(same)


@contextmanager
def in_background(main):
    runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(main)
    thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])])
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()
        runner.close()
        with suppress(asyncio.CancelledError):
            task.result()


@contextmanager
def driven(kubeconfig, *kinds):
    puppet = Puppet(kinds)

    async def main():
        async with connect(kubeconfig) as client:
            puppet.driver = Driver(Core(puppet.store, [puppet]), client)
            await puppet.driver.run()

    with in_background(main()):
        eventually(lambda: puppet.steps)
        yield puppet


class Cable:
    """A TCP relay to the API server that can be unplugged."""

    def __init__(self, plane):
        self.plugged, self.port, self._plane, self._ends = True, None, plane, []

    async def run(self):
        self._loop = asyncio.get_running_loop()
        async with await asyncio.start_server(self._relay, "127.0.0.1", 0) as server:
            self.port = server.sockets[0].getsockname()[1]
            await asyncio.Event().wait()

    def unplug(self):
        self.plugged = False
        for end in self._ends:
            self._loop.call_soon_threadsafe(end.close)

    async def _relay(self, near_reader, near):
        async def copy(reader, writer):
            with suppress(OSError, RuntimeError):
                while self.plugged and (data := await reader.read(65536)):
                    writer.write(data)
            writer.close()

        far_reader, far = await asyncio.open_connection("127.0.0.1", self._plane.control.port)
        self._ends += [near, far]
        await asyncio.gather(copy(near_reader, far), copy(far_reader, near))


def pod(plane, name, **metadata):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": plane.namespace, **metadata},
        "spec": {"containers": [{"name": "main", "image": "trainer"}]},
    }


def rock(name, size):
    return {
        "apiVersion": "example.com/v1",
        "kind": "Rock",
        "metadata": {"name": name},
        "spec": {"size": size},
    }


@pytest.fixture
def rocks(plane):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": schema,
        "subresources": {"status": {}},
    }
    names = {"kind": "Rock", "plural": "rocks"}
    plane.create(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "rocks.example.com"},
            "spec": {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]},
        }
    )
    eventually(lambda: plane.list("rocks") == [])
    yield
    plane.delete("crd", "rocks.example.com")
    eventually(lambda: not plane.list("crd", fields="metadata.name=rocks.example.com"))


def test_a_chain_stops_at_its_first_failure_and_says_how_far_it_got(plane):
    with driven(plane.kubeconfig, Pod) as puppet:
        a, b = (puppet.cached(Pod, plane.create(pod(plane, name))) for name in "ab")
        stale = Patch(a, {"metadata": {"labels": {"late": "yes"}}}, guarded=True)
        result = puppet.do(
            Together([Bind(a, "gpu-0", {"device": "3"}), Bind(b, "gpu-1")]),
            Patch(
                b, {"status": {"conditions": [{"type": "Mine", "status": "True"}]}}, "status", strategic=True
            ),
            stale,
            Delete(b, grace_seconds=0),
        )
        assert (result.failure.request, result.failure.conflict, result.deleted) == (stale, True, [])
        first, second = plane.get("pod", "a"), plane.get("pod", "b")
        assert (first["spec"]["nodeName"], first["metadata"]["annotations"]) == ("gpu-0", {"device": "3"})
        assert {condition["type"] for condition in second["status"]["conditions"]} == {"PodScheduled", "Mine"}
        assert result.versions == {Pod: int(second["metadata"]["resourceVersion"])}

        assert puppet.do(Read(b)).found.spec.node_name == "gpu-1"
        assert puppet.do(ConfirmGone(b)).failure.conflict
        result = puppet.do(Delete(b, grace_seconds=0), Delete(b), ConfirmGone(b), Read(b))
        assert (result.failure, result.deleted, result.found) == (None, [b, b], None)


def test_an_eviction_obeys_a_budget_at_once_and_spares_a_namesake(plane):
    made = plane.create(pod(plane, "a"))
    metadata = {"name": "guard", "namespace": made["metadata"]["namespace"]}
    spec = {"selector": {}, "minAvailable": 1}
    plane.create(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}
    )

    def allow(count):
        status = {"observedGeneration": 1, "disruptionsAllowed": count}
        plane.patch("poddisruptionbudget", "guard", {"status": status}, subresource="status")

    with driven(plane.kubeconfig, Pod) as puppet:
        a = puppet.cached(Pod, made)
        assert not puppet.do(Bind(a, "gpu-0"), Patch(a, {"status": {"phase": "Running"}}, "status")).failure
        allow(0)
        refusal = puppet.do(Evict(a)).failure
        assert (refusal.status, puppet.driver.client.requests["POST", 429]) == (429, 1)
        assert "disruption budget" in refusal.message

        allow(2)
        assert not puppet.do(Evict(Pod.named(a.namespace, "a", "another-uid"))).failure
        assert "deletionTimestamp" not in plane.get("pod", "a")["metadata"]
        assert puppet.do(Evict(a, {"gracePeriodSeconds": 77}), Evict(a)).deleted == [a, a]
        assert plane.get("pod", "a")["metadata"]["deletionGracePeriodSeconds"] == 77
        assert plane.get("poddisruptionbudget", "guard")["status"]["disruptionsAllowed"] == 1


def test_no_write_hits_a_namesake(plane, rocks):
    with driven(plane.kubeconfig, Pod, Rock) as puppet:
        old_pod = puppet.cached(Pod, plane.create(pod(plane, "a")))
        old_rock = puppet.cached(Rock, plane.create(rock("a", 1)))
        plane.delete("pod", "a")
        plane.delete("rock", "a")
        namesakes = [plane.create(pod(plane, "a")), plane.create(rock("a", 1))]

        assert puppet.do(Bind(old_pod, "gpu-0")).failure.conflict
        for old in (old_pod, old_rock):
            assert puppet.do(Patch(old, {"metadata": {"labels": {"hit": "yes"}}})).failure.conflict
            assert puppet.do(Patch(old, {"status": {"reason": "Hit"}}, "status")).failure.conflict
            assert not puppet.do(Delete(old), ConfirmGone(old)).failure
        assert [plane.get("pod", "a"), plane.get("rock", "a")] == namesakes


def test_an_unguarded_status_is_written_although_the_object_has_moved_on(plane, rocks):
    with driven(plane.kubeconfig, Rock) as puppet:
        known = puppet.cached(Rock, plane.create(rock("a", 1)))
        plane.patch("rock", "a", {"spec": {"size": 2}})
        assert not puppet.do(Patch(known, {"status": {"reason": "Seen"}}, "status")).failure
        assert plane.get("rock", "a")["status"] == {"reason": "Seen"}


def test_creating_again_succeeds_only_for_the_same_controller(plane):
    def child(*owner_uids):
        owners = [Node.named("", "owner", uid).as_owner() for uid in owner_uids]
        return Create(Pod, pod(plane, "child", ownerReferences=owners))

    with driven(plane.kubeconfig, Pod) as puppet:
        first, again = puppet.do(child("ours")), puppet.do(child("ours"))
        assert (first.failure, again.failure, again.versions) == (None, None, first.versions)
        assert puppet.do(child("theirs")).failure.conflict
        assert puppet.do(child()).failure.conflict
        assert not puppet.do(Create(Pod, pod(plane, "orphan")), Create(Pod, pod(plane, "orphan"))).failure


def test_repeats_raise_an_events_count_even_after_it_expired(plane):
    made, node = plane.create(pod(plane, "a" * 253)), plane.get("node", plane.add_nodes(1)[0])
    with driven(plane.kubeconfig, Pod) as puppet:
        waiting = Record(puppet.cached(Pod, made), "FailedScheduling", "no room", warning=True)
        puppet.do(waiting, waiting, Record(Node.named("", "node-0", node["metadata"]["uid"]), "Full", "full"))
        [event] = eventually(lambda: plane.events(made))
        assert (event["count"], event["type"], event["source"]) == (2, "Warning", {"component": "puppet"})
        assert eventually(lambda: plane.events(node))[0]["involvedObject"]["kind"] == "Node"

        puppet.do(waiting)
        eventually(lambda: [event["count"] for event in plane.events(made)] == [3])
        plane.delete("event", event["metadata"]["name"])
        puppet.do(waiting)
        eventually(lambda: [event["count"] for event in plane.events(made)] == [4])


def test_stopping_finishes_the_gang_and_its_events(plane):
    made = [plane.create(pod(plane, f"worker-{number}")) for number in range(100)]
    with driven(plane.kubeconfig, Pod) as puppet:
        pods = [puppet.cached(Pod, each) for each in made]
        puppet.begin(
            Together([Bind(each, "gpu-0") for each in pods]),
            Together([Record(each, "Scheduled", "placed") for each in pods]),
        )
        taken = threading.Event()
        puppet.driver.call(taken.set)
        taken.wait(30)
    assert [each["spec"].get("nodeName") for each in plane.list("pods")] == ["gpu-0"] * 100
    assert len(plane.list("events")) == 100


def test_an_outage_fails_writes_in_doubt_and_loses_no_change_or_event(plane, tmp_path):
    cable = Cable(plane)
    with ExitStack() as stack:
        stack.enter_context(in_background(cable.run()))
        through = f"https://127.0.0.1:{eventually(lambda: cable.port)}"
        (tmp_path / "config").write_text(plane.kubeconfig.read_text().replace(plane.control.server, through))
        puppet = stack.enter_context(driven(tmp_path / "config", Pod))
        before = plane.create(pod(plane, "before"))
        known = puppet.cached(Pod, before)

        cable.unplug()
        assert puppet.do(Record(known, "Noted", "in the dark"), Bind(known, "gpu-0")).failure.in_doubt
        during = plane.create(pod(plane, "during"))
        eventually(lambda: puppet.driver.client.requests["POST", 0] >= 2)
        cable.plugged = True

        assert puppet.cached(Pod, during).name == "during"
        assert [event["count"] for event in eventually(lambda: plane.events(before))] == [1]


def test_a_watch_too_old_to_resume_is_listed_again(plane, rocks):
    plane.create(rock("a", 1))
    inbox = Inbox()

    async def main():
        async with connect(plane.kubeconfig) as client:
            await follow(client, Rock, 1, inbox.put)

    with in_background(main()):
        [listed] = inbox.take(30)
        assert isinstance(listed, Listed)
        assert [each.name for each in listed.objects] == ["a"]
        plane.create(rock("b", 1))
        assert [seen.object.name for seen in inbox.take(30)] == ["b"]


def test_an_unreadable_object_is_reported_on_itself_and_harms_no_other(plane, rocks):
    listed = plane.create(rock("listed", "big"))
    with driven(plane.kubeconfig, Rock) as puppet:
        watched = plane.create(rock("watched", "huge"))
        assert puppet.cached(Rock, plane.create(rock("fine", 3))).spec.size == 3
        for bad in (listed, watched):
            assert "spec.size" in eventually(lambda bad=bad: plane.events(bad, "Invalid"))[0]["message"]


def test_a_missing_optional_kind_takes_one_line_and_an_idle_core_sleeps_until_it_is_due(plane, caplog):
    with caplog.at_level(logging.INFO), driven(plane.kubeconfig, Node, Rock) as puppet:
        assert list(puppet.store.versions) == [Node]
        puppet.driver.call(lambda: setattr(puppet, "alarm", time.time() + 0.5))
        eventually(lambda: puppet.steps > 1 and puppet.alarm is None)
        assert puppet.steps <= 4
    assert caplog.text.count("does not serve rocks.example.com") == 1
