import shutil

import tines
from tests.api.listing import PINNED, SOURCE, listing, public, undocumented


def test_the_public_api_is_the_pinned_one():
    assert listing() == PINNED.read_text(), "if this is meant, run `python -m tests.api.listing`"


def test_every_public_name_has_a_docstring():
    assert undocumented() == []


def test_a_changed_signature_and_a_lost_docstring_are_caught(tmp_path):
    shutil.copytree(SOURCE, tmp_path, dirs_exist_ok=True)
    node = tmp_path / "tines/core/node.py"
    text = node.read_text().replace("def inbox(self, now", "def inbox(self, at")
    node.write_text(text.replace('"""The transport."""', ""))
    assert listing(tmp_path) != listing()
    assert undocumented(tmp_path) == ["tines.Node.transport"]


def test_the_signature_slot_says_that_it_is_only_reserved():
    for path in ("tines.Signature", "tines.SigAlgo", "tines.Observation.sig"):
        words = " ".join(public()[path].docstring.value.split())
        assert "1.0 reserves the slot and fixes the type; 1.1 adds signing and verification." in words
        assert "non-breaking minor release with significant new features" in words


def test_every_exported_name_exists():
    assert all(hasattr(tines, name) for name in tines.__all__)
