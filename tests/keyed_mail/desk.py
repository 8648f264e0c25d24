"""A board, and a scripted peer that writes its mail with the reference and keeps what the board says."""

from collections import defaultdict
from functools import cache
from random import Random

from tests.keyed_mail.board import HOUR, Board
from tines.robot.identity.authority import Authority
from tines.robot.invite import Fleet
from tines_reference import envelope, hpke, signatures, slips, wire
from tines_reference.envelope import Label, Letter
from tines_reference.rules import varint
from tines_reference.slips import Mark, Slip

SENDERS = [f"robot{count}" for count in range(24)]
DAY = 24 * HOUR
_OBS, _ACK, _HOLDING = 1, 3, 9
_SPREAD = 1 << 4


@cache
def authority():
    random_bytes = Random("desk").randbytes
    fleet = Fleet.found("desk", ["base", "mule", "probe", *SENDERS], random_bytes, ["gauge"])
    return Authority.over(fleet, random_bytes, {"gauge": "base"}, is_new=True, keyed_boards=["probe"])


@cache
def id_of(name):
    return authority().fleet.node_id(name)


@cache
def key_of(name, use):
    return signatures.private_key(authority().secrets[name], use)


def serial_of(name):
    return authority().roster.entries()[id_of(name)].serial


def stream_of(name):
    return name.encode().ljust(8, b".")


def signed(mail, by, version=signatures.OWN):
    return signatures.sign(mail, key_of(by, "sign"), version)


class Desk:
    """The peer acks all that is for it, and says of the rest that it holds it. It tells no time."""

    def __init__(self, chip, medium="eager", peer="base", seed=0):
        self.board = Board(chip, authority().invite("probe"), medium, seed)
        self.peer, self.carries, self.replies = peer, True, True
        self.random, self.now, self.stamp = Random(seed), 0, 10**12
        self.seqs = defaultdict(lambda: self.random.getrandbits(31) << 32)
        self.acked, self.heard, self.series = [], [], {}
        self.marks = {}  # By sender, stream and number, as the receipts give them.
        self.restart()

    def restart(self, *, in_company=True):
        self.now = 0
        self.board.boot()
        if in_company:
            self.meet(self.peer)

    def meet(self, peer):
        self.peer = peer
        self.board.run("meet", id_of(peer), 1500)
        flags = 0 if self.carries else 2
        self.say(_ACK, b"\1tines:feat\1" + bytes([flags]) + _SPREAD.to_bytes(4, "little"))
        self.wait(0)

    def say(self, tag, fields):
        self.board.run("frame", wire.header(tag, id_of(self.peer)) + fields)

    def wait(self, ms):
        board, end = self.board, self.now + ms
        while True:
            while board.sent:
                self._hear(board.sent.pop(0))
            if board.due_at > end and self.now == end:
                return
            self.now = max(self.now, min(board.due_at, end))
            board.run("at", self.now)
            board.run("poll")

    def settle(self):
        """Until its receipts have come."""
        self.board.run("poll")
        self.wait(300)

    def give(self, *parts):
        """Returns whether the board acked them all."""
        before = len(self.acked)
        for part in parts:
            self.board.run("frame", wire.encode(id_of(self.peer), part))
            self.wait(0)
        return {part.id for part in parts} <= set(self.acked[before:])

    def next_seq(self, sender):
        self.seqs[sender] += 2
        self.stamp += 1
        return self.seqs[sender]

    def letter(self, stream, number, topic=b"t", value=None, sender="base", follows=None, **given):
        """Its parts. `follows` is a number of the same stream, or a `Follows`."""
        label = Label(int(given.get("urgent", 0)), stream_of(stream), number, serial_of("probe"))
        if isinstance(follows, int):
            follows = envelope.Follows(label.stream, follows, HOUR)
        value = f"{stream}{number}".encode() if value is None else value
        letter = Letter(int(given.get("replaces", 0)), follows, topic, value)
        seq, stamp = self.next_seq(sender), 0xF5 << 48 | given.get("stamp", self.stamp)
        dest = wire.Dest(id_of("probe"), given.get("lifetime", HOUR))
        key, ikm = hpke.public_key_of(key_of("probe", "mail")), self.random.randbytes(32)
        parts = envelope.write(id_of(sender), seq, stamp, dest, label, letter, key, ikm)
        return [signed(part, sender)._replace(age_ms=given.get("age", 0)) for part in parts]

    def slip(self, part, stream, marks, by="base", board=None):
        seq, (page,) = self.next_seq(by), {number // slips.PAGE for number in marks}
        label = Label(0, b"a series", seq, serial_of("probe"))
        slip = Slip(part, id_of(by), id_of("probe"), label, board and id_of(board), stream, page, marks)
        stamp = 0xF5 << 48 | self.stamp if part == slips.CANCEL else None
        return signed(slips.write_slip(slip, seq, 7 * DAY)._replace(observed_at=stamp), by)

    def cancel(self, stream, *numbers, sender="base", mark=Mark.CANCELLED):
        return self.slip(slips.CANCEL, stream_of(stream), dict.fromkeys(numbers, mark), sender)

    def mark(self, stream, number, sender="base"):
        return self.marks.get((id_of(sender), stream_of(stream), number), Mark.NONE)

    def values(self):
        return [mail.value.decode() + " late" * mail.is_late for mail in self.board.inbox()]

    def worked(self):
        return [mail.value.decode() for mail in self.board.work()]

    def letters(self, reader="base"):
        """What the board has sent that this robot can open, each once."""
        parts, opened = {part.id: part for part in self.heard if not slips.read_slip(part)}, []
        for part in parts.values():
            kind, _, rest = envelope.read_envelope(part)
            if kind == envelope.WHOLE or (kind == envelope.HEAD and rest[:16] in parts):
                opened.append(envelope.read(key_of(reader, "mail"), part, parts.get(rest[:16])))
        return opened

    def _hear(self, frame):
        fields = frame[18:]
        if frame[1] == _ACK:
            self.acked += (fields[at : at + 16] for at in range(1, len(fields), 16))
        elif frame[1] == _OBS and (mail := wire.decode_observation(fields)).dest:
            assert signatures.is_signed_by(mail, signatures.verifying_key(key_of("probe", "sign")), 1)
            self.heard.append(mail)
            if slip := slips.read_slip(mail):
                self._take_receipt(slip)
            if self.replies:
                is_taken = mail.dest.to == id_of(self.peer) or (self.carries and not slip)
                self.say(_ACK if is_taken else _HOLDING, varint(1) + mail.id)

    def _take_receipt(self, slip):
        assert slip.part == slips.RECEIPT and slip.board is None
        last = self.series.get((slip.to, slip.label.stream), slip)
        assert (last.stream, last.page) == (slip.stream, slip.page), "a series is about two pages"
        earlier, later = sorted((last, slip), key=lambda one: one.label.number)
        assert earlier.marks.keys() <= later.marks.keys(), "a series takes something back"
        self.series[slip.to, slip.label.stream] = later
        for number, mark in later.marks.items():
            key = slip.to, slip.stream, number
            assert slips.may_rise(self.marks.get(key, Mark.NONE), mark), "a mark has fallen"
            self.marks[key] = mark
