"""Runs a fleet of real Nodes at random, and notes what each does in the terms of CustodyTrace.tla.

It only watches the store, the radio and the events: it knows none of the custody rules.
"""

import random
from contextlib import suppress

from model.runner.bounds import custody_constants
from tests.core.air import node_id
from tests.model.robot import Disk, PowerCut, Radio, Robot
from tines import (
    Contact,
    Delivered,
    Forwarding,
    Limits,
    Lost,
    MailState,
    Quota,
    Received,
    Refused,
    StoreFull,
    TrimPolicy,
)
from tines.core import wire

FORWARDING = {"a": "CUSTODY", "b": "CUSTODY", "c": "EPIDEMIC", "d": "CUSTODY"}
NAMES = {node_id(name): name for name in FORWARDING}
ROUTES = {"m1": "ad", "m2": "bd", "m3": "ca", "m4": "db", "m5": "bb"}
LIFETIME_MS, GRACE_MS = 3_000, 500
QUOTA = Quota(mail=3, mail_records=4)
# Contacts end only when told to, and tables never overflow, so that the recorder sees every record go.
LIMITS = Limits(retry_ms=40, max_backoff_ms=200, idle_ms=10**9, stub_grace_ms=GRACE_MS)
UNSEEN_AGE = -1

CONSTANTS = custody_constants(
    len(FORWARDING),
    ["holding"],
    routes=list(ROUTES.values()),
    lifetime=LIFETIME_MS,
    grace=GRACE_MS,
    bodies=QUOTA.mail,
    records=QUOTA.mail_records,
) | {"Modes": {name: {mode} for name, mode in FORWARDING.items()}}


class WatchedDisk(Disk):
    """`doing` names the action that closes or removes mail in the call under way."""

    def __init__(self, run, name):
        super().__init__(QUOTA)
        self.run, self.name, self.doing = run, name, None

    def insert(self, obs, now, *record):
        if obs.dest is None:
            return super().insert(obs, now, *record)
        mail = self.run.mail.setdefault(obs.id, obs.topic.decode())
        peer = self.run.robots[self.name].radio.peer
        if is_new := super().insert(obs, now, *record):
            self.run.note(*(("Receive", peer, self.name, mail, obs.age_ms) if peer else ("Send", mail)))
        return is_new

    def purge(self, now):
        before = dict(self.records)
        purged = super().purge(now)
        for id in purged:
            # The model closes an inbox copy before it removes the stub.
            steps = 2 if before[id].state is MailState.INBOX and id not in self.records else 1
            for _ in range(steps):
                self.run.note("Expire", self.name, self.run.mail[id])
        return purged

    def advance(self, id, state):
        if self.doing and self.contains(id):
            self.run.note(self.doing, self.name, self.run.mail[id])
        super().advance(id, state)

    def flush(self, now):
        if self.next_flush == "ok":
            self.run.note("Flush", self.name)
        elif self.next_flush != "cut":
            self.run.note("FlushFails", self.name, self.next_flush == "undo")
        super().flush(now)


class WatchedRadio(Radio):
    """`peer` sent the frame being handled, and `copies` lists the mail that this poll has heard."""

    def __init__(self, run, name, mtu):
        super().__init__(mtu)
        self.run, self.name, self.peer, self.copies = run, name, None, []

    def poll(self):
        for event in self.run.robots[self.name].node.drain_events():
            if isinstance(event, Delivered) and event.id in self.run.mail:
                self.run.note("Acked", NAMES[event.peer], self.name, self.run.mail[event.id])
            elif isinstance(event, Refused) and isinstance(event.error, StoreFull):
                self.run.note("Refuse", self.peer, self.name, self.run.mail[event.id])
        event, self.peer = super().poll(), None
        if isinstance(event, Received):
            self.peer = event.addr
            if mail := self.run.mail_in(wire.decode(event.frame)):
                self.copies.append((event.addr, self.name, mail))
        elif event is not None:
            self.run.note("Part", self.name, event.addr)
        return event


class Run:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.events, self.mail, self.flying, self.unsent = [], {}, [], list(ROUTES)
        mtu = self.random.choice([85, 1400])
        self.robots = {
            name: Robot(
                name,
                WatchedDisk(self, name),
                WatchedRadio(self, name, mtu),
                forwarding=Forwarding[mode],
                limits=LIMITS,
                sync=self.random.random() < 0.8,
            )
            for name, mode in FORWARDING.items()
        }
        self.last_held = {}

    def note(self, *event):
        self.events.append(event)

    def mail_in(self, frame):
        if isinstance(frame, wire.Obs):
            return self.mail.get(frame.observation.id)
        return self.mail.get(frame.id) if isinstance(frame, wire.Frag) else None

    def record(self, steps):
        weights = {
            self.poll: 60,
            self.meet: 6,
            self.tick: 12,
            self.write: 4,
            self.observe: 0.5,
            self.trim: 0.5,
            self.done: 0.5,
            self.crash: 0.5,
            self.wipe: 0.3,
        }
        for step in self.random.choices(list(weights), list(weights.values()), k=steps):
            robot = self.random.choice(list(self.robots.values()))
            step(robot)
            self.note_store(robot)
        return self.events

    def note_store(self, robot):
        inbox = {self.mail[obs.id] for obs in robot.node.inbox(robot.now)}
        records = robot.disk.records.values()
        held = [(record.id, record.state, record.born) for record in records], inbox
        if held != self.last_held.get(robot.name):
            self.last_held[robot.name] = held
            copies = {(self.mail[r.id], r.state.name, robot.now - r.born) for r in records}
            self.note("Holds", robot.name, copies, inbox)

    def poll(self, robot):
        radio = robot.radio
        for flight in [flight for flight in self.flying if flight[0] == robot.name]:
            luck = self.random.random()
            if 0.1 < luck < 0.7:
                radio.arrived.append(flight[1])
            if luck < 0.6:  # lost below 0.1, duplicated from 0.6, and late from 0.7
                self.flying.remove(flight)
        robot.disk.next_flush = self.random.choices(["ok", "fail", "undo", "cut"], [85, 5, 5, 5])[0]
        radio.copies.clear()
        try:
            robot.node.poll(robot.now)
        except PowerCut:
            return self.crash(robot)
        finally:
            robot.disk.next_flush = "ok"
        for copy in dict.fromkeys(radio.copies):
            self.note("Arrived", *copy)
        self.note_sent(robot)
        for _ in range(self.random.randrange(5)):
            robot.node.poll(robot.now)
            self.note_sent(robot)

    def note_sent(self, robot):
        for addr, data in robot.radio.sent:
            frame = wire.decode(data)
            if mail := self.mail_in(frame):
                age = frame.observation.age_ms if isinstance(frame, wire.Obs) else UNSEEN_AGE
                self.note("Offer", robot.name, addr, mail, age)
            elif isinstance(frame, wire.IdList):
                kind = "ack" if isinstance(frame, wire.Ack) else "holding"
                for id in frame.ids:
                    if id in self.mail:
                        self.note("Reply", kind, robot.name, addr, self.mail[id])
            self.flying.append((addr, Received(robot.name, data)))
        robot.radio.sent.clear()

    def meet(self, robot):
        """Only one side is told. A poll of its own keeps the end of a contact apart from its arrivals."""
        peer = self.random.choice([name for name in self.robots if name != robot.name])
        robot.radio.arrived.append(self.random.choice([Contact, Lost])(peer))
        robot.node.poll(robot.now)
        self.note_sent(robot)

    def tick(self, robot):
        ms = self.random.choices([30, 300], [9, 1])[0]
        off = {robot.name} if self.random.random() < 0.2 else set()
        self.note("Tick", ms, off)
        for awake in self.robots.keys() - off:
            self.robots[awake].now += ms

    def write(self, robot):
        for mail in [mail for mail in self.unsent if ROUTES[mail][0] == robot.name][:1]:
            with suppress(StoreFull):
                payload = bytes(self.random.choice([0, 60]))
                robot.node.observe_to(
                    node_id(ROUTES[mail][1]), mail.encode(), payload, LIFETIME_MS, robot.now
                )
                self.unsent.remove(mail)

    def observe(self, robot):
        robot.node.observe(b"door", b"open", robot.now)

    def trim(self, robot):
        robot.node.next_poll(robot.now)  # so that the purge is not taken for the trim
        robot.disk.doing = "Trim"
        robot.node.trim(TrimPolicy(max_count=self.random.randrange(3)), robot.now)
        robot.disk.doing = None

    def done(self, robot):
        robot.node.next_poll(robot.now)
        robot.disk.doing = "Done"
        if robot.disk.records:
            robot.node.done(self.random.choice(list(robot.disk.records)), robot.now)
        robot.disk.doing = None

    def crash(self, robot):
        self.note("Crash", robot.name)
        robot.restart()

    def wipe(self, robot):
        """The radios do their duty: nothing from before reaches the robot, and its peers part from it."""
        self.note("Wipe", robot.name)
        robot.disk.saved = {}, {}
        robot.restart()
        self.flying = [(to, event) for to, event in self.flying if robot.name not in (to, event.addr)]
        for peer in self.robots.values():
            if peer is not robot:
                peer.radio.arrived.append(Lost(robot.name))
                peer.node.poll(peer.now)
                self.note_sent(peer)
