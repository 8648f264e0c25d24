import pytest

from tests.keyed_mail.stories import STORIES

pytestmark = pytest.mark.system


@pytest.mark.parametrize("story", STORIES)
def test_story(chip, story):
    story(chip)
