import re

import pytest

from tests.traces import reference_driver
from tests.traces.driver import line, read, replay
from tests.traces.files import impl_vectors
from tests.traces.files.driver import FOLDER, run_vector
from tests.traces.files.vectors import KEY
from tines_reference import blocks, file_wire, manifest, spread_wire

VECTORS = sorted(FOLDER.glob("*.vectors"))


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.name)
def test_reference_replays_vectors(path):
    replay(path, run_vector)


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.name)
@pytest.mark.oracle("reference")
def test_impl_replays_vectors(path):
    replay(path, impl_vectors.run_vector)


def test_the_frames_are_malformed_to_a_node_without_the_feature():
    commands = [command for _, command, _ in read(FOLDER / "frames.vectors") if command.startswith("decode")]
    assert {reference_driver.run_vector(it, spread_wire.fields)[0] for it in commands} == {"malformed"}


PLANTED = {
    "a run may end anywhere": ("frames", file_wire, "MAX_BLOCKS", 2**64),
    "a letter is bound to nothing": ("manifests", manifest, "info", lambda *_: b""),
    "files are not encrypted": ("trees", blocks, "crypt", lambda _, data: data),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_the_vectors_catch(bug, monkeypatch):
    name, *patch = PLANTED[bug]
    monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError, match=f"{name}.vectors"):
        replay(FOLDER / f"{name}.vectors", run_vector)


def test_the_cipher_gives_the_first_key_stream_of_rfc_8439():
    assert blocks.crypt(bytes(32), bytes(16)).hex() == "76b8e0ada0f13d90405d6ae55386bd28"


def test_the_page_pins_the_same_bytes():
    page = (FOLDER.parents[2] / "docs/blocks.md").read_text()
    root, file = (re.search(rf"\n    {name} = ([0-9a-f]+)\n", page)[1] for name in ("root", "file"))
    assert run_vector(line("tree", KEY, 40_000)) == [line("tree", 5, root, file)]
