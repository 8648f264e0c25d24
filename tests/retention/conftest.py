from itertools import count

import pytest

from tests.retention.keeping import Holder


@pytest.fixture
def make(tmp_path):
    holders, numbers = [], count()

    def make(**settings):
        (folder := tmp_path / str(next(numbers))).mkdir()
        holders.append(Holder(folder, **settings).start())
        return holders[-1]

    yield make
    for holder in holders:
        holder.kill()
