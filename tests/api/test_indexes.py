import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.indexes import Indexes

SETS = st.sets(st.integers(0, 70))


def spelt(numbers):
    return Indexes.parse(",".join(map(str, numbers)))


@given(SETS, SETS)
def test_indexes_behave_as_sets_and_survive_being_spelt(a, b):
    x, y = spelt(a), spelt(b)
    assert [list(x | y), list(x & y), list(x - y)] == [sorted(a | b), sorted(a & b), sorted(a - b)]
    assert (len(x), 3 in x, Indexes.parse(repr(x))) == (len(a), 3 in a, x)


def test_neighbours_are_spelt_as_a_range():
    assert repr(spelt([7, 0, 1, 2, 3])) == "0-3,7"


@pytest.mark.parametrize("text", ["3-1", "-1", "x", "0-100000"])
def test_what_is_no_range_of_indexes_is_refused(text):
    with pytest.raises(ValueError):
        Indexes.parse(text)
