"""A simulated channel in real time. Each modem is a pseudo-terminal, which programs take for a serial port.

One thread runs the channel by the clock, and moves bytes between it and the terminals. A terminal passes
bytes at any speed, so the serial line's time is the channel's `baud`, whatever a program sets.
"""

import os
import select
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tines.sim.radio.channel import Channel


class _Terminal(NamedTuple):
    path: Path
    master: int
    slave: int  # Held open, or the master would report a hang-up whenever no program has it.


class PtyChannel:
    """Use it in a `with` block, and reach its `Channel` only through `held`."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._terminals = channel, dict[str, _Terminal]()
        self._lock, self._is_closing = threading.Lock(), False
        self._began = time.monotonic()
        self._woken, self._wake = os.pipe()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "PtyChannel":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._terminals):
            self.unplug(name)
        with self.held():
            self._is_closing = True
        self._thread.join()
        os.close(self._woken)
        os.close(self._wake)

    @contextmanager
    def held(self) -> Iterator[Channel]:
        """The channel at this moment, to read or change."""
        with self._lock:
            self._channel.ether.run_until(self._now())
            try:
                yield self._channel
            finally:
                os.write(self._wake, b"!")

    def plug(self, name: str, path: Path) -> Path:
        """Switch on the modem `name`, which is made if it is new. `path` becomes a link to its terminal."""
        with self.held() as channel:
            modem = channel.modems.get(name) or channel.add_modem(name, partial(self._hand_over, name))
            master, slave = os.openpty()
            try:
                tty.setraw(slave)
                os.set_blocking(master, False)
                path.symlink_to(os.ttyname(slave))
            except OSError:
                os.close(master)
                os.close(slave)
                raise
            self._terminals[name] = _Terminal(path, master, slave)
            modem.switch_on()
        return path

    def unplug(self, name: str) -> None:
        """Its path goes, as that of a USB adapter does, and the modem loses power."""
        with self.held() as channel:
            channel.modems[name].switch_off()
            path, master, slave = self._terminals.pop(name)
            path.unlink(missing_ok=True)
            os.close(master)
            os.close(slave)

    def _now(self) -> float:
        return 1000 * (time.monotonic() - self._began)

    def _hand_over(self, name: str, data: bytes) -> None:
        with suppress(BlockingIOError):  # Nobody is reading, so it overruns.
            os.write(self._terminals[name].master, data)

    def _run(self) -> None:
        ether = self._channel.ether
        while not self._is_closing:
            waiting = select.poll()
            waiting.register(self._woken, select.POLLIN)
            with self._lock:
                ether.run_until(self._now())
                for name, terminal in self._terminals.items():
                    waiting.register(terminal.master, select.POLLIN)
                    with suppress(BlockingIOError):
                        self._channel.modems[name].write(os.read(terminal.master, 4096))
                due_at = ether.next_event()
            ready = waiting.poll(None if due_at is None else max(0, due_at - self._now()))
            if any(descriptor == self._woken for descriptor, _ in ready):
                os.read(self._woken, 4096)
