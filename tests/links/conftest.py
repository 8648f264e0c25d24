import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.links.namespaces import Machines
from tests.links.rigs import Bench, Cable


@pytest.fixture
def bench():
    with closing(Bench()) as bench:
        yield bench


@pytest.fixture
def cable(tmp_path):
    cable = Cable(tmp_path)
    yield cable
    cable.unplug()


@pytest.fixture
def machines():
    with Machines() as machines:
        yield machines


@pytest.fixture
def short_path():
    """A folder with room in its name for a Unix socket's."""
    with tempfile.TemporaryDirectory(prefix="tines-") as folder:
        yield Path(folder)


@pytest.fixture
def air(short_path):
    from tests.links.air import Air

    with closing(Air(short_path)) as air:
        yield air


@pytest.fixture(params=["measured", "plain"])
def each_session(request):
    if request.param == "plain":
        request.getfixturevalue("plain")
    return request.param
