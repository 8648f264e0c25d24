"""Whom a BLE controller dials, shuns and drops, and when. The controller and the clock are made up."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock, Mock

import pytest
from bumble.core import AdvertisingData, BaseBumbleError
from bumble.hci import Address, HCI_Error, Role

from tests.units.errors import complaint
from tines.core.transport import Busy
from tines.links.ble import channel, neighbours
from tines.links.ble.channel import Arrived, Channel, Closed, Opened

SERVICE_DATA = AdvertisingData.Type.SERVICE_DATA_128_BIT_UUID


def address(number):
    return Address(f"F0:00:00:00:00:{number:02X}")


class Events(list):
    put = list.append


def connection(number):
    made = MagicMock(
        peer_address=address(number), role=Role.CENTRAL, disconnect=AsyncMock(), drain=AsyncMock()
    )
    made.device.connections = {made.handle: made}
    made.create_l2cap_channel = AsyncMock(return_value=Mock(connection=made, drain=AsyncMock()))
    return made


class Controller:
    """Its address is 5. A dial fails, unless `connect` is changed."""

    def __init__(self):
        self.now, self.events = 100, Events()
        self.device = AsyncMock(
            static_address=address(5), on=Mock(), create_l2cap_server=Mock(), l2cap_channel_manager=Mock()
        )
        self.device.connect.side_effect = BaseBumbleError
        self.near = neighbours.Neighbours(self.device, lambda data: data[:1], self.events)
        self.near._clock = lambda: self.now

    async def round(self, *seen, at=None):
        """Whether it dialled."""
        self.now = at or self.now
        self.device.reset_mock()
        for number in seen:
            data = AdvertisingData([(SERVICE_DATA, neighbours.SERVICE + bytes([number]))])
            self.near._on_advertisement(SimpleNamespace(address=address(number), data=data))
        await self.near.round()
        for _ in range(5):
            await asyncio.sleep(0)
        return self.device.connect.called

    def accept(self, number):
        self.near._on_connection(made := connection(number))
        return made


@pytest.fixture
def play(monkeypatch):
    monkeypatch.setattr(neighbours, "ROUND_S", 0)
    return asyncio.run


def test_it_advertises_the_fleets_service_scans_passively_and_says_what_is_refused(play):
    async def scene():
        one = Controller()
        await one.round()
        options = one.device.start_advertising.call_args.kwargs
        service = bytes.fromhex("74696e6573f14c6b9d0e5b1c2a7465c1")[::-1]
        assert options.pop("advertising_data") == b"\2\1\6\x12\x21" + service + b"\5"
        assert options == {"advertising_interval_min": 100, "advertising_interval_max": 100}
        scan = {"active": False, "scan_interval": 60, "scan_window": 30, "filter_duplicates": True}
        assert (one.device.start_scanning.call_args.kwargs, one.near.refusal) == (scan, None)
        await one.round()
        assert not one.device.start_advertising.called
        one = Controller()
        for refusing, verb in (
            (one.device.start_advertising, "advertise"),
            (one.device.start_scanning, "scan"),
        ):
            refusing.side_effect = HCI_Error(0x0C)
            await one.round()
            assert one.near.refusal == f"the controller refuses to {verb} (COMMAND_DISALLOWED_ERROR)"
            assert one.device.start_advertising.called
        one.accept(1)
        await one.round()
        assert one.near.refusal is None

    play(scene())


def test_the_lower_address_dials_and_waits_a_second_after_a_failure_or_a_parting(play):
    async def scene():
        one = Controller()
        assert (await one.round(4, 5), await one.round(6)) == (False, True)
        assert (
            one.device.connect.call_args.args == (address(6),)
            and one.device.connect.call_args.kwargs["timeout"] == 2
        )
        assert (await one.round(6, at=100.9), await one.round(6, at=101)) == (False, True)
        one.device.connect.side_effect = lambda *_, **__: one.accept(6)
        assert (await one.round(6, at=102), await one.round(6, at=200)) == (True, False)
        ((opened, is_dialled),) = one.events
        assert (opened.name, is_dialled) == ("ble:F0:00:00:00:00:06", True)
        one.near._on_disconnection(opened._l2cap.connection)
        assert (await one.round(6, at=200.9), await one.round(6, at=201)) == (False, True)
        one.near.stop()
        assert list(map(type, one.events)) == [Opened, Closed] * 2 and not await one.round(7)

    play(scene())


def test_a_connection_with_no_channel_is_dropped_after_ten_seconds_and_shunned_for_thirty(play):
    async def scene():
        one = Controller()
        idle = one.accept(6)
        for at in 110, 110.5:
            await one.round(at=at)
            assert idle.disconnect.called == (at > 110)
        one.near._on_disconnection(idle)
        assert (await one.round(6, at=140.4), await one.round(6, at=140.5)) == (False, True)

    play(scene())


def test_with_eight_connections_the_oldest_makes_way_after_thirty_seconds_if_another_is_near(play):
    async def scene():
        one, held = Controller(), []
        for number in range(10, 18):
            assert await one.round(number + 20) and one.device.start_advertising.called
            held.append(one.accept(number))
            one.near._on_channel(Mock(connection=held[-1]))
        for seen, at, is_dropped in ([6], 130, False), ([], 131, False), ([6], 131, True):
            assert not await one.round(*seen, at=at) and not one.device.start_advertising.called
            assert [it.disconnect.called for it in held] == [is_dropped] + [False] * 7
        one.near._on_channel(Mock(connection=held[1]))
        await one.round()
        assert held[1].disconnect.called and len(one.events) == 8, "a second channel"

    play(scene())


def test_a_channel_holds_four_packets_out_and_1024_in_and_drops_a_peer_that_sends_one_too_long(play):
    async def scene():
        l2cap, events, drop = await connection(6).create_l2cap_channel(), Events(), Mock()
        one = Channel(l2cap, events, drop)
        for _ in range(4):
            one.send(b"ab")
        assert complaint(Busy, one.send, b"ab") == "the radio cannot keep up"
        longest = (490).to_bytes(2, "little") + bytes(490)
        for data in longest[:1], longest[1:] + b"\1\0x" * 1025, (491).to_bytes(2, "little"):
            assert not drop.called
            l2cap.sink(data)
        assert (events[:2], len(events)) == (
            [Arrived(one, bytes(490)), Arrived(one, b"x")],
            channel.MAX_UNREAD,
        )
        assert (one.overflows, drop.call_count, l2cap.sink(b"\1\0x"), one.overflows) == (2, 1, None, 2)
        for _ in range(5):
            await asyncio.sleep(0)
        l2cap.write.assert_called_once_with(b"\2\0ab" * 4)
        one.send(b"there is room again")
        one.stop()

    play(scene())


def test_a_peer_that_refuses_the_channel_is_dropped_and_dialled_again_a_second_later(play):
    async def scene():
        one, refusing = Controller(), connection(6)
        refusing.create_l2cap_channel.side_effect = BaseBumbleError
        one.device.connect.side_effect = lambda *_, **__: one.near._on_connection(refusing) or refusing
        assert await one.round(6) and refusing.disconnect.called and one.events == []
        for _ in range(2):
            one.near._on_disconnection(refusing)
        assert (await one.round(6, at=100.9), await one.round(6, at=101)) == (False, True)

    play(scene())
