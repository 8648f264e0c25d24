"""Writes a trace: gives commands to a reference node, and records them with what it answered."""

from tests.traces.driver import line, octets
from tests.traces.reference_driver import ReferenceDriver
from tines_reference import wire
from tines_reference.contact import Limits
from tines_reference.rules import Malformed

LIMITS = {
    "tiny": Limits(2, 3, 2, 2, 4, 3, 4, 200, 3000, 400, 500, 50, 2, 1000, 100, 2000),
    "real": Limits(),
}
QUOTAS = {"tiny": (8, 4, 6), "real": (320, 80, 96)}
NOTHING = wire.Summary(7, bytes(8))
"""The summary of a peer that lacks everything."""


def robot(addr):
    """The id of the node at an address."""
    return bytes([addr + 1]) * 16


def setup(limits, quota):
    """The commands that come before the first boot."""
    return ["format 1", *(line("limit", *item) for item in limits._asdict().items()), line("quota", *quota)]


def gist(data):
    """A frame in a few words."""
    try:
        _, frame = wire.decode(data, wire.Reader.frame)
    except (Malformed, wire.VersionMismatch):
        return "no frame"
    match frame:
        case wire.Summary():
            return f"Summary of {len(frame.bits)} bytes"
        case wire.Observation():
            return f"{'mail' if frame.dest else 'fact'} {frame.id.hex()[:6]}"
        case wire.Frag():
            return f"Frag {frame.place} of {frame.pieces} for {frame.id.hex()[:6]}"
    return f"Ack for {frame.ids[0].hex()[:6]}" + (f" and {len(frame.ids) - 1} more" if frame.ids[1:] else "")


class Recorder(ReferenceDriver):
    """A reference driver that keeps the text of its trace."""

    def __init__(self):
        super().__init__()
        self.lines = []

    def run(self, command):
        output = super().run(command)
        for text in [command, *(f"> {text}" for text in output)]:
            has_frame = text.startswith(("recv ", "> sent "))
            self.lines.append(f"{text}  # {gist(octets(text.split()[-1]))}" if has_frame else text)
        return output


class Script(Recorder):
    """The node at address 0, with the scenario playing all of its peers."""

    def __init__(self, size):
        super().__init__()
        self.size, self.now, self.boots, self.made = size, 1000, 0, 0
        self.of = LIMITS[size]
        for command in setup(self.of, QUOTAS[size]):
            self.run(command)

    def note(self, text):
        self.lines += ["", f"# {text}"]

    def say(self, *words):
        return self.run(line(*words))

    def call(self, name, *words):
        """Make a call at the present time; returns the id if it gives one."""
        output = self.say(name, self.now, *words)
        return octets(output[0][3:]) if output and output[0].startswith("id ") else None

    def boot(self, forwarding="custody", salt=None):
        self.boots += 1
        self.call("boot", robot(0), self.boots << 32, salt, forwarding)

    def fact(self, observer=9, topic=b"t", payload=b"p", age=0, **fields):
        """A fact that nobody has seen yet."""
        self.made += 1
        return wire.Observation(robot(observer), self.made, age, None, topic, payload)._replace(**fields)

    def mail(self, to, lifetime=10**9, **fields):
        return self.fact(dest=wire.Dest(robot(to), lifetime), **fields)

    def post(self, to, lifetime=10**9, payload=b"p"):
        return self.call("observe_to", robot(to), b"t", payload, lifetime)

    def hear(self, addr, *frames, sender=None):
        for frame in frames:
            self.say("recv", addr, wire.encode(robot(addr if sender is None else sender), frame))

    def ack(self, addr, *ids):
        self.hear(addr, wire.Ack(list(ids)))

    def greet(self, *addrs):
        """These peers make themselves known, and ask for nothing."""
        for addr in addrs:
            self.hear(addr, wire.Summary(0, b"\xff\xff"))

    def step(self, wait=0):
        """Poll once; returns whether a frame went."""
        self.now += wait
        output = self.say("poll", self.now)
        if self.node.events:
            self.say("events")
        return bool(output) and output[0].startswith("sent")

    def settle(self, wait=0):
        """Poll until there is nothing to take in or to send."""
        self.now += wait
        while self.step() or self.queue:
            pass

    def give(self, addr, *frames):
        """A peer sends these frames, and the node deals with them."""
        for start in range(0, len(frames), 100):
            self.hear(addr, *frames[start : start + 100])
            self.settle()

    def linger(self, duration, wait, *addrs):
        """Time passes in steps of `wait`, while these peers stay in range and ack nothing."""
        for _ in range(duration // wait):
            self.greet(*addrs)
            self.settle(wait)
