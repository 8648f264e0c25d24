"""The fuzzer's story under Hypothesis, and planted bugs that it must find."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.links.hostile import check
from tines.links.sealed import envelope, greetings, identity


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.binary(min_size=40, max_size=300))
@pytest.mark.slow
def test_no_story_breaks_a_promise(data):
    check(data)


def no_replay_window(monkeypatch):
    real = envelope.Cipher.open

    def forgetful(self, packet):
        self._seen = 0
        return real(self, packet)

    monkeypatch.setattr(envelope.Cipher, "open", forgetful)


def no_stamps(monkeypatch):
    monkeypatch.setattr(greetings, "insort", lambda stamps, stamp: None)


def no_greeting_tag(monkeypatch):
    monkeypatch.setattr(envelope, "compare_digest", lambda one, other: True)


def one_key_both_ways(monkeypatch):
    real = identity.Cipher

    def symmetric(keys, fleet):
        key = min(keys.send, keys.receive)
        return real(type(keys)(key, key, keys.handshake_hash), fleet)

    monkeypatch.setattr(identity, "Cipher", symmetric)


@pytest.mark.parametrize("plant", [no_replay_window, no_stamps, no_greeting_tag, one_key_both_ways])
def test_a_planted_bug_is_found(plant, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=r"hostile packet|twice"):
        for seed in range(100):
            check(random.Random(seed).randbytes(300))
