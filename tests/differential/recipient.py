"""Runs the commands of a recipient's scenarios (see tests/traces/README.md) on a real robot.

The reference writes the mail and the cancels, with the senders' keys. Its node brings them, and takes the
receipts.
"""

from itertools import count, groupby

from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.stand_in import StandIn, standing_in
from tests.traces.spread.driver import HOUR, Name, message_of
from tines_reference import envelope, hpke, slips, wire
from tines_reference.contact import Limits
from tines_reference.envelope import Label, Letter
from tines_reference.rules import MAX, VALUE_MARKER
from tines_reference.signatures import private_key, sign
from tines_reference.slips import CANCEL, PAGE, Mark, Slip
from tines_reference.wire import Dest

STEP_MS = 10
"""Enough for a frame to arrive, and be dealt with."""
RECEIPT_MS = 3_000
"""Enough for receipts to be written, named and sent."""


class Courier(StandIn):
    limits = Limits(summary_ms=20_000, idle_ms=MAX)

    def bring(self, peer, mail):
        """Send it as it is, whatever the node holds."""
        radio, addr = self.node.transport, f"udp:{peer}"
        for frame in wire.frames_of(mail, radio.mtu_for(addr)):
            assert radio.send(addr, wire.encode(self.node.id, frame))
        self.wake()


class RobotDriver:
    """`long` makes each message one of two halves."""

    def __init__(self, long=False):
        self.fleet, self.long = None, long

    def close(self):
        if self.fleet:
            self.fleet.__exit__()

    def run(self, command):
        name, *words = command.split(" ")
        return getattr(self, f"do_{name}")(*words) or []

    def do_format(self, version):
        assert version == "1"

    def do_scenario(self, *_):
        self.close()
        names, calls = ("rover", "mule", "first", "second"), {"rover": ["udp:mule"]}
        self.fleet = Fleet(*names, calls=calls, station=standing_in("mule", kind=Courier))
        self.fleet.watchers.clear()  # They take all mail to have been sent by a robot.
        self.rover, self.mule = self.fleet["rover"], self.fleet["mule"]
        self.rover.reads_mail = False
        for name in names[2:]:
            self.fleet[name].cut_power()
        self.seqs, self.written, self.ids = count(1 << 32), {}, {}
        self.fleet.connect("rover", "mule", path=Path(delay_ms=1))
        self._meet()
        self.due = self.fleet.now

    def do_mail(self, name, *words):
        message = message_of(name, *words)
        if name not in self.written:
            self.written[name] = self._write(name, message)
            self.ids[name] = self.written[name][-1].id.hex()
        self._bring(*(half._replace(age_ms=message.age_ms) for half in self.written[name]))

    def do_lapse(self, *names):
        self.do_cancel(*names, mark=Mark.UNREAD)

    def do_cancel(self, *names, mark=Mark.CANCELLED):
        keys = sorted(Name.of(name).key for name in names)
        for (sender, stream, page), some in groupby(keys, lambda key: (*key[:2], key.number // PAGE)):
            seq, marks = next(self.seqs), {key.number: mark for key in some}
            ends = self.fleet.node_id(sender.decode()), self.fleet.node_id("rover")
            slip = Slip(CANCEL, *ends, self._label(0, seq.to_bytes(8, "big"), 1), None, stream, page, marks)
            self._bring(self._signed(sender, slips.write_slip(slip, seq, 200 * HOUR)))

    def do_wait(self, ms):
        """It makes up for the time that other commands have taken."""
        self.due += int(ms)
        self.fleet.run(max(0, self.due - self.fleet.now))

    def do_restart(self):
        self.rover.kill()
        self.mule.node.terms[self._contact()].features = None
        self.rover.start()
        self._meet()

    def do_done(self, name):
        self.rover.ask({"op": "done", "id": self.ids[name]})

    def do_inbox(self):
        return [mail["value"].strip() + " late" * mail["late"] for mail in self.rover.pages("inbox")]

    def do_marks(self):
        self.fleet.run(RECEIPT_MS)
        node, marks = self.mule.node, {}
        heard = [slip for id, (slip, *_) in node.slips.items() if id in node.trusted]
        for slip in (slip for slip in heard if slip.part == slips.RECEIPT):
            for number, mark in slip.marks.items():
                name = Name(chr(slip.stream[0]), number)
                assert slip.sender == self.fleet.node_id(name.key.sender.decode())
                assert slips.may_rise(marks.get(name, Mark.NONE), mark), f"the mark of {name} fell to {mark}"
                marks[name] = mark
        return [f"{name.letter}{name.number} {marks[name].name.lower()}" for name in sorted(marks)]

    def _contact(self):
        return self.mule.node.contacts.get("udp:rover")

    def _meet(self):
        def has_met():
            return (contact := self._contact()) and self.mule.node.terms[contact].features

        self.fleet.run_until(has_met, 1000, every_ms=STEP_MS)

    def _label(self, flags, stream, number):
        return Label(flags, stream, number, self.mule.node.roster.entry("rover").serial)

    def _signed(self, sender, mail):
        return sign(mail, private_key(self.fleet[sender.decode()].machine.invite.secret, "sign"))

    def _write(self, name, message):
        sender, stream, number = message.key
        value = name.ljust(1000 * self.long).encode()
        halves = envelope.write(
            self.fleet.node_id(sender.decode()),
            next(self.seqs),
            VALUE_MARKER << 48 | message.stamp,
            Dest(self.fleet.node_id("rover"), message.lifetime_ms),
            self._label(message.urgent, stream, number),
            Letter(message.replaces, message.follows, message.topic, value),
            hpke.public_key_of(private_key(self.rover.machine.invite.secret, "mail")),
            name.encode().ljust(32),
        )
        next(self.seqs)  # A head has taken this one.
        return [self._signed(sender, half) for half in halves]

    def _bring(self, *observations):
        for observation in observations:
            self.mule.bring("rover", observation)
        self.fleet.run(STEP_MS)
