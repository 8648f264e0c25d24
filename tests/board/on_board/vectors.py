"""Runs what test_micropython_keys.py makes of the vectors, and prints a line for each command."""

import gc

from keyed import SEED, Modem, radio_on
from ram_flash import RamFlash
from replay import line, octets
from tines.keys import KeyedNode, TrustError

import tines


class Board(tines.Transport):
    def poll(self):
        return self.queue.pop(0) if self.queue else None

    def send(self, addr, frame):
        pass

    def mtu(self):
        return 1500

    def do_boot(self, id, identity, link="wire"):
        self.node, self.queue, self.modem = None, [tines.Contact(0)], Modem()
        gc.collect()
        store, transport = (
            tines.FlashStore(RamFlash(), random=0),
            self if link == "wire" else radio_on(self.modem),
        )
        self.node = KeyedNode(octets(id), octets(identity), store, transport, seed=SEED, carry=True)
        return ["booted"]

    def do_name(self, name):
        return [self.node.member_id(name)]

    def do_observe(self, topic, value, greeting):
        id = self.node.observe(octets(topic), octets(value), 0)
        for now in range(0, 40_000, 4000):  # it signs once a peer has had its chance to tell the time
            self.queue.append(tines.Received(0, octets(greeting)))
            self.node.poll(now)
        return [self.node.store.get(id, now).to_bytes()]

    def do_send(self, to, topic, value):
        before = set(self.node.store.ids())
        self.node.send(to, octets(topic), octets(value), 60_000, 0)
        return [self.node.store.get(id, 0).to_bytes() for id in self.node.store.ids() if id not in before]

    def do_hear(self, *frames):
        self.queue += [tines.Received(0, octets(frame)) for frame in frames]
        stored = self.node.poll(0)
        errors = [event.error for event in self.node.drain_events() if isinstance(event, tines.Refused)]
        assert all(isinstance(error, TrustError) for error in errors), errors
        return errors[:1] or ["stored" if stored else "passed"]

    def do_inbox(self, after_ms):
        self.node.poll(int(after_ms))
        inbox = [mail for mail in self.node.inbox(int(after_ms)) if mail.sealed]
        return [field for mail in inbox for field in (mail.id, mail.topic, mail.payload, int(mail.urgent))]

    def do_feed(self, data):
        before, self.modem.heard = self.node.transport.dropped(), octets(data)
        while self.modem.heard:
            self.node.poll(0)
        self.node.poll(0)
        after = self.node.transport.dropped()
        return [cause for cause in sorted(after) for _ in range(after[cause] - before.get(cause, 0))]


def run(path):
    board = Board()
    with open(path) as file:
        for command in file:
            words = command.split()
            print("=", line(getattr(board, "do_" + words[0])(*words[1:])))
