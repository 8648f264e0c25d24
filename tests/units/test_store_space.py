"""When a store's file is shrunk or rewritten."""

from unittest.mock import Mock

import pytest

from tines.stores import space


def file_of(pages, free, auto_vacuum):
    figures = {"page_count": pages, "freelist_count": free, "auto_vacuum": auto_vacuum, "page_size": 1000}
    return Mock(pragma=figures.__getitem__, figures=figures)


@pytest.mark.parametrize(
    ("pages", "free", "auto_vacuum"), [(1001, 1000, 2), (4004, 1001, 2), (1001, 1001, 0)]
)
def test_a_file_shrinks_only_with_over_a_megabyte_and_a_quarter_free(pages, free, auto_vacuum):
    assert not space.Space(db := file_of(pages, free, auto_vacuum)).shrink(None) and not db.method_calls


def test_it_then_shrinks_128_pages_at_a_time_to_the_end():
    room, steps = space.Space(db := file_of(4003, 1001, 2)), []
    for db.figures["freelist_count"] in 1001, 129, 128, 5:
        db.reset_mock()
        steps.append((room.shrink(db.flush), db.write_all.call_count, db.flush.call_count, db.one.call_count))
    assert steps == [(True, 128, 1, 0), (True, 128, 1, 0), (False, 128, 1, 1), (False, 0, 0, 0)]


@pytest.mark.parametrize(
    ("pages", "auto_vacuum", "most_bytes", "is_rewritten"),
    [
        (3999, 0, 1_999_000, True),
        (3999, 0, 1_998_999, False),
        (4000, 0, 10**9, False),
        (3999, 2, 10**9, False),
    ],
)
def test_a_store_of_1_0_is_rewritten_once_if_it_is_mostly_free_and_small_enough(
    pages, auto_vacuum, most_bytes, is_rewritten
):
    room = space.Space(db := file_of(pages, 2000, auto_vacuum))
    for _ in range(2):
        room.rewrite(most_bytes, db.flush)
    assert (db.flush.call_count, db.one.call_count) == (is_rewritten, 3 * is_rewritten)
