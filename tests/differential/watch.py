"""A fleet that checks the protocol's promises after every call, from outside its nodes."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.differential.fleet import Fleet
from tests.fuzz.doubted import check_doubted
from tests.traces import impl_driver, reference_driver
from tests.traces.driver import line, octets
from tests.traces.script import robot
from tines_reference import spread_wire, sync_wire, wire
from tines_reference.rules import Malformed

CHANGES = {"boot", "poll", "observe", "observe_to", "done", "trim"}
OPTIONAL = sync_wire.Frame | sync_wire.Company
SERVICE_ONLY = sync_wire.Time | sync_wire.Bookmark


@dataclass
class View:
    """What is known of one node. Ids are in hex."""

    facts: set = field(default_factory=set)
    mail: dict = field(default_factory=dict)  # to its state
    finished: set = field(default_factory=set)  # mail for it, on which `done` has succeeded
    unread: list = field(default_factory=list)  # queued transport events
    mtus: dict = field(default_factory=dict)
    links: dict = field(default_factory=dict)
    reported_at: dict = field(default_factory=dict)
    flush: str = "ok"
    now: int = 0


def agreed_decoding(data):
    """The frame, or None if it is none. Both codecs must say the same of it."""
    if data[:2] == b"\xa1\x1c":
        check_doubted(data)
    if data[:2] in (b"\xa1\x1b", b"\xa1\x1c"):
        return None  # A Word or a Doubted, which only a robot reads.
    command = line("decode", data)
    spelled = reference_driver.run_vector(command)
    assert impl_driver.run_vector(command) == impl_driver.without_indexes(spelled), command
    try:
        return wire.decode(data, spread_wire.fields)[1]
    except (Malformed, wire.VersionMismatch):
        return None


def observations_in(frame):
    if isinstance(frame, sync_wire.Pack):
        return [fact for _, fact in frame.facts]
    if isinstance(frame, spread_wire.Spare):
        return [frame.mail]
    return [frame] if isinstance(frame, wire.Observation) else []


class WatchedFleet(Fleet):
    """Reads the events and the store after each call, so a `Lockstep` driver compares those too.

    `speakers` are the nodes with sync. Once `honest` is false, forged frames may have lost mail.
    `census` counts what has happened, so that a test can show it was not idle.
    """

    def __init__(self, drivers, limits, quota, modes, speakers=(), honest=True, census=None):
        self.speakers, self.honest = speakers, honest
        self.census = Counter() if census is None else census
        self.views = [View() for _ in drivers]
        self.posted = {}  # id to (recipient, the last moment of its life), until some carrier drops it
        self.signatures = defaultdict(set)  # that each id has come with
        self.fragmented = set()
        super().__init__(drivers, limits, quota, modes)

    def close(self):
        for driver in self.drivers:
            driver.close()

    def poll(self, addr, behind=0):
        if behind:  # A clock that had stood still, and now caught up, would overstate the ages of arrivals.
            self.call(addr, "inbox")
            self.census["ticked backwards"] += 1
        self.census["polled while busy"] += "busy" in self.views[addr].links.values()
        return super().poll(addr, behind)

    def say(self, addr, name, *words):
        view, output = self.views[addr], super().say(addr, name, *words)
        self.census.update(" ".join(row[: 1 + (row[0] == "error")]) for row in output)
        if name in ("contact", "lost", "recv"):
            view.unread.append((name, *words))
        elif name in ("mtu", "link"):
            (view.mtus if name == "mtu" else view.links)[words[0]] = words[1]
        elif name == "flush":
            view.flush = words[0]
        elif words:
            view.now = max(view.now, words[0])
        if name in CHANGES:
            self.after(addr, view, name, words, output)
        return output

    def after(self, addr, view, name, words, output):
        events = super().say(addr, "events")
        self.census.update(f"dropped {row[2]}" if row[0] == "dropped" else row[0] for row in events)
        self.check_store(addr, view, name)
        if name == "boot":
            view.unread, view.reported_at = [], {}
        elif name == "observe_to" and output[0][0] == "id":
            self.posted[output[0][1]] = words[1], self.now + words[4]
        elif name == "done" and not output:
            view.finished |= {line(words[1])} & view.mail.keys()
        elif name == "poll":
            self.check_intake(addr, view, events)
            sent = [row[1:] for row in output if row[0] == "sent"]
            assert len(sent) <= 1
            for peer, frame in sent:
                self.check_frame(addr, view, int(peer), octets(frame))
        if self.honest:
            self.check_custody()

    def check_store(self, addr, view, name):
        facts, mail = set(), {}
        for kind, id, *rest in super().say(addr, "store", view.now):
            if kind == "fact":
                facts.add(id)
                continue
            mail[id], to, age, lifetime = rest
            self.census[mail[id]] += 1
            assert mail[id] == "closed" or int(age) <= int(lifetime), "expired mail is stored"
            assert mail[id] != "inbox" or to == robot(addr).hex(), "another node's mail is shown"
            assert mail[id] != "inbox" or not self.honest or id not in view.finished, "mail is shown twice"
            if name in ("done", "trim") and (view.mail.get(id), mail[id]) == ("carried", "closed"):
                self.posted.pop(id, None)
        if name not in ("trim", "boot") and view.flush != "undo":
            assert view.facts <= facts, "a fact was lost"
        self.census["lost in a crash"] += name == "boot" and not view.facts <= facts
        view.facts, view.mail = facts, mail

    def check_custody(self):
        for id, (to, alive_until) in self.posted.items():
            held = any(view.mail.get(id) == "carried" for view in self.views)
            arrived = any(id in self.views[addr].mail for addr in self.addrs if robot(addr) == to)
            assert held or arrived or self.now > alive_until, f"mail {id} has no holder"

    def check_intake(self, addr, view, events):
        taken, view.unread = view.unread[: self.limits.intake], view.unread[self.limits.intake :]
        overflowed = len(events) == self.limits.events
        reported = [int(row[1]) for row in events if row[0] == "dropped"]
        view.reported_at |= dict.fromkeys(range(16) if overflowed else reported, view.now)
        for _, source, data in (event for event in taken if event[0] == "recv"):
            frame = agreed_decoding(data)
            unspoken = SERVICE_ONLY if addr in self.speakers else SERVICE_ONLY | OPTIONAL
            unspoken |= SERVICE_ONLY if self.modes[addr] == "spread" else spread_wire.Frame
            if frame is None or isinstance(frame, unspoken):
                quiet = view.now - view.reported_at.get(source, -self.limits.drop_report_ms)
                assert quiet < self.limits.drop_report_ms, "a rejected frame was not reported"
            for observation in observations_in(frame):
                self.signatures[observation.id].add(observation.sig)
            if isinstance(frame, wire.Frag):
                self.fragmented.add(frame.id)
            elif isinstance(frame, spread_wire.SpareFrag):
                self.fragmented.add(frame.frag.id)
        for id in (octets(row[1]) for row in events if row[0] == "stored"):
            for _, body in super().say(addr, "get", view.now, id):
                self.check_signature(wire.decode_observation(octets(body)))

    def check_signature(self, observation):
        # What came in fragments is checked only by comparison with the reference, which joins them too.
        came_with = self.signatures.get(observation.id, set())
        if observation.id not in self.fragmented:
            own = observation.sig is None and observation.observer in map(robot, self.addrs)
            assert observation.sig in came_with or own, "a signature was changed"

    def check_frame(self, addr, view, peer, data):
        assert len(data) <= view.mtus.get(peer, 1500), "a frame is above the MTU"
        frame = agreed_decoding(data)
        assert frame, "a malformed frame was sent"
        assert not isinstance(frame, SERVICE_ONLY), "a node sent a frame of a feature that it lacks"
        self.census[type(frame).__name__] += 1
        for observation in observations_in(frame):
            self.check_signature(observation)
        if not self.honest:
            return
        if isinstance(frame, OPTIONAL):
            assert addr in self.speakers and peer in self.speakers, "an optional frame went to a plain node"
        if isinstance(frame, wire.Observation | wire.Frag) and (id := frame.id.hex()) not in view.facts:
            assert view.mail.get(id) in ("carried", "released", "spare"), "mail was offered that is not held"
        if isinstance(frame, spread_wire.Frame):
            assert self.modes[addr] == self.modes[peer] == "spread", (
                "a frame went to a node without its feature"
            )
