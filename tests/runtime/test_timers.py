from hypothesis import given
from hypothesis import strategies as st

from pumice.runtime.timers import Timers, earliest

_OPERATION = st.tuples(
    st.sampled_from(["set", "no_later", "cancel", "pop_due"]), st.integers(0, 3), st.integers(0, 9)
)


@given(st.lists(_OPERATION, max_size=60))
def test_timers_behave_like_a_table_of_deadlines(operations):
    timers, table = Timers(), {}
    for operation, key, time in operations:
        if operation == "cancel":
            timers.cancel(key)
            table.pop(key, None)
        elif operation == "pop_due":
            fired = [table.pop(due) for due in timers.pop_due(time)]
            assert fired == sorted(fired)
            assert all(at <= time for at in fired)
            assert all(at > time for at in table.values())
        else:
            getattr(timers, operation)(key, time)
            table[key] = time if operation == "set" else min(time, table.get(key, time))
        assert timers.next() == earliest(*table.values())


def test_a_deadline_that_each_reconcile_sets_again_does_not_pile_up():
    timers = Timers()
    for _ in range(1000):
        timers.cancel("job")
        timers.set("job", 600)
    assert len(timers._heap) < 100
    assert list(timers.pop_due(600)) == ["job"]
