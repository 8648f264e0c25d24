from contextlib import closing

import pytest

from tests.traces import generate, impl_driver
from tests.traces.driver import FOLDER, read, replay
from tests.traces.reference_driver import ReferenceDriver, run_vector
from tines_reference import wire

TRACES = sorted(FOLDER.rglob("*.trace"))
VECTORS = sorted(FOLDER.glob("*.vectors"))


def name(path):
    return path.relative_to(FOLDER).as_posix()


def test_files_are_up_to_date():
    fresh, stored = generate.files(), {name(path): path.read_text() for path in generate.on_disk()}
    stale = [name for name in fresh | stored if fresh.get(name) != stored.get(name)]
    assert not stale, "run `make traces`"


def test_files_keep_the_promises_of_the_format():
    for path in TRACES + VECTORS:
        assert path.read_bytes().isascii()
        assert max(map(len, path.read_text().splitlines())) < 4096
    assert sum(path.stat().st_size for path in TRACES + VECTORS) < 1_500_000


@pytest.mark.parametrize("path", TRACES, ids=name)
def test_reference_replays_trace(path):
    driver = ReferenceDriver()

    def run(command):
        assert len(driver.queue) <= 128
        return driver.run(command)

    replay(path, run)


@pytest.mark.parametrize("path", VECTORS, ids=name)
def test_reference_replays_vectors(path):
    replay(path, run_vector)


@pytest.mark.parametrize("store", impl_driver.STORES)
@pytest.mark.parametrize("path", TRACES, ids=name)
@pytest.mark.oracle("reference")
def test_impl_replays_trace(path, store):
    with closing(impl_driver.ImplDriver(store)) as driver:
        replay(path, driver.run)


@pytest.mark.parametrize("path", VECTORS, ids=name)
@pytest.mark.oracle("reference")
def test_impl_replays_vectors(path):
    for count, command, expected in read(path):
        assert impl_driver.run_vector(command) == impl_driver.without_indexes(expected), f"line {count}"


def test_optional_frames_are_malformed_to_a_node_without_them():
    commands = [command for _, command, _ in read(FOLDER / "sync.vectors") if command.startswith("decode")]
    assert {run_vector(command, wire.Reader.frame)[0] for command in commands} == {"malformed"}


def test_vectors_hold_the_id_that_the_protocol_page_pins():
    assert read(FOLDER / "frames.vectors")[1][2] == ["id 4a330992f161bec9197b6e96116fa4a2"]


def test_replay_names_the_line_that_differs(tmp_path):
    lines = (FOLDER / "tiny-custody.trace").read_text().splitlines()
    doctored = tmp_path / "doctored.trace"
    doctored.write_text("\n".join(text.replace(" released ", " carried ") for text in lines))
    with pytest.raises(AssertionError, match=r"doctored.trace:\d+: store"):
        replay(doctored, ReferenceDriver().run)
