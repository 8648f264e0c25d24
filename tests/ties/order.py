"""A real sender and a real recipient that never meet, with what they do in the terms of OrderTrace.tla.

A courier carries nothing of itself, and says to either what a test chooses. Nothing here knows the rules of
order. Letters are numbered as they are written, and each has that number as its value.
"""

from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.station import HOUR
from tines.core import wire
from tines.core.envelope import envelope_of
from tines.core.slip import slip_of
from tines.robot.post.clerk import PostClerk
from tines.robot.post.halves import Halves
from tines.robot.post.letter import read_letter
from tines.robot.settings import RobotSettings

LONG_LIFE_MS, SHORT_LIFE_MS = 100 * HOUR, 3_000


class PostRoad(Fleet):
    def __init__(self, seed=0):
        super().__init__(
            *("sender", "courier", "recipient"),
            seed=seed,
            settings={"courier": RobotSettings(carry=False)},
            calls={"sender": ["udp:courier"], "recipient": ["udp:courier"]},
            synchronised=True,
        )
        self.watchers.clear()  # Here TLC is the judge.
        self.sender, self.courier, self.recipient = self
        self.recipient.reads_mail = False
        self.events, self.ids, self.cancels, self.handed = [], {}, [], []
        self.doomed = {}
        """When the life ends of each letter that will never come."""
        self.stream_has_letters = False
        self._parts, self._by_label, self._expired, self._cursor = {}, {}, set(), None
        for name in "sender", "recipient":
            self.connect("courier", name, path=Path(delay_ms=1))

    def note(self, kind, *arguments):
        self.events.append((kind, self.now, *arguments))

    # The sender

    def write(self, kind="plain", *, is_doomed=False, is_long=False):
        self._note_expiries()
        mail, life_ms = len(self.ids) + 1, SHORT_LIFE_MS if is_doomed else LONG_LIFE_MS
        options, value = {} if kind == "plain" else {kind: True}, str(mail).ljust(1024 * is_long)
        self.ids[mail] = self.sender.send("recipient", "task", value, life_ms, **options)
        store, id = self.sender.store, bytes.fromhex(self.ids[mail])
        parts = [store.stored_mail(part, self.sender.machine.now()) for part in Halves(store).parts_of(id)]
        self._parts[mail] = [(self.now, part) for part in parts]
        label, follows = envelope_of(parts[0]).label, read_letter(store.annex(id)).follows
        self._by_label[label.stream, label.number] = mail
        self.note("Write", kind, self._by_label[follows[:2]] if follows else 0, label.number, life_ms)
        self.stream_has_letters = True
        if is_doomed:
            self.doomed[mail] = self.now + life_ms
        self._collect_cancels()

    def cancel(self, mail):
        self._note_expiries()
        self.sender.call("cancel", id=self.ids[mail])
        self.note("CallBack", mail)
        self._collect_cancels()

    def begin_stream(self, how):
        """By a "restart" or a "wipe"."""
        self.sender.wipe() if how == "wipe" else self.sender.kill()
        self.run(10)  # The model takes it that stamps rise, and after a wipe only the clock sees to that.
        self.sender.start()
        self._note_stream(how)

    def _note_stream(self, how):
        if self.stream_has_letters:
            self.note("NewStream", how)
        self.stream_has_letters = False

    def _note_expiries(self):
        for mail, dies_at in self.doomed.items():
            if self.now > dies_at and mail not in self._expired:
                self._expired.add(mail)
                self.note("Expire", mail)

    def _collect_cancels(self):
        known = {slip.mail.id for _, slip in self.cancels}
        for slip in _slips_at(self.sender):
            if slip.is_cancel and slip.mail.id not in known:
                self.cancels.append((self.now, slip))
                self.note("Cancel", set(self._called_by(slip)), set(self._lapsed_by(slip)))

    def _called_by(self, slip):
        return [self._by_label[slip.stream, n] for n in range(len(slip.marks)) if slip.mark(n)]

    def _lapsed_by(self, slip):
        return [self._by_label[slip.stream, number] for number in slip.lapsed()]

    # The courier

    def bring(self, mail):
        self._say(self.recipient, self._parts[mail])
        self.note("Come", mail)
        self._look()

    def bring_cancel(self, at):
        written_at, slip = self.cancels[at]
        self._say(self.recipient, [(written_at, slip.mail)])
        for mail in self._called_by(slip):
            self.note("HeedCancel", mail)
        for mail in self._lapsed_by(slip):
            self.note("HeedExpiry", mail)
        self._look()

    def bring_receipts(self):
        self.run(100)
        self._say(self.sender, [(self.now, s.mail) for s in _slips_at(self.recipient) if not s.is_cancel])

    def _say(self, to, bodies):
        node, me = self.courier.robot.node, self.node_id("courier")
        self.run_until(lambda: to.robot.node.peers() and self._is_met(to), 90_000, every_ms=10)
        self.courier.wake()  # Its link would add the time since it last looked at the clock.
        self.run(1)
        for since, body in bodies:
            aged = body.with_age(body.age_ms + self.now - since)
            node.transport.send(f"udp:{to.name}", wire.encode(wire.Obs(me, aged)))
        self.courier.wake()
        self.run(8)

    def _is_met(self, station):
        return self.node_id(station.name) in [peer.id for peer in self.courier.robot.node.peers()]

    # The recipient

    def hand_out(self):
        page = self.recipient.call("next_mail", after=self._cursor)
        for item in page["items"]:
            self._cursor = page["after"]
            self.handed.append(int(item["value"]))
            self.note("HandOut", self.handed[-1], item["late"])

    def done(self, mail):
        self.recipient.call("done", id=self.ids[mail])

    def restart_recipient(self):
        self.recipient.kill()
        self.recipient.start()
        self.note("Restart")
        self._look()

    def wait(self, ms):
        """Over a minute, every service is down meanwhile."""
        if ms > 60_000:
            self.sleep(ms)
            self._note_stream("restart")
        else:
            self.run(ms)
        self._look()

    def _look(self):
        inbox = [int(item["value"]) for item in self.recipient.pages("inbox")]
        self.note("Queue", [mail for mail in inbox if mail not in self.handed])


def _slips_at(station):
    kept = PostClerk(station.store, None, None).kept_slips(station.machine.now())
    return [slip_of(one.mail) for one in kept]
