import os

import pytest

FIRST, LAST = map(int, os.environ.get("TINES_STACK_SEEDS", "0-5").split("-"))
SEEDS = range(FIRST, LAST + 1)


@pytest.fixture
def seeds():
    return SEEDS


@pytest.fixture(params=SEEDS if "TINES_STACK_SEEDS" in os.environ else SEEDS[:3])
def seed(request):
    return request.param
