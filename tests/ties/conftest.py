import os

import pytest


@pytest.fixture
def tie_seeds():
    first, last = map(int, os.environ.get("TINES_TIE_SEEDS", "0-1").split("-"))
    return range(first, last + 1)
