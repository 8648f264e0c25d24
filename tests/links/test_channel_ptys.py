"""The simulated radio channel in real time, and `tines channel`."""

import os
import select
import subprocess
import time

import pytest

from tests.service.harness import TINES
from tines.sim.radio.channel import Channel
from tines.sim.radio.ptys import PtyChannel


def opened(path):
    return open(os.open(path, os.O_RDWR | os.O_NOCTTY), "r+b", buffering=0)


def read(port, count):
    data = b""
    while len(data) < count:
        assert select.select([port], [], [], 30)[0]
        data += port.read(count - len(data))
    return data


def test_bytes_take_their_time_and_reach_every_other_modem(tmp_path):
    with PtyChannel(Channel(rate=80_000, baud=100_000)) as ptys:
        paths = [ptys.plug(name, tmp_path / name) for name in "abc"]
        ptys.unplug("c")
        assert not paths[2].is_symlink()
        ptys.plug("c", paths[2])
        with opened(paths[0]) as a, opened(paths[1]) as b, opened(paths[2]) as c:
            began, data = time.monotonic(), bytes(range(256))
            a.write(data)
            assert read(b, 256) == read(c, 256) == data
            assert time.monotonic() - began > 0.06
            assert not select.select([a], [], [], 0)[0]
        with ptys.held() as channel:
            assert channel.ether.counts["a"].packets == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_command_runs_until_it_is_stopped_and_then_reports(tmp_path):
    command = [*TINES, "channel", "a", "b", "--air", "64k"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "2 e220 modems" in process.stdout.readline()
            with opened(tmp_path / "a") as a, opened(tmp_path / "b") as b:
                a.write(b"hello")
                assert read(b, 5) == b"hello"
        finally:
            process.terminate()
        assert "1 packets, 0 collided" in process.stdout.read()
    assert process.returncode == 0 and not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a kept", "kept exists"),
        ("a no/b", "cannot make no/b"),
        ("a b c --modem sik", "pairs"),
        ("a --loss 0.1", "0.1%, or 10%"),
    ],
)
def test_the_command_names_what_is_wrong_and_leaves_nothing(tmp_path, words, cause):
    (tmp_path / "kept").write_text("mine")
    result = subprocess.run(
        [*TINES, "channel", *words.split()], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert result.returncode and cause in result.stderr and "Traceback" not in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
