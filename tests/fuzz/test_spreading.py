"""The target for feature 4, on inputs from a fixed seed."""

from collections import Counter
from random import Random

from tests.fuzz.targets import spread


def test_no_lie_makes_a_node_that_spreads_unsound():
    random = Random(0)
    census = sum((spread(random.randbytes(300)).census for _ in range(20)), Counter())
    assert [kind for kind in ("Tender", "Choice", "Lots", "spare") if not census[kind]] == []
