"""Notes what nodes without sync do, for `model/ties/GossipTrace.tla`. A poll must take in one frame."""

from tests.ties.fact_recorder import FactRecorder
from tests.ties.transcript import Facts
from tines.core import wire


class GossipRecorder(FactRecorder):
    def __init__(self):
        super().__init__()
        self._queues, self._has_heard = {}, False

    def queues(self):
        """What it means to send each peer. An id that has left the store is dropped when its turn comes."""
        facts = self.facts()
        contacts = self.contacts().items()
        return {peer: Facts(facts & {*one.facts._queue, *one.facts.outbox}) for peer, one in contacts}

    def polling(self):
        """Between polls, the program may have written or trimmed, or the node may have restarted."""
        before, facts = self.held[self.me], self.facts()
        if before - facts:
            self.add("Trim", self.me, Facts(before - facts))
        if facts - before:
            self.add("Write", self.me, Facts(facts - before))
        self.held[self.me], self._has_heard = facts, facts != before

    def began(self, peer, contact):
        self.add("Part", self.me, peer)

    def heard(self, peer, contact, frame):
        self._has_heard = True
        if type(frame) is wire.Summary:
            self.add("Compare", self.me, peer, self.origin(peer, frame))
        super().heard(peer, contact, frame)

    def taken_in(self):
        self._queues = self.queues()
        if self._has_heard:
            self.add("Holds", self.me, self.facts(), set(self._queues.items()))

    def sent(self, peer, contact, frame):
        if type(frame) is wire.Summary:
            self.note_sent(peer, frame, "Summarise", *self.read_filter(frame))
        super().sent(peer, contact, frame)

    def polled(self):
        for peer, queue in self.queues().items():
            if gone := self._queues.get(peer, queue) - queue:
                self.add("GiveUp", self.me, peer, Facts(gone))

    def rest(self):
        self.add("Rest", set(self.nodes))
