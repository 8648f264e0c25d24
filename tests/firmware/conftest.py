from contextlib import closing

import pytest

from tests.firmware.driver import Replayers
from tests.firmware.tools import HOST, REPLAYER


@pytest.fixture(scope="session")
def replayers(tmp_path_factory):
    with closing(Replayers(HOST.program(tmp_path_factory.mktemp("host") / "replay", REPLAYER))) as replayers:
        yield replayers
