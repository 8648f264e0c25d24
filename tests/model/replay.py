"""Repeats the model's transitions on real Nodes, with one message."""

from collections import defaultdict, deque
from contextlib import suppress
from functools import cache

from model.runner import tlc
from model.runner.checks import Check, faults_of
from model.runner.values import Record, from_tla
from tests.core.air import node_id
from tests.model.robot import Disk, PowerCut, Radio, Robot
from tines import Contact, Delivered, Expired, Forwarding, Limits, Lost, Quota, Received, Refused, TrimPolicy
from tines.core import wire

MAIL = "m1"
# The few milliseconds that resends need never add up to a tick.
TICK_MS = 1_000_000
NEVER_MS = 10**12


class Graph:
    """Every transition of a configuration. States are numbers, and 0 is the first."""

    def __init__(self, constants, module="CustodyEdges", spec="EdgeSpec"):
        self.constants, self.states, self.edges = constants, [], defaultdict(list)
        config = tlc.Config(module, constants, ["AlwaysHeld"], spec=spec, view="EdgeView")
        outcome = tlc.run(config, brief=True)
        assert faults_of(Check("edges", config), outcome) == []
        numbers = {}

        @cache
        def number(text):
            state = from_tla(text)
            if state not in numbers:
                numbers[state] = len(self.states)
                self.states.append(state)
            return numbers[state]

        for line in dict.fromkeys(outcome.output.replace('\\"', '"').splitlines()):
            if line.startswith('"edge '):
                source, step, target = line[len('"edge ') : -1].split(" ; ")
                edges, edge = self.edges[number(source)], (from_tla(step), number(target))
                if edge not in edges:
                    edges.append(edge)
        assert len(self.states) == outcome.states

    def walks(self):
        """Paths from the first state that between them take every edge."""
        paths, queue = {0: []}, deque([0])
        while queue:
            state = queue.popleft()
            for step, target in self.edges[state]:
                if target not in paths:
                    paths[target] = [*paths[state], (step, target)]
                    queue.append(target)
        # Edges that stay in their state go last, to be popped first.
        left = {state: sorted(self.edges[state], key=lambda edge: edge[1] == state) for state in paths}
        for start, path in paths.items():
            while left[start]:
                walk, state = list(path), start
                while left[state]:
                    walk.append(left[state].pop())
                    state = walk[-1][1]
                yield walk

    def replay(self):
        """Take every edge, and try in every state what the model forbids there."""
        unvisited = set(range(len(self.states)))
        for walk in self.walks():
            fleet = Fleet(self.constants, self.states[0])
            for taken, (step, target) in enumerate(walk, 1):
                try:
                    fleet.take(step, self.states[target])
                    if target in unvisited:
                        unvisited.remove(target)
                        fleet.try_forbidden([step for step, _ in self.edges[target]])
                except AssertionError as error:
                    steps = "\n".join(str(step) for step, _ in walk[:taken])
                    raise AssertionError(f"{error}\nafter {steps}") from error


class Fleet:
    """Has a method for each action. `model` is the model's state before it and `goal` the one after."""

    def __init__(self, constants, model):
        self.constants, self.model, self.goal, self.frames, self.id = constants, model, model, {}, None
        self.sync = "holding" in constants["Faults"]
        timers = dict.fromkeys(["summary_ms", "digest_ms", "idle_ms"], NEVER_MS)
        grace_ms = max(1, constants["Grace"] * TICK_MS)
        limits = Limits(retry_ms=1, quick_tries=1, max_backoff_ms=1, stub_grace_ms=grace_ms, **timers)
        self.robots = {
            name: Robot(
                name, Disk(Quota()), Radio(1400), forwarding=Forwarding[mode], limits=limits, sync=self.sync
            )
            for name, (mode,) in constants["Modes"].items()
        }

    def take(self, step, goal):
        self.goal = goal
        getattr(self, step[0])(*step[1:])
        self.model = goal
        for name, robot in self.robots.items():
            # The model takes a poll, and a purge, in several steps.
            if not robot.radio.arrived and name in goal["purged"]:
                assert self.copy_in(robot.disk.records, robot) == self.modelled(goal["store"], name), name
                assert self.copy_in(robot.disk.saved[1], robot) == self.modelled(goal["disk"], name), name
                if name == self.constants["To"][MAIL]:
                    assert bool(robot.node.inbox(robot.now)) == bool(goal["inbox"])

    def copy_in(self, records, robot):
        record = records.get(self.id)
        return record and (record.state.name, (robot.now - record.born) // TICK_MS)

    def modelled(self, stores, name):
        copy = stores[name][MAIL]
        return None if copy["state"] == "NONE" else (copy["state"], self.goal["clock"] - copy["born"])

    def try_forbidden(self, allowed):
        model = self.model
        if model["store"] != model["disk"]:
            return
        for name in model["purged"]:
            for peer in self.robots.keys() - {name}:
                if ("Offer", name, peer, MAIL) not in allowed and {name, peer} != self.constants["Apart"]:
                    assert not self.offers(name, peer), f"{name} offered to {peer}"
        handled = {step[1] for step in allowed if step[0] != "Lose"}
        for frame in model["net"] - handled:
            if frame["to"] in model["purged"]:
                self.deliver(frame)
                assert self.poll(frame["to"]) == ({}, []), f"{frame} had an effect"
        self.take(("stay",), model)

    def stay(self):
        pass

    def remembers(self, name, peer):
        return (name, peer, MAIL) in self.model["given"] | self.model["offered"]

    def greet(self, name, peer, afresh=False):
        """Have a contact open, with the peer's id known."""
        robot, sender = self.robots[name], node_id(peer)
        if afresh or all(known.addr != peer for known in robot.node.peers()):
            plain, digest = (
                wire.Summary(sender, 0, bytes(8)),
                wire.Digest(sender, 0, 0, bytes(16), *[None] * 3),
            )
            robot.radio.arrived += [
                Contact(peer),
                Received(peer, wire.encode(digest if self.sync else plain)),
            ]

    def deliver(self, frame, afresh=False):
        self.greet(frame["to"], frame["from"], afresh)
        self.robots[frame["to"]].radio.arrived.append(Received(frame["from"], self.frames[frame]))

    def poll(self, name, offer_to=()):
        """Poll until it is quiet. Returns what it sent, as the model's frames, and its events."""
        robot, frames = self.robots[name], {}
        # A resend changes nothing in the model, and holding one back would block the replies behind it.
        robot.radio.mail_to = {peer for n, peer, _ in self.model["offered"] if n == name} | set(offer_to)
        while True:
            robot.node.poll(robot.now)
            if not robot.radio.sent:
                return frames, robot.node.drain_events()
            peer, data = robot.radio.sent.pop()
            sent, frame = wire.decode(data), {"from": name, "to": peer, "mail": MAIL}
            if isinstance(sent, wire.IdList):
                frames[Record(frame, kind=type(sent).__name__.lower(), age=0)] = data
            elif isinstance(sent, wire.Obs) and peer in offer_to:
                frames[Record(frame, kind="mail", age=sent.observation.age_ms // TICK_MS)] = data

    def offers(self, name, peer):
        # Within one contact a node does not offer again what was answered, though the model may.
        self.greet(name, peer, afresh=not self.remembers(name, peer))
        frames = {}
        for _ in range(2):
            self.robots[name].now += 1
            frames |= self.poll(name, [peer])[0]
        return frames

    def expect(self, frames, kind, name, peer):
        assert [(frame["kind"], frame["from"], frame["to"]) for frame in frames] == [(kind, name, peer)]
        assert self.model["net"] | frames.keys() == self.goal["net"]
        self.frames |= frames

    def Send(self, name, to, _mail):
        robot, lifetime_ms = self.robots[name], self.constants["Lifetime"] * TICK_MS + TICK_MS // 2
        self.id = robot.node.observe_to(node_id(to), b"task", b"", lifetime_ms, robot.now)

    def Offer(self, name, peer, _mail):
        self.expect(self.offers(name, peer), "mail", name, peer)

    def Receive(self, frame, age):
        # A whole frame stands in for fragments that took time to come together.
        obs = wire.decode(self.frames[frame]).observation
        aged = obs.with_age(obs.age_ms + (age - frame["age"]) * TICK_MS)
        self.frames[Record(frame, age=age)] = wire.encode(wire.Obs(node_id(frame["from"]), aged))
        self.deliver(Record(frame, age=age))

    def Refuse(self, frame):
        disk = self.robots[frame["to"]].disk
        disk.quota = Quota(mail=0)
        self.deliver(frame)
        frames, events = self.poll(frame["to"])
        assert frames == {} and [type(event) for event in events] == [Refused]
        disk.quota = Quota()

    def reply(self, frame, kind):
        name, peer = frame["to"], frame["from"]
        self.deliver(frame, afresh=not self.remembers(name, peer))
        self.expect(self.poll(name)[0], kind, name, peer)

    def Ack(self, frame):
        self.reply(frame, "ack")

    def Holding(self, frame):
        self.reply(frame, "holding")

    def Release(self, frame, _mode=None):
        name = frame["to"]
        self.deliver(frame)
        if self.goal["store"][name] == self.goal["disk"][name]:  # so no flush will follow
            accepted = [Delivered(node_id(frame["from"]), self.id)] if frame["kind"] == "ack" else []
            assert self.poll(name) == ({}, accepted)

    Close = Desist = Release

    def Flush(self, name):
        self.poll(name)

    def FlushFails(self, name, undo):
        robot = self.robots[name]
        robot.disk.next_flush, robot.radio.mail_to = "undo" if undo else "fail", set()
        robot.node.poll(robot.now)
        assert robot.disk.next_flush == "ok", "it did not flush"
        assert not [data for _, data in robot.radio.sent if isinstance(wire.decode(data), wire.IdList)]
        robot.radio.sent.clear()
        robot.node.drain_events()

    def Crash(self, name):
        robot = self.robots[name]
        if robot.radio.arrived:
            robot.disk.next_flush = "cut"
            with suppress(PowerCut):
                robot.node.poll(robot.now)
            assert robot.disk.next_flush == "ok" and not robot.radio.sent
        robot.restart()

    def Part(self, name, peer):
        robot = self.robots[name]
        robot.radio.arrived.append(Lost(peer))
        self.poll(name)

    def Done(self, name, _mail):
        assert self.robots[name].node.done(self.id, self.robots[name].now)

    def Trim(self, name, _mail):
        assert self.robots[name].node.trim(TrimPolicy(max_count=0), self.robots[name].now) == 1

    def Expire(self, name, _mail):
        robot = self.robots[name]
        robot.node.next_poll(robot.now)
        if self.model["store"][name][MAIL]["state"] == "INBOX":
            assert Expired(self.id, b"", b"") in robot.node.drain_events(), "it expired in silence"

    def Tick(self, off):
        for name in self.robots.keys() - off:
            self.robots[name].now += TICK_MS
