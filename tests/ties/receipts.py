"""Notes what becomes of a's mail to b and to its board w, in the terms of ReceiptsTrace.tla.

It reads both ends' stores after each flush, the unsealed frames, and the replies to programs. It knows none
of the rules. Messages are numbered in the order of writing, and each has its number as its value.
"""

from collections import defaultdict
from typing import NamedTuple

from tests.stack.taps import Watcher
from tines import MailState, Received
from tines.core import wire
from tines.core.slip import Mark, slip_of
from tines.robot.inbox.entry import Page
from tines.robot.inbox.marks import Sheet
from tines.robot.post.halves import Halves
from tines.robot.post.letter import REPLACES, read_letter
from tines.robot.sent.entry import entry_in

SENDERS = {"a": 1, "clone": 2}
RECIPIENT, BOARD = "b", "w"


class Message(NamedTuple):
    to: str
    stream: bytes
    number: int
    is_urgent: bool
    parts: list
    """The first is the id that programs know it by."""


class Recorder(Watcher):
    def __init__(self):
        self.events, self.mail = [], {}
        self._by_id, self._polled, self._slips = {}, {}, set()
        self._entries, self._boots, self._disks, self._streams = defaultdict(dict), {}, {}, {}  # by sender
        self._backup, self._parts_sent, self._departed = {}, set(), defaultdict(set)
        self._here, self._waiting, self._marks, self._held = set(), set(), {}, None

    def note(self, *event):
        self.events.append(event)

    def begin(self, fleet):
        """Once the robots run."""
        fleet.watchers[:] = [self]  # Here TLC is the judge.
        self._boots["a"] = fleet["a"].machine.boot_id

    def backed_up(self):
        self._backup = dict(self._entries["a"])
        self.note("BackUp")

    def gets_disk(self, name, *, is_backup):
        """That sender next starts from the backup, or from an empty disk."""
        self._disks[name] = "the backup" if is_backup else "an empty disk"
        self._entries[name] = dict(self._backup) if is_backup else {}

    def started(self, who):
        if sender := SENDERS.get(who.name):
            if who.name in self._disks or self._boots[who.name] != who.machine.boot_id:
                self.note("Start", sender, self._disks.pop(who.name, "its own disk"))
            else:
                self.note("Resume", sender)
            self._boots[who.name], self._departed[who.name] = who.machine.boot_id, set()
            self._streams.pop(who.name, None)
            self._read_sender(who)  # It may have flushed as it started.

    def died(self, who):
        self._polled.pop(who.name, None)
        self.rolled_back(who)

    def rolled_back(self, who):
        if who.name == RECIPIENT:
            self.note("Reboot")

    def lost_store(self, who):
        if who.name == RECIPIENT:
            self._here, self._waiting, self._marks = set(), set(), {}
            self.note("Erase")

    def flushed(self, who):
        if who.name == RECIPIENT:
            self._read_recipient(who)
        elif who.name in SENDERS and who.robot:
            self._read_sender(who)

    def _read_sender(self, who):
        sender, known = SENDERS[who.name], self._entries[who.name]
        for entry in [entry_in(row) for row in who.store.sent_rows.before(2**62)][::-1]:
            if entry.id not in self._by_id:
                self._name(who, entry)
                self._note_replaced(who, entry)
            mail, before = self._by_id[entry.id], known.get(entry.id)
            if entry.never_left and not (before and before.never_left):
                self.note("Withhold", sender, mail)
            if entry.is_called_back and not (before and before.is_called_back):
                self.note("CallBack", sender, mail)
            if entry.mark != (before.mark if before else Mark.NONE):
                self.note("Hear", sender, mail, entry.mark.name.lower())
            known[entry.id] = entry

    def _name(self, who, entry):
        to = BOARD if entry.to == who.fleet.node_id(BOARD) else RECIPIENT
        parts = Halves(who.store).parts_of(entry.id)
        in_its_stream = {mail for mail, other in self.mail.items() if other.stream == entry.stream}
        if self._streams.setdefault(who.name, entry.stream) != entry.stream:
            self._streams[who.name] = entry.stream
            self.note("NewStream", SENDERS[who.name])
        self.mail[mail := len(self.mail) + 1] = Message(
            to, entry.stream, entry.number, entry.is_urgent, parts
        )
        self._by_id |= dict.fromkeys(parts, mail)
        self.note("Write", SENDERS[who.name], to, entry.number, in_its_stream)

    def _note_replaced(self, who, entry):
        if read_letter(who.store.annex(entry.id)).flags & REPLACES:
            for other in self._entries[who.name].values():
                if other.thread == entry.thread:
                    self.note("CallBack", SENDERS[who.name], self._by_id[other.id])

    def _read_recipient(self, who):
        store, is_open = who.store, {}
        for mail, message in self.mail.items():
            states, name = list(map(store.mail_state, message.parts)), message.parts[0].hex()
            is_open[mail] = all(states) and states[0] is not MailState.CLOSED
            waits = store.note(f"waiting/{name}") and not message.is_urgent
            if mail in self._waiting and not waits:
                self.note("Pass", mail)
            if all(states) and mail not in self._here:
                self.note("Come", mail)
                self.note("Deliver", mail, "waiting" if waits else "inbox")
            (self._here.add if all(states) else self._here.discard)(mail)
            (self._waiting.add if waits else self._waiting.discard)(mail)
            if (mark := _mark_of(who, message)) != self._marks.get(mail, Mark.NONE):
                self._marks[mail] = mark
                self.note("Mark", mail, mark.name.lower())
        own = {mail for mail, message in self.mail.items() if is_open[mail] and message.to == RECIPIENT}
        if (held := (own - self._waiting, own & self._waiting)) != self._held:
            self._held = held
            self.note("Holds", *held)

    def answered(self, who, request, reply):
        items = reply.get("items", ())
        if who.name == RECIPIENT and request["op"] in ("inbox", "next_mail"):
            for item in items:
                self.note("Show", self._by_id[bytes.fromhex(item["id"])])
        elif who.name in SENDERS and request["op"] == "sent":
            told = {(self._by_id[bytes.fromhex(item["id"])], _outcome_in(item)) for item in items}
            self.note("Told", SENDERS[who.name], told)

    def sent(self, who, peer, data):
        frame = wire.decode(data)
        body = frame.observation if isinstance(frame, wire.Obs | wire.Spare) else None
        if body and (slip := slip_of(body)):
            self._note_slip(who.fleet, slip)
        elif body and peer == BOARD and body.dest and body.dest.to == who.fleet.node_id(BOARD):
            self.note("Show", int(body.payload))  # It has been opened, and so has another id.
        elif body and who.name in SENDERS and body.id in self._by_id:
            self._note_departure(who, self._by_id[body.id], body.id)

    def _note_departure(self, who, mail, part):
        self._parts_sent.add(part)
        if self._parts_sent.issuperset(self.mail[mail].parts) and mail not in self._departed[who.name]:
            self._departed[who.name].add(mail)
            self.note("Depart", SENDERS[who.name], mail)

    def _note_slip(self, fleet, slip):
        names = {fleet.node_id(name): name for name in "abxwv"} | {None: ""}
        writer, to, board = names[slip.mail.observer], names[slip.to], names[slip.board]
        if "x" in (writer, to):  # The test notes its forgeries. Their answers are about x's own mail.
            return
        about = {(one.to, one.stream, one.number): mail for mail, one in self.mail.items()}
        for number in filter(slip.mark, range(len(slip.marks))):
            mail = about.get((names[slip.recipient], slip.stream, number), 0)
            part, mark = "cancel" if slip.is_cancel else "receipt", slip.mark(number).name.lower()
            if (event := ("Slip", part, writer, to, board, mail, mark)) not in self._slips:
                self._slips.add(event)
                self.note(*event)

    def polled(self, who, event, peer):
        self._polled[who.name] = event.frame if isinstance(event, Received) else None

    def advanced(self, who, id, state):
        if state is MailState.CLOSED and (data := self._polled.get(who.name)) and not who.store.purging:
            frame = wire.decode(data)
            if isinstance(frame, wire.Obs) and slip_of(frame.observation):
                self.note("Clear", who.name, self._by_id[id])


def _mark_of(who, message):
    node_id = who.fleet.node_id
    board = node_id(BOARD) if message.to == BOARD else b""
    page = Page.of(node_id("a"), board, message.stream, message.number)
    note = who.store.note(f"marks/{page.name}")
    return Sheet.from_note(*note).mark(message.number - page.first) if note else Mark.NONE


def _outcome_in(item):
    if item["outcome"] == "expired" and not item["may_have_arrived"]:
        return "expired before it left"
    return "unread" if item["expired_unread"] else item["outcome"]
