"""A serial device whose driver is full, slow or gone. A pipe stands in for it."""

import os
import termios
from contextlib import suppress
from unittest.mock import Mock

import pytest

from tines.links import device


@pytest.fixture
def line(monkeypatch):
    """The device, its port, and the far end."""
    far, near = os.pipe()
    os.set_blocking(near, False)
    port = Mock(fileno=lambda: near, out_waiting=0)
    monkeypatch.setattr(device, "Serial", Mock(return_value=port))
    (opened := device.Device("m", 9600, port.on_loss)).tick(1000)
    yield opened, port, far
    opened.close()
    for end in far, near:
        with suppress(OSError):
            os.close(end)


def test_bytes_that_find_the_driver_full_go_later_and_nothing_overtakes_them(line):
    opened, port, far = line
    held = os.write(port.fileno(), bytes(1 << 21))
    opened.write(b"first")
    opened.write(b"dropped")
    assert len(os.read(far, held)) == held
    opened.tick(1001)
    assert (os.read(far, 99), opened.unwritten) == (b"first", b"")


@pytest.mark.parametrize("error", [OSError, termios.error])
@pytest.mark.parametrize("waiting", [0, 1])
def test_a_device_that_is_unplugged_is_closed_without_waiting_whatever_its_driver_says(line, error, waiting):
    opened, port, far = line
    port.out_waiting, port.reset_output_buffer.side_effect, port.close.side_effect = waiting, error, OSError
    os.dup2(port.fileno(), far)  # Nobody can read the pipe now.
    opened.write(b"x")
    assert (opened.down, opened.reopen_at, opened.queued()) == ("it was unplugged", 1500, 0)
    assert [one[0] for one in port.method_calls] == ["reset_output_buffer"] * waiting + ["close", "on_loss"]
