import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz import corpus
from tests.fuzz.words import check
from tines.robot import metrics


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(corpus.load("words")), st.integers(0, 60), st.integers(0, 3), st.binary(max_size=3))
def test_a_word_with_a_few_bytes_changed(word, place, cut, patch):
    check(word[:place] + patch + word[place + cut :])


def test_the_corpus_finds_a_version_that_is_not_escaped(monkeypatch):
    monkeypatch.setattr(metrics, "printable", str)
    with pytest.raises(AssertionError):
        for data in corpus.load("words"):
            check(data)
