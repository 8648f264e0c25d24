"""A service whose standard output and error are a pipe that nobody reads."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.service.harness import TINES, wait_for
from tines.client import Client


@pytest.fixture
def pipe():
    """The two ends of a pipe that is full of empty lines."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    with open(reader) as output, open(writer, "w") as sink:
        yield output, sink


def run(robot, sink, *args, command=TINES):
    robot.process = subprocess.Popen([*command, "run", "--home", robot.home, *args], stdout=sink, stderr=sink)
    return robot.process


@pytest.mark.parametrize("reader", ["stuck", "gone"])
def test_it_serves_and_stops(drone, pipe, reader):
    output, sink = pipe
    if reader == "gone":
        output.close()
    run(drone, sink, "--listen", drone.address)
    with Client(drone.home, offline=False) as client:
        client.put("door", "open")
    assert drone.stop() == 0


def test_it_exits_when_it_cannot_start(drone, pipe):
    drone.configure(max_facts="many")
    assert run(drone, pipe[1]).wait(30) == 78


def test_it_runs_with_both_closed(drone):
    run(drone, None, command=["sh", "-c", 'exec "$@" >&- 2>&-', "sh", *TINES])
    wait_for(drone.client.running)
    assert drone.stop() == 0


def test_a_reader_gets_the_last_words(drone):
    drone.configure(max_facts="many")
    assert "max_facts" in drone.cli("run", check=False).stderr


@pytest.mark.parametrize("write", ["logging.getLogger('tines').info('line %d', n)", "print('line', n)"])
@pytest.mark.parametrize("blocking", [True, False])
def test_every_line_is_either_written_or_counted_as_dropped(pipe, tmp_path, write, blocking):
    output, sink = pipe
    os.set_blocking(sink.fileno(), blocking)
    script = f"""
import logging, sys
from tines.service import systemd
systemd.never_wait_for_readers()
systemd.log_to_stderr("info")
for n in range(5000):
    {write}
open(sys.argv[1], "w").close()
input()
n = 5000
{write}
"""
    done = tmp_path / "done"
    command = [sys.executable, "-c", script, done]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=sink, stderr=sink) as process:
        sink.close()
        wait_for(done.exists)
        lines, numbers = filter(str.strip, output), []
        while not (note := re.search(r"warning dropped (\d+) lines", line := next(lines))):
            numbers.append(int(line.split()[-1]))
        process.communicate(b"\n")
        assert numbers == list(range(5000 - int(note[1])))
        assert 1000 <= len(numbers) <= 1001
        assert [line.split()[-1] for line in lines] == ["5000"]
