"""The `files` target on its corpus, with a few bytes changed."""

import os
from random import Random

import pytest

from tests.differential.test_spread_codecs import changed
from tests.fuzz import corpus, files
from tines.core.files import manifest, wire

KINDS = "waybill progress manifest holds want lacks piece letter malformed unreadable"


@pytest.mark.oracle("reference")
def test_both_read_a_frame_a_manifest_or_a_letter_alike():
    random, inputs = Random(0), corpus.load("files")
    others = [
        changed(random, random.choice(inputs)) for _ in range(1000 * int(os.environ.get("EFFORT", "1")))
    ]
    assert set(map(files.check, inputs + others)) == set(KINDS.split())


@pytest.mark.parametrize("limit", [(manifest, "MAX_FILE"), (wire, "MAX_BLOCKS"), (wire, "BLOCK")])
def test_the_corpus_finds_a_missing_limit(limit, monkeypatch):
    monkeypatch.setattr(*limit, 2**64 - 1)
    with pytest.raises(AssertionError):
        for data in corpus.load("files"):
            files.check(data)
