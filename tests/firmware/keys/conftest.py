from contextlib import closing

import pytest

from tests.firmware.driver import Replayers
from tests.firmware.keys.board import SOURCES, Board
from tests.firmware.tools import HOST_KEYED


@pytest.fixture(scope="session")
def keyed_replayers(tmp_path_factory):
    with closing(
        Replayers(HOST_KEYED.program(tmp_path_factory.mktemp("keyed") / "replay", SOURCES))
    ) as replayers:
        yield replayers


@pytest.fixture
def board(keyed_replayers):
    """Erased, and not yet flashed."""
    with closing(keyed_replayers.driver()) as driver:
        yield Board(driver)
