"""The example sensor in QEMU, and real services, on a simulated radio channel in real time."""

import os
import re
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import pytest

from tests.board.test_fleet import PATIENCE, running
from tests.board.tools import FIRMWARE, HERE, ROOT, run
from tests.service.harness import Fleet, loopback_address, wait_for
from tines.sim.radio.channel import Channel
from tines.sim.radio.ptys import PtyChannel

pytestmark = pytest.mark.system

PAGE = (ROOT / "docs/board-radio.md").read_text()
RATE = 115_200
POWER_IS_CUT = "Error 77"  # as make reports what c/flash_fuse.c does
TOPIC = "north-valve"


class Sensor:
    """The board with its modem. Each `with sensor.powered()` is one wake, and ends in a power cut."""

    def __init__(self, fleet, air):
        self.air, self.folder = air, fleet.folder / "probe"
        self.log, self.port = fleet.root / "board.log", fleet.root / "probe.tty"
        self.make = ["make", "-sC", FIRMWARE / "example", f"IDENTITY={self.folder}", f"MODEM={self.port}"]
        self.make += [f"AIR_RATE={RATE}", f"MODEM_BAUD={RATE}"]
        run(*self.make, f"LDFLAGS=-Wl,--wrap=fwrite {HERE}/c/flash_fuse.c", "radio")

    @contextmanager
    def powered(self):
        self.air.plug("probe", self.port)
        try:
            with running(self.log, *self.make, "run-radio") as self.process:
                yield
        finally:
            self.air.unplug("probe")

    def sleeps(self):
        assert self.process.poll() is None or POWER_IS_CUT in self.log.read_text(), self.log.read_text()
        return "sleeps" in self.log.read_text()

    def packets_sent(self):
        with self.air.held() as channel:
            return channel.ether.counts["probe"].packets

    def wake(self):
        with self.powered():
            wait_for(self.sleeps, PATIENCE)

    def cut_at_packet(self, number):
        """While that packet of its own is on the air, or just after. Returns whether the wake had so many."""
        number, deadline = number + self.packets_sent(), time.monotonic() + PATIENCE
        with self.powered():
            while self.packets_sent() < number and not self.sleeps():
                assert time.monotonic() < deadline
                time.sleep(0.002)
        return self.packets_sent() >= number

    def cut_at_byte(self, number):
        """When it has written so much to its flash. Returns whether the wake had so many."""
        (self.folder / "fuse.txt").write_text(str(number))
        with self.powered():
            wait_for(lambda: self.process.poll() is not None or self.sleeps(), PATIENCE)
            return not self.sleeps()


def outcome(robot, id):
    return robot.client.outcome(id).outcome


def test_a_board_joins_publishes_and_obeys_through_power_cuts(tmp_path, capsys):
    """probe reaches base by radio, and base carries for rover, which it reaches over UDP."""

    def show(text):
        with capsys.disabled():
            print(f"\n    {text}", end="", flush=True)

    channel = Channel(rate=RATE, baud=RATE, record=True)
    with Fleet(tmp_path, "base", "rover") as fleet, PtyChannel(channel) as air:
        fleet["base"].cli("fleet", "add", fleet.folder, "probe", "--keyed-board")
        base, rover, sensor = fleet["base"], fleet["rover"], Sensor(fleet, air)
        base.start(args=["--radio", f"{air.plug('base', tmp_path / 'base.tty')}@{RATE}"])
        rover.start(base)

        sensor.wake()
        [reading] = wait_for(lambda: rover.client.get("probe/reading"), PATIENCE)
        assert (reading.observer, reading.vouched_by) == ("probe", "probe")
        show(f"A board in QEMU has joined base by sealed radio, and signed the reading {reading.text}.")

        commands = {}

        def command():
            text = f"open for {len(commands) + 1} minutes"
            commands[id := rover.client.send("probe", TOPIC, text, lifetime="1h")] = text
            wait_for(lambda: id in base.states(), PATIENCE)

        def finish():
            """Whole wakes, until rover has every receipt."""
            for _ in range(4):
                sensor.wake()
                time.sleep(0.2)
                if all(outcome(rover, id) == "done" for id in commands):
                    return
            wait_for(lambda: all(outcome(rover, id) == "done" for id in commands), 10)

        for packet in count(1):
            command()
            if not sensor.cut_at_packet(packet) or packet == 6:
                break
        finish()
        assert packet >= 5
        show(f"Its power was cut as it sent its packets 1 to {packet}, each time with a private command due.")

        cuts = []
        for byte in range(61, 6000, 283):
            command()
            if not sensor.cut_at_byte(byte):
                break
            cuts.append(byte)
            finish()
        finish()
        assert len(cuts) >= 3
        show(f"It was cut in mid-write, {', '.join(map(str, cuts))} bytes into a wake's writes to flash.")

        did = wait_for(
            lambda: (made := history(rover, "probe/did")) and len(set(made)) == len(commands) and made
        )
        assert list(dict.fromkeys(did)) == list(commands.values())
        status = rover.cli("status", [*commands][-1]).stdout
        assert re.search(r"\bdone\b", status)
        show(f"It carried out all {len(commands)} commands in order, and rover has each receipt:")
        show(f"$ tines status {[*commands][-1][:8]}\n    {status.splitlines()[0]}")

        with air.held():
            heard = b"".join(packet.data for packet in channel.ether.recording)
        said = [TOPIC, "open for", "probe", "reading", reading.text[:10], "$tines"]
        assert len(heard) > 10_000 and not [word for word in said if word.encode() in heard]
        stored = b"".join(path.read_bytes() for path in base.home.rglob("*") if path.is_file())
        assert b"probe/reading" in stored and TOPIC.encode() not in stored
        # The line has no checksum, so a packet that was cut short fails as a stranger's would.
        assert not re.search(
            r"Traceback| error | warning (?!dropped \d+ as (stranger|altered|noise))", base.log()
        )
        show(f"None of it can be read in the {len(heard):,} bytes on the air, nor the commands at base.\n")


def history(robot, topic):
    return [fact.text for fact in sorted(robot.client.history(topic), key=lambda fact: fact.seq)]


def test_the_walk_through(tmp_path):
    new, join, *in_background, send, status, get = re.findall(r"^\$ (.*)", PAGE, re.MULTILINE)
    (tmp_path / "firmware").symlink_to(FIRMWARE)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    there = {"cwd": tmp_path, "env": {"TINES_HOME": str(tmp_path / "home"), "PATH": path}}

    def shell(command):
        return run("bash", "-c", command, **there).stdout

    shell(f"{new} && {join}")
    with ExitStack() as stack:
        for number, command in enumerate(in_background):
            command = command.removesuffix(" &").replace(
                "tines run", f"tines run --listen {loopback_address()}"
            )
            stack.enter_context(running(tmp_path / f"{number}.log", "bash", "-c", command, **there))
            wait_for((tmp_path / "probe.tty").exists, PATIENCE)
        id = re.search(r"[0-9a-f]{8,}", shell(send))[0]
        wait_for(lambda: "done" in shell(status.replace("ID", id)), 2 * PATIENCE)
        wait_for(lambda: re.search(r"probe/did +open valve.*\nprobe/reading", shell(get)), PATIENCE)


def test_the_page_quotes_the_example():
    source = {text.strip() for text in (FIRMWARE / "example/link_radio.c").read_text().splitlines()}
    blocks = re.findall(r"```c\n(.*?)```", PAGE, re.DOTALL)
    assert blocks and {text.strip() for block in blocks for text in block.splitlines()} <= source
