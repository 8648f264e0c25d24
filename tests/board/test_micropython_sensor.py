"""The sleeping sensor of docs/micropython.md, in the Unix port, with a real `tines run --radio`."""

import os
import re
import subprocess
import termios

import pytest

from tests.board.tools import HERE, ROOT, UNIX_MICROPYTHON, run
from tests.service.harness import Fleet, wait_for
from tines.sim.radio.channel import Channel
from tines.sim.radio.ptys import PtyChannel

pytestmark = pytest.mark.system

BAUD = 115_200
# The same program on a faster channel, so that the test is short.
HASTE = {"PERIOD_MS = 60_000": "PERIOD_MS = 200", "rate=2400": f"rate={BAUD}, baud={BAUD}"}
REPORT = "print(node.fleet_time(now_ms()))\nmachine.deepsleep"


def example():
    page = (ROOT / "docs/micropython.md").read_text()
    [code] = [code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "deepsleep" in code]
    for old, new in (HASTE | {"machine.deepsleep": REPORT}).items():
        assert code.count(old) == 1
        code = code.replace(old, new)
    return code


class Sensor:
    def __init__(self, folder, modem):
        self.folder, self.modem, self.slept = folder, modem, ""
        (folder / "main.py").write_text(example())

    def wake(self, cut_after_s=None):
        """Returns what it printed, if it got as far as sleeping."""
        uart = os.open(self.modem, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        termios.tcflush(uart, termios.TCIFLUSH)
        env = {"UART_FD": str(uart), "SLEPT": self.slept, "MICROPYPATH": f".frozen:{HERE}/on_board/unix"}
        command = UNIX_MICROPYTHON, "-X", "heapsize=6M", "main.py"
        self.slept = ""
        try:
            said = run(*command, cwd=self.folder, env=env, pass_fds=[uart], timeout=cut_after_s or 60).stdout
        except subprocess.TimeoutExpired:
            assert cut_after_s, "it never went to sleep"
            return None
        finally:
            os.close(uart)
        self.slept = "yes"
        return said

    def wake_until(self, condition):
        for _ in range(8):
            said = self.wake()
            if condition():
                return said
        raise AssertionError("not within eight wakes")


def test_a_reading_a_command_and_a_receipt(tmp_path):
    with (
        Fleet(tmp_path, "base") as fleet,
        PtyChannel(Channel(rate=BAUD, baud=BAUD, record=True)) as air,
    ):
        run(*fleet.command, "fleet", "add", fleet.folder, "probe", "--keyed-board")
        sensor = Sensor(fleet.folder / "probe", air.plug("probe", tmp_path / "probe.tty"))
        sensor.wake()  # No robot is there yet, so this reading waits.

        base = fleet["base"].start(args=["--radio", f"{air.plug('base', tmp_path / 'base.tty')}@{BAUD}"])
        said = sensor.wake_until(lambda: len(list(base.client.history("probe/reading"))) >= 2)
        [reading] = base.client.get("probe/reading")
        assert (reading.observer, reading.vouched_by) == ("probe", "probe")
        base.client.put("clock", "tick")
        assert reading.stamp <= int(said) and abs(base.client.get("clock")[0].stamp - int(said)) < 20_000

        commands = [base.client.send("probe", "command", f"open valve {n}") for n in range(3)]
        for cut_after_s in 0.15, 0.25, 0.35, 0.45:
            sensor.wake(cut_after_s)
        sensor.wake_until(lambda: all(base.client.outcome(id).outcome == "done" for id in commands))
        assert base.values()["probe/did"] == "open valve 2"
        wait_for(lambda: not base.in_contact())
        assert "Traceback" not in base.log()

        with air.held() as channel:
            on_air = b"".join(packet.data for packet in channel.ether.recording)
        assert on_air and not [word for word in (b"valve", b"probe", b"reading") if word in on_air]
