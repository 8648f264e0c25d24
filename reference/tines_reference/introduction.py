"""What a named handshake says of its sender, and how that is judged: "The introduction" in docs/sealed.md."""

from typing import NamedTuple

from .records import Kind, Record, read_carried, read_name
from .roster import Roster
from .rules import Malformed, varint
from .wire import MAX_U32, Reader, option, require, sized


class Introduction(NamedTuple):
    """`rest` is the signing key, the mail key and the authority's signature."""

    serial: int
    name: str
    age: int
    lives: bytes
    rest: bytes | None

    def encode(self) -> bytes:
        """As a handshake's payload."""
        fields = varint(self.serial) + sized(self.name.encode()) + varint(self.age) + sized(self.lives)
        return b"\1" + fields + option(self.rest, bytes)


def read_introduction(payload: bytes) -> Introduction:
    """Whatever follows it is ignored."""
    reader = Reader(payload)
    require(reader.u8() == 1)
    serial, name, age = reader.number(0, MAX_U32), read_name(reader), reader.number(0, MAX_U32)
    return Introduction(serial, name, age, reader.sized(0, 32), reader.option(lambda: reader.raw(128)))


def judge(roster: Roster, me: Introduction, payload: bytes, link_key: bytes) -> tuple[str | None, Roster]:
    """Why a peer is refused, if it is; and the roster with the record that it brought."""
    try:
        peer = read_introduction(payload)
    except Malformed:
        return "version", roster
    if peer.rest:
        record = Record(Kind.ROBOT, peer.serial, peer.name, peer.rest[:32], link_key, peer.rest[32:64])
        try:
            read_carried(roster.fleet, record.payload() + peer.rest[64:])
        except Malformed:
            return "foreign", roster
        roster = roster._replace(records=roster.records | {record})
    entry = roster.entry(peer.name.lower())
    if entry and peer.serial < entry.serial:
        return "removed", roster
    if not entry or (entry.serial, entry.link_key) != (peer.serial, link_key):
        return "foreign", roster
    if peer.name.lower() != me.name.lower():
        return None, roster
    if peer.serial > me.serial:
        return "removed", roster
    return "echo" if peer.lives[:4] == me.lives[:4] else "twin", roster
