"""A real Node on a disk that can fail and a radio that the test controls."""

from collections import deque

from tests.core.air import node_id
from tests.stores.plain import PlainStore
from tines import Busy, MailState, Node, StoreError, Transport
from tines.core import wire


class PowerCut(BaseException):
    """Ends a call at its flush."""


class Disk(PlainStore):
    """`next_flush` is "ok", "fail", "undo" (fail and go back to the last flush) or "cut"."""

    def __init__(self, quota):
        super().__init__()
        self.quota, self.next_flush, self.saved = quota, "ok", ({}, {})

    def insert(self, obs, now, *record):
        if not self.knows(obs.id):
            mail = sum(record.state is not MailState.CLOSED for record in self.records.values())
            self.quota.admit(obs, len(self.bodies) - mail, mail, len(self.records))
        return super().insert(obs, now, *record)

    def flush(self, now):
        how, self.next_flush = self.next_flush, "ok"
        if how == "cut":
            raise PowerCut
        if how == "undo":
            self.go_back()
        if how != "ok":
            raise StoreError("the flush failed")
        self.saved = dict(self.bodies), dict(self.records)

    def go_back(self):
        self.bodies, self.records = map(dict, self.saved)


class Radio(Transport):
    """Takes any frame, except mail while `mail_to` is a set that lacks the address."""

    def __init__(self, mtu):
        self.size, self.arrived, self.sent, self.mail_to = mtu, deque(), [], None

    def poll(self):
        return self.arrived.popleft() if self.arrived else None

    def send(self, addr, frame):
        if self.mail_to is not None and addr not in self.mail_to and frame[1] == wire.Obs.TAG:
            raise Busy
        self.sent.append((addr, frame))

    def mtu(self):
        return self.size


class Robot:
    """Its address is its name in the model."""

    def __init__(self, name, disk, radio, **options):
        self.name, self.disk, self.radio, self.options = name, disk, radio, options
        self.now = self.boots = 0
        self.restart()

    def restart(self):
        self.boots += 1
        self.disk.go_back()
        self.radio.arrived.clear()
        self.node = Node(node_id(self.name), self.boots << 32, self.disk, self.radio, **self.options)
