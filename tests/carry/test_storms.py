"""`make carry-storms` runs these."""

import pytest

from tests.carry.storm import blow
from tines.robot.carry.taking import Taking


@pytest.mark.system
@pytest.mark.parametrize("seed", range(40))
def test_whatever_befalls_the_sticks_everything_arrives(seed):
    blow(seed)


@pytest.mark.system
def test_the_stories_find_a_third_site_that_clears_others_mail(monkeypatch):
    monkeypatch.setattr(Taking, "_has_ended_here", lambda *_: True)
    with pytest.raises(AssertionError):
        for seed in range(5):
            blow(seed)
