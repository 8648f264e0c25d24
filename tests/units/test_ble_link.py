"""Two BLE links whose channel is made up: who calls, whose connection is freed, and what is counted."""

from contextlib import ExitStack, closing
from unittest.mock import Mock

import pytest

from tests.links.medium import KEY
from tines import Contact, Lost
from tines.links.ble import link
from tines.links.ble.channel import Arrived, Closed, Opened
from tines.links.sealed.timing import UNPROVED_MS


@pytest.fixture
def join(monkeypatch):
    """Gives two links that have just been connected, and the channel of each."""

    def connected(key):
        links = [stack.enter_context(closing(link.BleLink(one, "usb:0"))) for one in (KEY, key)]
        ends = [Mock(overflows=2), Mock(overflows=0)]
        for at, (one, end) in enumerate(zip(links, ends, strict=True)):
            end.name, end.far = f"ble:{at}", (links[1 - at], ends[1 - at])
            one.tick(1000)
            one._channel_events.put(Opened(end, dialled=at == 0))
        return links, ends

    def send(end, packet):
        far, channel = end.far
        far._channel_events.put(Arrived(channel, packet))

    monkeypatch.setattr(link, "Radio", lambda *_: Mock(down=None, **{"spec_error.result.return_value": None}))
    monkeypatch.setattr(link, "Channel", Mock(send=send))
    with ExitStack() as stack:
        yield connected


def run(links, until):
    events = []
    for now in [*range(1000, until, 500), until]:
        for one in links * 4:
            one.tick(now)
            events += iter(one.poll, None)
    return events


@pytest.mark.parametrize("key", [KEY, bytes(32)], ids=["member", "stranger"])
def test_a_connection_is_freed_unless_its_peer_shows_the_fleets_key_in_time(join, key):
    links, ends = join(key)
    events = run(links, 1000 + UNPROVED_MS - 1)
    assert set(events) == ({Contact("ble:0"), Contact("ble:1")} if key == KEY else set())
    assert not ends[0].reject.called and links[0].next_tick() <= 1000 + UNPROVED_MS
    for _ in range(2):
        links[0].tick(1000 + UNPROVED_MS)
    assert ends[0].reject.call_count == (key != KEY)


def test_a_closed_channel_ends_its_contact_and_its_overflows_stay_counted(join):
    links, ends = join(KEY)
    run(links, 1000)
    before = links[0].status()[0]
    links[0]._channel_events.put(Closed(ends[0]))
    assert links[0].poll() == Lost("ble:0")
    after = links[0].status()[0]
    assert (before.drops, after.drops, after.name) == ({"overload": 2}, {"overload": 2}, "ble:usb:0")
