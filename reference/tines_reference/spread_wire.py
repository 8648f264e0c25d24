"""The frames of docs/spread.md, which are feature 4. This codec also reads and writes every earlier tag."""

from enum import IntEnum
from hashlib import blake2s
from math import log2
from typing import NamedTuple

from . import sync_wire, wire
from .rules import varint
from .wire import Frag, Observation, Reader, header, listed, require, sized

SPREAD = 4
URGENT, SLIPS, CUSTODY, SPARE, NUMBERED = 1, 2, 4, 8, 16  # a group's flags
ASKS = AGAIN = 1  # the flag of Lots, and that of Room
TENDER_SIZE = 56
NO_WAY = 255


class Verdict(IntEnum):
    """What a Choice says of one id."""

    NO = 0
    ACK = 1
    SPARE = 2
    SEND = 3
    LATER = 4
    RESTS = 5


class Lot(NamedTuple):
    """A node's mail for one recipient, in brief."""

    to: bytes
    wait: int
    takes: int
    size: int
    print: bytes


class Lots(NamedTuple):
    """Tag 13: do we have the same mail?"""

    flags: int
    lots: list[Lot]


class Group(NamedTuple):
    """Mail from one node to another, as (id, number). Without `NUMBERED`, streams and numbers are None."""

    to: bytes
    by: bytes
    flags: int
    wait: int
    stream: bytes | None
    items: list[tuple[bytes, int | None]]


class Tender(NamedTuple):
    """Tag 14: which of these do you want?"""

    groups: list[Group]


class Choice(NamedTuple):
    """Tag 15: a wait for each group of a Tender, and a verdict for each id."""

    tender: bytes
    waits: bytes
    verdicts: bytes


class Room(NamedTuple):
    """Tag 16: I can now take mail for these recipients."""

    flags: int
    marks: list[bytes]


class Spare(NamedTuple):
    """Tag 17: mail, with no offer of custody."""

    mail: Observation


class SpareFrag(NamedTuple):
    """Tag 18: a piece of that."""

    frag: Frag


class Arrived(NamedTuple):
    """Tag 19: this mail, which has no label, has reached its recipient."""

    ids: list[bytes]


Frame = Lots | Tender | Choice | Room | Spare | SpareFrag | Arrived
AnyFrame = Frame | sync_wire.Frame | sync_wire.FeatureFrame | wire.Frame


def encode(sender: bytes, frame: AnyFrame) -> bytes:
    """The bytes of a frame of any tag."""

    def group(g: Group) -> bytes:
        items = [id + (b"" if number is None else varint(number)) for id, number in g.items]
        return g.to + g.by + bytes([g.flags, g.wait]) + (g.stream or b"") + listed(items)

    if isinstance(frame, Lots):
        lots = [it.to + bytes([it.wait, it.takes]) + varint(it.size) + it.print for it in frame.lots]
        return header(13, sender) + bytes([frame.flags]) + listed(lots)
    if isinstance(frame, Tender):
        return header(14, sender) + listed([group(g) for g in frame.groups])
    if isinstance(frame, Choice):
        return header(15, sender) + frame.tender + sized(frame.waits) + sized(frame.verdicts)
    if isinstance(frame, Room):
        return header(16, sender) + bytes([frame.flags]) + listed(frame.marks)
    if isinstance(frame, Spare):
        return header(17, sender) + wire.encode(sender, frame.mail)[18:]
    if isinstance(frame, SpareFrag):
        return header(18, sender) + wire.encode(sender, frame.frag)[18:]
    if isinstance(frame, Arrived):
        return header(19, sender) + listed(frame.ids)
    return sync_wire.encode(sender, frame)


def fields(r: Reader, tag: int) -> AnyFrame:
    """Read a frame of tags 0 to 19; give this to `wire.decode`."""

    def up_to(most: int) -> int:
        value = r.u8()
        require(value <= most)
        return value

    def group() -> Group:
        to, by, flags, wait = r.raw(4), r.raw(4), up_to(31), r.u8()
        stream = r.raw(8) if flags & NUMBERED else None
        require(stream is not None or not flags & SLIPS)
        items = r.listed(55, lambda: (r.raw(16), r.number() if flags & NUMBERED else None))
        return Group(to, by, flags, wait, stream, items)

    if tag == 13:
        return Lots(up_to(1), r.listed(128, lambda: Lot(r.raw(4), r.u8(), up_to(1), r.number(), r.raw(4))))
    if tag == 14:
        groups = r.listed(28, group)
        require(sum(1 + len(g.items) for g in groups) <= TENDER_SIZE)
        return Tender(groups)
    if tag == 15:
        choice = Choice(r.raw(8), r.sized(1, 28), r.sized(1, 55))
        require(max(choice.verdicts) <= max(Verdict))
        return choice
    if tag == 16:
        return Room(up_to(1), r.listed(16, lambda: r.raw(4)))
    if tag == 17:
        mail = r.observation(r.raw(16))
        require(mail.dest is not None)
        return Spare(mail)
    if tag == 18:
        return SpareFrag(r.frag())
    if tag == 19:
        return Arrived(r.listed(90, lambda: r.raw(16)))
    return sync_wire.fields_with_every_feature(r, tag)


def name_of(tender: bytes) -> bytes:
    """What a Choice calls the Tender frame that has these bytes."""
    return blake2s(tender).digest()[:8]


def fits(choice: Choice, tender: Tender) -> bool:
    """Whether it has the right lengths."""
    ids = sum(len(group.items) for group in tender.groups)
    return (len(choice.waits), len(choice.verdicts)) == (len(tender.groups), ids)


def print_of(lot: list[bytes], size: int) -> bytes:
    """Four bytes that stand for the first `size` ids of a lot."""
    return sync_wire.xor_of(lot[:size])[:4]


def wait_of(seconds: float | None) -> int:
    """The byte for a wait. None is no known way."""
    return NO_WAY if seconds is None else min(254, round(8 * log2(1 + seconds)))
