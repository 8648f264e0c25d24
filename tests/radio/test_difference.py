"""A Digest's XOR shows which of a few ids a peer lacks."""

from functools import reduce
from operator import xor
from random import Random

import pytest

from tines.core.channel.difference import MOST_IDS, ids_that_give


def xor_of(ids):
    return reduce(xor, (int.from_bytes(id, "big") for id in ids), 0)


@pytest.mark.parametrize("count", [0, 1, 2, 31, MOST_IDS])
def test_any_subset_is_found_and_one_id_more_is_not(count):
    random = Random(count)
    ids = [random.randbytes(16) for _ in range(MOST_IDS)]
    lacked = sorted(random.sample(ids, count), key=ids.index)
    assert ids_that_give(xor_of(lacked), ids) == lacked
    assert ids_that_give(xor_of([*lacked, random.randbytes(16)]), ids) is None
