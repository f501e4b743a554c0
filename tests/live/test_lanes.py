import asyncio
from functools import partial

from pumice.api.effects import Lane
from pumice.kube.errors import ApiError
from pumice.live.writing.lanes import Lanes, Pace


def order_of(*batches, **pace):
    """Submit each batch once the binds of the one before are done. Returns the lanes' initials as sent."""
    sent = []

    async def send(lane):
        sent.append(lane.name[0])

    async def story():
        lanes, everything = Lanes(Pace(in_flight=1, lower_in_flight=1, **pace)), []
        for batch in batches:
            submitted = [(lane, lanes.submit(lane, partial(send, lane))) for lane in batch]
            everything += [done for _, done in submitted]
            await asyncio.gather(*(done for lane, done in submitted if lane is Lane.BIND))
        await asyncio.gather(*everything)

    asyncio.run(story())
    return "".join(sent)


def test_higher_lanes_go_first():
    assert order_of([Lane.EVENT, Lane.REPORT, Lane.CONTROL, Lane.BIND]) == "BCRE"


def test_reports_do_not_slip_in_between_two_batches_of_binds():
    batches = [Lane.BIND] * 3 + [Lane.REPORT], [Lane.BIND] * 3
    assert order_of(*batches, bind_gap=0.5) == "BBBBBBR"
    assert order_of(*batches, bind_gap=0) == "BBBRBBB"


def test_pods_are_created_between_two_batches_of_binds():
    assert order_of([Lane.BIND] * 3 + [Lane.CONTROL], [Lane.BIND] * 3, bind_gap=5) == "BBBCBBB"


def test_a_lone_bind_holds_nothing_back():
    assert order_of([Lane.BIND, Lane.REPORT], [Lane.BIND], bind_gap=5) == "BRB"


def test_lanes_that_waited_too_long_take_turns_at_a_share():
    batch = [Lane.EVENT] * 2 + [Lane.CONTROL] * 2 + [Lane.BIND] * 10
    assert order_of(batch, patience=0, share=3) == "BBCBBEBBCBBEBB"


def test_a_throttled_request_pauses_every_lane_and_goes_first_afterwards():
    sent = []

    async def send(name):
        sent.append((name, asyncio.get_running_loop().time()))
        if len(sent) == 1:
            raise ApiError(429, "TooManyRequests", "slow down", retry_after=0.1)

    async def story():
        lanes = Lanes(Pace(in_flight=1))
        return await asyncio.gather(*(lanes.submit(Lane.CONTROL, partial(send, name)) for name in "ab"))

    assert asyncio.run(story()) == [None, None]
    assert [name for name, _ in sent] == ["a", "a", "b"]
    assert sent[1][1] - sent[0][1] >= 0.1
