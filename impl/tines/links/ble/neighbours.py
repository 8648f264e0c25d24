"""Who is near one powered controller, and a channel to each that is of the fleet."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress

from bumble.core import AdvertisingData, BaseBumbleError
from bumble.device import Advertisement, Connection, ConnectionParametersPreferences, Device
from bumble.hci import Address, HCI_Error, Phy, Role
from bumble.l2cap import LeCreditBasedChannel, LeCreditBasedChannelSpec

from tines.common import timeouts
from tines.links.ble.channel import Channel, ChannelEvent, Closed, Opened
from tines.links.handoff import Handoff

SERVICE = uuid.UUID("74696e65-73f1-4c6b-9d0e-5b1c2a7465c1").bytes[::-1]
CHANNEL = LeCreditBasedChannelSpec(psm=0x00C1, mtu=492, mps=247, max_credits=32)
MAX_CONNECTIONS = 8

ADVERTISE_MS = 100
ROUND_S = 2.0
DIAL_S = 2.0
COMMAND_S = 10.0
REDIAL_S = 1.0
SHUN_S = 30.0
TURN_S = 30.0

_PREFERENCES = {Phy.LE_1M: ConnectionParametersPreferences(15, 30, supervision_timeout=4000)}
_FLAGS = bytes(
    [AdvertisingData.Flags.LE_GENERAL_DISCOVERABLE_MODE | AdvertisingData.Flags.BR_EDR_NOT_SUPPORTED]
)
_SERVICE_DATA = AdvertisingData.Type.SERVICE_DATA_128_BIT_UUID


class Neighbours:
    """Advertises, scans and dials on one powered controller. Of two robots, the lower address dials."""

    def __init__(
        self, device: Device, advert: Callable[[bytes], bytes], channel_events: Handoff[ChannelEvent]
    ) -> None:
        self.refusal: str | None = None
        self.stopped = False
        self._device, self._advert, self._channel_events = device, advert, channel_events
        self._clock = asyncio.get_running_loop().time
        self._advertising = False  # bumble's own flag stays set if a connection comes as it starts.
        self._changed = asyncio.Event()
        self._seen: set[Address] = set()
        self._shunned: dict[Address, float] = {}
        self._since: dict[Connection, float] = {}
        self._channels: dict[Connection, Channel] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        device.on(device.EVENT_ADVERTISEMENT, self._on_advertisement)
        device.on(device.EVENT_CONNECTION, self._on_connection)
        device.create_l2cap_server(CHANNEL, self._on_channel)

    async def round(self) -> None:
        """Listen for a while, then dial whoever is ours to dial."""
        device, refusal = self._device, None
        self._changed.clear()
        try:
            if len(self._since) < MAX_CONNECTIONS and not self._advertising:
                await self._advertise()
        except HCI_Error as error:
            self._advertising = False
            refusal = f"the controller refuses to advertise ({error.error_name})"
        try:
            # A fresh scan makes the controller report everyone again, and bumble forget passers-by.
            await device.start_scanning(
                active=False, scan_interval=60, scan_window=30, filter_duplicates=True
            )
        except HCI_Error as error:
            refusal = f"the controller refuses to scan ({error.error_name})"
        with suppress(asyncio.TimeoutError):
            async with timeouts.timeout(ROUND_S):
                await self._changed.wait()
        if device.is_scanning:
            await device.stop_scanning()
        # A controller at its limit refuses, and that is no fault.
        self.refusal = None if self._since else refusal

        now, seen, self._seen = self._clock(), self._seen, set()
        self._shunned = {address: until for address, until in self._shunned.items() if until > now}
        for connection, since in self._since.items():
            if connection not in self._channels and now > since + COMMAND_S:
                self._drop(connection)
        if len(self._since) < MAX_CONNECTIONS:
            if not self.stopped and (address := next(filter(self._ours_to_dial, seen), None)):
                await self._dial(address)
        elif seen and now > min(self._since.values()) + TURN_S:
            self._drop(next(iter(self._since)))

    def stop(self) -> None:
        """Report every channel closed, and end the round."""
        self.stopped = True
        self._changed.set()
        for connection in list(self._since):
            self._on_disconnection(connection)

    async def leave(self) -> None:
        """Disconnect from everyone, and stop being seen."""
        await self._device.stop_advertising()
        await asyncio.gather(*map(_disconnect, list(self._device.connections.values())))

    async def _advertise(self) -> None:
        self._advertising = True
        service_data = SERVICE + self._advert(bytes(self._device.static_address))
        await self._device.start_advertising(
            advertising_data=bytes(
                AdvertisingData([(AdvertisingData.Type.FLAGS, _FLAGS), (_SERVICE_DATA, service_data)])
            ),
            advertising_interval_min=ADVERTISE_MS,
            advertising_interval_max=ADVERTISE_MS,
        )

    def _ours_to_dial(self, address: Address) -> bool:
        return bytes(self._device.static_address)[::-1] < bytes(address)[::-1]

    def _on_advertisement(self, advertisement: Advertisement) -> None:
        address = advertisement.address
        if (
            advertisement.data.get(_SERVICE_DATA, raw=True) == SERVICE + self._advert(bytes(address))
            and self._shunned.get(address, 0) <= self._clock()
            and all(connection.peer_address != address for connection in self._since)
        ):
            self._seen.add(address)
            if self._ours_to_dial(address) and len(self._since) < MAX_CONNECTIONS:
                self._changed.set()

    async def _dial(self, address: Address) -> None:
        # bumble would take an incoming connection for the one that it is making.
        self._advertising = False
        await self._device.stop_advertising()
        if len(self._since) >= MAX_CONNECTIONS:
            return
        try:
            connection = await self._device.connect(
                address, connection_parameters_preferences=_PREFERENCES, timeout=DIAL_S
            )
        except BaseBumbleError:
            self._shunned[address] = self._clock() + REDIAL_S
            return
        # In a task of its own, as bumble cancels it if the connection ends.
        opening = asyncio.create_task(self._open_channel(connection))
        opening.add_done_callback(lambda _: self._on_dialled(connection, opening))
        await asyncio.wait([opening], timeout=DIAL_S)
        opening.cancel()
        # bumble keeps an unanswered request for good, and refuses each later one that has its number.
        self._device.l2cap_channel_manager.le_coc_requests.clear()

    async def _open_channel(self, connection: Connection) -> LeCreditBasedChannel:
        if connection not in self._since:
            raise ConnectionError  # Another robot dialled first. bumble would wait for a reply regardless.
        return await connection.create_l2cap_channel(CHANNEL)

    def _on_dialled(self, connection: Connection, opening: asyncio.Task[LeCreditBasedChannel]) -> None:
        if opening.cancelled() or opening.exception():
            self._drop(connection, shun=False)
        else:
            self._on_channel(opening.result())

    def _on_connection(self, connection: Connection) -> None:
        self._since[connection] = self._clock()
        connection.on(connection.EVENT_DISCONNECTION, lambda _: self._on_disconnection(connection))
        self._advertising = False  # An incoming connection ends it.
        self._changed.set()

    def _on_channel(self, l2cap: LeCreditBasedChannel) -> None:
        connection = l2cap.connection
        if self.stopped or connection in self._channels or connection not in self._since:
            self._drop(connection)
            return
        self._channels[connection] = channel = Channel(
            l2cap, self._channel_events, lambda: self._drop(connection)
        )
        l2cap.on(l2cap.EVENT_CLOSE, lambda: self._drop(connection, shun=False))
        self._channel_events.put(Opened(channel, dialled=connection.role == Role.CENTRAL))

    def _on_disconnection(self, connection: Connection) -> None:
        self._since.pop(connection, None)
        # A pause, in which a robot that has ended our turn can give one to another.
        self._shunned.setdefault(connection.peer_address, self._clock() + REDIAL_S)
        if channel := self._channels.pop(connection, None):
            channel.stop()
            self._channel_events.put(Closed(channel))
        self._changed.set()

    def _drop(self, connection: Connection, shun: bool = True) -> None:
        if connection in self._since:
            if shun:
                self._shunned[connection.peer_address] = self._clock() + SHUN_S
            task = asyncio.create_task(_disconnect(connection))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)


async def _disconnect(connection: Connection) -> None:
    if connection.device.connections.get(connection.handle) is connection:
        with suppress(BaseBumbleError, asyncio.TimeoutError):
            await asyncio.wait_for(connection.disconnect(), COMMAND_S)
