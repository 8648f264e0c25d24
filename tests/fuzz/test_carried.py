import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz import corpus
from tests.fuzz.carried import check
from tines.core.codec import Reader


@pytest.mark.slow
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(corpus.load("carried")), st.integers(1, 99), st.integers(0, 3), st.binary(max_size=3))
def test_a_part_of_a_folder_with_a_few_bytes_changed(part, place, cut, patch):
    check(part[:place] + patch + part[place + cut :])


def test_the_corpus_finds_a_reader_that_takes_trailing_bytes(monkeypatch):
    monkeypatch.setattr(Reader, "finish", lambda _: None)
    with pytest.raises(AssertionError):
        for data in (data for data in corpus.load("carried") if data[:1] == b"\1"):
            check(data + b"\0")
