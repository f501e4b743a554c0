import pytest

from tests.support.evictions import ACTIONS, Scene


@pytest.fixture(params=ACTIONS)
def scene(request):
    """A story that takes it is told with each of the four actions."""
    return Scene(request.param)
