"""The radio's target, on its corpus and under Hypothesis."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz import corpus
from tests.fuzz.targets import TARGETS
from tests.fuzz.test_fuzz import QUICK
from tines.links.radio.sessions import Sessions


def replay():
    for data in corpus.load("radio"):
        TARGETS["radio"](data)


@settings(QUICK, max_examples=2)
@given(st.binary(min_size=60, max_size=200))
def test_no_story_breaks_a_link(data):
    TARGETS["radio"](data)


@pytest.mark.slow
def test_corpus_breaks_no_promise():
    replay()


@pytest.mark.slow
def test_the_corpus_finds_a_peer_that_may_name_itself_again(monkeypatch):
    deliver = Sessions.deliver

    def credulous(self, session, items, *, overheard):
        for body, _ in items:
            session.node = body[1:] if body[0] == 0x81 else session.node
        deliver(self, session, items, overheard=overheard)

    monkeypatch.setattr(Sessions, "deliver", credulous)
    with pytest.raises(AssertionError):
        replay()
