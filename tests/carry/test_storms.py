"""`make carry-storms` runs these."""

import pytest

from tests.carry.storm import blow
from tines.carry.files import Files


@pytest.mark.system
@pytest.mark.parametrize("seed", range(40))
def test_whatever_befalls_the_sticks_everything_arrives(seed):
    blow(seed)


@pytest.mark.system
def test_the_stories_find_blocks_that_never_leave_the_stick(monkeypatch):
    monkeypatch.setattr(Files, "clear_out", lambda _: None)
    with pytest.raises(AssertionError):
        for seed in range(5):
            blow(seed)
