import pytest

from tests.keyed_mail import builds
from tests.keyed_mail.board import Chip


@pytest.fixture(scope="session")
def program():
    return builds.program(builds.HOST)


@pytest.fixture
def chip(program):
    with Chip(program) as running:
        yield running
