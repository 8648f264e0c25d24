"""One L2CAP channel as a queue of whole packets, shared by the radio's thread and the link's."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from bumble.l2cap import LeCreditBasedChannel

from tines.core.transport import Busy
from tines.links.handoff import Handoff

MAX_PACKET = 490  # With its length and L2CAP's own, this fills two of the largest link-layer packets.
MAX_UNSENT = 4
MAX_UNREAD = 1024


class Opened(NamedTuple):
    """A channel is ready."""

    channel: "Channel"
    dialled: bool


class Arrived(NamedTuple):
    """A packet came."""

    channel: "Channel"
    packet: bytes


class Closed(NamedTuple):
    """A channel has ended."""

    channel: "Channel"


ChannelEvent: TypeAlias = Opened | Arrived | Closed


class Channel:
    """Puts a length before each packet, because bumble joins and cuts what is written to it.

    `send` and `reject` are for the link's thread, and the rest for the radio's.
    """

    def __init__(
        self, l2cap: LeCreditBasedChannel, channel_events: Handoff[ChannelEvent], drop: Callable[[], None]
    ) -> None:
        self.name = f"ble:{l2cap.connection.peer_address.to_string(with_type_qualifier=False)}"
        self.overflows = 0
        self._l2cap, self._channel_events, self._drop = l2cap, channel_events, drop
        self._loop = asyncio.get_running_loop()
        self._unsent: deque[bytes] = deque()
        self._has_unsent = asyncio.Event()
        self._partial = b""
        self._pump = self._loop.create_task(self._write_out())
        l2cap.sink = self._on_data

    def send(self, packet: bytes) -> None:
        """Queue a packet, or raise `Busy` while the earlier ones have not left the controller."""
        if len(self._unsent) >= MAX_UNSENT:
            raise Busy("the radio cannot keep up")
        self._unsent.append(len(packet).to_bytes(2, "little") + packet)
        self._in_radio_thread(self._has_unsent.set)

    def reject(self) -> None:
        """Disconnect, and do not dial this address for a while."""
        self._in_radio_thread(self._drop)

    def stop(self) -> None:
        """The connection has ended."""
        self._pump.cancel()

    def _in_radio_thread(self, action: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The radio has been closed.
            self._loop.call_soon_threadsafe(action)

    async def _write_out(self) -> None:
        while await self._has_unsent.wait():
            self._has_unsent.clear()
            if batch := list(self._unsent):
                self._l2cap.write(b"".join(batch))
                await self._l2cap.drain()
                await self._l2cap.connection.drain()
                for _ in batch:
                    self._unsent.popleft()

    def _on_data(self, data: bytes) -> None:
        data = self._partial + data
        while len(data) >= (end := 2 + int.from_bytes(data[:2], "little")) or end > 2 + MAX_PACKET:
            if end > 2 + MAX_PACKET:
                self._l2cap.sink = lambda _: None
                self._drop()
                return
            if len(self._channel_events) < MAX_UNREAD:
                self._channel_events.put(Arrived(self, data[2:end]))
            else:
                self.overflows += 1
            data = data[end:]
        self._partial = data
