"""For tests of the recipient. The base writes to the rover, and the mule brings what a test chooses."""

from itertools import count

from tests.stack.fleet import Fleet
from tests.stack.forgeries import signed_by
from tests.stack.meetings import FailingStation
from tests.stack.network import Path
from tests.stack.station import HOUR
from tines import Dest, Observation
from tines.core import wire
from tines.core.envelope import TOPIC, Label, Part, envelope_of
from tines.core.slip import PAGE, Mark, slip_of, slip_payload
from tines.robot.post.clerk import PostClerk
from tines.robot.post.halves import Halves
from tines.robot.settings import RobotSettings

DAY = 24 * HOUR
LONG = 1000


class Yard(Fleet):
    """Messages go by their values. `write` makes one, and nothing moves it but `bring`."""

    def __init__(self, room=None, to="rover", **options):
        settings = {"rover": RobotSettings(max_mail=room)} if room else {}
        calls = {"rover": ["udp:mule"]}
        super().__init__(
            "base", "mule", "rover", settings=settings, calls=calls, station=FailingStation, **options
        )
        self.base, self.mule, self.rover = self
        self.rover.reads_mail, self.to = False, to
        self.ids, self.parts, self.written_at, self._seqs = {}, {}, {}, count(7 << 32)
        self.connect("mule", "rover", path=Path(delay_ms=1))

    def write(self, *names, topic="pump", lifetime_ms=HOUR, size=0, **flags):
        request = {"op": "send", "to": self.to, "topic": topic, "lifetime_ms": lifetime_ms, **flags}
        replies = self.base.ask(*(request | {"value": name.ljust(size)} for name in names))
        store, now = self.base.store, self.base.machine.now()
        for name, reply in zip(names, replies, strict=True):
            self.ids[name], self.written_at[name] = reply["id"], self.now
            parts = Halves(store).parts_of(bytes.fromhex(reply["id"]))
            self.parts[name] = [store.stored_mail(part, now) for part in parts]

    def bring(self, *names, parts=slice(None)):
        self.say(
            *(part.with_age(self.now - self.written_at[n]) for n in names for part in self.parts[n][parts])
        )

    def cancel(self, *names):
        """Bring a cancel that marks these alone, which are of one page."""
        self.say(self.cancel_of(*names))

    def cancel_of(self, *names):
        labels, seq = [self.label(name) for name in names], next(self._seqs)
        self.promises._call_back(self.base, [self.promises.mail[bytes.fromhex(self.ids[n])] for n in names])
        places = {label.number % PAGE for label in labels}
        marks = bytes(Mark.CANCELLED * (at in places) for at in range(max(places) + 1))
        board, rover = None if self.to == "rover" else self.node_id(self.to), self.node_id("rover")
        label = Label(0, seq.to_bytes(8, "big"), 1, self.authority.roster.entries()[rover].serial)
        payload = slip_payload(Part.CANCEL, label, board, labels[0].stream, labels[0].number // PAGE, marks)
        slip = Observation(self.node_id("base"), seq, 0, None, TOPIC, payload, Dest(rover, 7 * DAY + HOUR))
        return signed_by(self.base, slip)

    def say(self, *observations):
        node, me = self.mule.robot.node, self.node_id("mule")
        self.run_until(lambda: self.rover.robot.node.peers() and node.peers(), 90_000, every_ms=10)
        self.mule.wake()  # Its link would add the time since it last looked at the clock.
        self.run(1)
        for one in observations:
            node.transport.send("udp:rover", wire.encode(wire.Obs(me, one)))
            self.mule.wake()
            self.run(5)

    def wait(self, ms):
        """Apart, which costs far less."""
        self.part()
        self.run(ms)
        self.connect("mule", "rover", path=Path(delay_ms=1))

    def restart(self, end="kill"):
        """The mule too, so that they meet again at once."""
        getattr(self.rover, end)()
        self.mule.kill()
        self.mule.start()
        self.rover.start()
        self.run(100)

    def label(self, name):
        return envelope_of(self.parts[name][0]).label

    def inbox(self):
        return list(map(text_of, self.rover.pages("inbox")))

    def done(self, *names):
        for name in names:
            self.rover.call("done", id=self.ids[name])

    def why(self, name):
        return self.rover.call("message", id=self.ids[name])["why"]

    def marks(self, ms=1500):
        """What the rover's receipts that have reached the mule say, by then."""
        self.run(ms)
        said = {}
        for receipt in receipts_at(self.mule):
            for name in self.ids:
                mark = receipt.mark(self.label(name).number) * (receipt.stream == self.label(name).stream)
                if said.get(name, Mark.NONE).rises_to(Mark(mark)):
                    said[name] = Mark(mark)
        return {name: mark.name.lower() for name, mark in said.items()}


class Reader:
    """One iterator of a client."""

    def __init__(self, station):
        self.station, self.after = station, None

    def take(self, most=None):
        taken = []
        while len(taken) != most and (page := self.station.call("next_mail", after=self.after))["items"]:
            self.after = page["after"]
            taken += map(text_of, page["items"])
        return taken


def text_of(mail):
    return mail["value"].strip() + " late" * mail["late"]


def receipts_at(station):
    kept = PostClerk(station.store, None, None).kept_slips(station.machine.now())
    return [slip for slip in (slip_of(one.mail) for one in kept) if not slip.is_cancel]
