"""The board is held to the vectors and scenarios that the robot is."""

import pytest

from tests.keyed_mail.vectors import CHECKS

pytestmark = pytest.mark.system


@pytest.mark.parametrize("check", CHECKS)
def test_it_agrees_with_the_reference(chip, check):
    check(chip)
