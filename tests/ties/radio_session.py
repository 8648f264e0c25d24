"""Sessions begin and end among real radio links and a leaf. RadioSessionTrace.tla reads this."""

from collections import Counter, deque

from tests.links.medium import KEY
from tests.radio.bare import QUICK
from tests.stack.stand_in import roster_of
from tests.ties.ether import Ether
from tines import Contact, Received
from tines.links.radio.packets import ACCEPT, ALONE, HELLO, KIND, LABEL, LEAF, OPEN, OVER, RECORD, GreetingKey
from tines_reference.introduction import read_introduction
from tines_reference.radio_station import Station
from tines_reference.radio_stream import cut
from tines_reference.roster import Upgrade

ROBOTS, THE_LEAF = "ab", "l"
KINDS = {HELLO: "Hello", OPEN: "Open", ACCEPT: "Accept", RECORD: "Record"}


class Leaf:
    """The reference's station, as a leaf that keeps one Accept for each instance."""

    def __init__(self, story):
        gate, self.story, self.name = story.barn.gate(THE_LEAF), story, THE_LEAF
        upgrade = Upgrade(roster_of(gate.members.invite), frozenset(), frozenset())
        me = read_introduction(gate.introduce())
        self.station = Station(KEY, me, gate.secret, upgrade, LEAF, story.random.randbytes)
        self.instance, self.due_at, self.reply, self.handed = (
            self.station.instance,
            story.now,
            None,
            Counter(),
        )

    def hear(self, packet):
        """Returns whether it was dropped as stale."""
        station = self.station
        for kind, *rest in (events := station.hear(packet)):
            if kind == "sent":
                self.reply = lambda accept=rest[0]: accept
            elif kind == "contact":
                self.handed[rest[0]] = 0
                station.sessions[rest[0]].chunks += cut([b"\1frame"], 64)
            elif kind == "frame":
                self.handed[next(iter(station.sessions))] += 1
        station.accepted = list({one.session.instance: one for one in station.accepted}.values())
        for to, session in station.sessions.items():
            if packet[0] == RECORD | OVER and packet[LABEL] == session.receiving.label:
                self.reply = lambda to=to: station.record(to, RECORD, 0, 0)
        self.due_at = self.story.now if self.reply else self.due_at
        return ("dropped", "stale") in events

    def speak(self):
        reply, self.reply, self.due_at = self.reply, None, self.story.now + self.story.random.randrange(8000)
        return reply() if reply else None if self.station.sessions else self.station.hello()

    def quit(self):
        self.station.sessions, self.reply = {}, None

    def state(self):
        accepts = {one.session.instance for one in self.station.accepted}
        return {}, accepts, {instance: self.handed[instance] for instance in self.station.sessions}

    def addressee(self, _):
        return next(iter(self.station.sessions))


class Robot:
    """A real link. It sends one frame in each session."""

    def __init__(self, story, node):
        self.story, self.node, self.link, self.handed = story, node, node.link, Counter()
        self.name, self.instance = node.name, node.instance

    def hear(self, packet):
        stale = self.link._drops["stale"]
        self.story.hear(self.node, packet)
        self.story.take_events(self.node)
        for event in self.node.events:
            instance = int(event.addr.partition("#")[2], 16)
            if type(event) is Contact:
                self.handed[instance], self.node.queued[event.addr] = 0, deque(self.node.frames(1, 1))
            self.handed[instance] += type(event) is Received
        self.node.events.clear()
        return self.link._drops["stale"] > stale

    def quit(self):
        if sessions := list(self.link._sessions.by_instance.values()):
            self.link._end(self.story.random.choice(sessions))
            self.node.due_at = self.story.now

    def state(self):
        """Its Opens that have gone, its Accepts, and how many frames each session has handed over."""
        handshakes = self.link._handshakes
        opens = {instance: one.challenge for instance, one in handshakes._openings.items() if one.challenge}
        return (
            opens,
            set(handshakes.accepted),
            {it: self.handed[it] for it in self.link._sessions.by_instance},
        )

    def addressee(self, record):
        sessions = self.link._sessions.by_instance.values()
        return next(one.instance for one in sessions if one._sealer.label == record[LABEL])


class Story(Ether):
    """All are in range. `loss` and `taping` are shares of the packets. Those in `lost` are lost too."""

    def __init__(self, seed):
        super().__init__(seed, QUICK, ROBOTS + THE_LEAF)
        self.stations, self.instances, self.lives, self._before = {}, {}, Counter(), {}
        self.tape, self.taping, self.lost = [], 0.3, ()
        for name in (*ROBOTS, THE_LEAF):
            self._boot(name)

    def at_random(self, steps):
        weights = {self.go_on: 10, self.play: 8, self.restart: 2, self.quit: 3}
        for step in self.random.choices(list(weights), list(weights.values()), k=steps):
            step()
        return self.events

    def go_on(self):
        """For a few packets."""
        self.loss, until = self.random.choice([0, 0.2, 0.5]), len(self.events) + self.random.randint(1, 12)
        while len(self.events) < until:
            leaf = self.stations[THE_LEAF]
            self.run(leaf.due_at - self.now, lambda leaf=leaf: leaf.reply or len(self.events) >= until)
            if leaf.due_at <= self.now and (packet := leaf.speak()):
                self.on_air(leaf, packet)

    def play(self):
        if self.tape:
            index = self.random.choice([len(self.tape) - 1, self.random.randrange(len(self.tape))])
            self._deliver(*self.tape[index], "Play", index + 1)

    def losing(self, *lost, until):
        """Each is a sender and a kind. `until` is given the Opens, Accepts and sessions of a, and of b."""
        self.lost = lost
        self.run(120_000, lambda: until(*(self.stations[name].state() for name in ROBOTS)))

    def restart(self, name=None):
        name = name or self.random.choice(list(self.stations))
        self.lives[name] += 1
        self.note("Restart", name)
        self._boot(name)

    def quit(self):
        station = self.random.choice(list(self.stations.values()))
        station.quit()
        self.on_timers(station)

    def on_timers(self, node):
        (opens, _, sessions), now = self._before[node.name], self.stations[node.name].state()
        for kind, instances in (
            ("Quit", sessions.keys() - now[2].keys()),
            ("GiveUp", [instance for instance in opens if opens[instance] is not now[0].get(instance)]),
            ("HeedHello", [instance for instance in now[0] if now[0][instance] is not opens.get(instance)]),
        ):
            self.events += [(kind, node.name, self.instances[instance]) for instance in sorted(instances)]
        self._before[node.name] = now

    def on_air(self, sender, packet):
        if (kind := KINDS.get(packet[0] & KIND)) is None:
            for node in self.others(sender):
                if self.random.random() >= self.loss:
                    self.hear(node, packet)
            return
        greeting = None if kind == "Record" else GreetingKey(KEY).read(packet)
        if kind == "Hello":
            to = bool(greeting.flags & ALONE)
        else:
            to = self.instances[greeting.to if greeting else self.stations[sender.name].addressee(packet)]
        if is_taped := self.random.random() < self.taping:
            self.tape.append((sender.name, packet))
        self._deliver(sender.name, packet, kind, sender.name, to, is_taped)

    def _deliver(self, sender, packet, *event):
        hearers = set()
        for name, station in self.stations.items():
            if name != sender and self.random.random() >= self.loss and (sender, event[0]) not in self.lost:
                is_stale = station.hear(packet)
                hearers |= set() if is_stale and packet[0] & KIND == OPEN else {name}
        self.note(*event, hearers)
        self._before = {name: station.state() for name, station in self.stations.items()}
        self.note("Holds", {name: self._in_the_models_terms(*state) for name, state in self._before.items()})

    def _in_the_models_terms(self, opens, accepts, sessions):
        name = self.instances.__getitem__
        return (
            {*map(name, opens)},
            {*map(name, accepts)},
            {(name(it), frames) for it, frames in sessions.items()},
        )

    def _boot(self, name):
        if name == THE_LEAF:
            station = Leaf(self)
        else:
            while self.start(name).instance >> 31 != ROBOTS.index(name):
                pass  # In the model a has the lower instance, in every life.
            station = Robot(self, self.nodes[name])
        self.stations[name], self._before[name] = station, station.state()
        self.instances[station.instance] = name, self.lives[name]
