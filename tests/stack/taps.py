"""The store, the disk and the link that a robot is handed. They also tell the watchers what passes."""

from tests.stack.disk import BenchDisk
from tests.stack.network import robot_at
from tines import MailState
from tines.links import Link
from tines.service.store import DiskStore


class PowerCut(BaseException):
    """Ends a call into the robot at a flush."""


class Fuse:
    """Cuts the power in the middle of a robot's work."""

    def __init__(self):
        self.left = self.only = self.blown_at = None

    def set(self, edges, only=None):
        """Each commit, sync or removal has two edges: 0 is just before the next, 1 just after it.

        With `only`, which is one of those three words, the others do not count.
        """
        self.left, self.only = edges, only

    def clear(self):
        self.left = self.blown_at = None

    def pass_edge(self, of):
        if self.left is not None and self.only in (None, of) and not self.blown_at:
            self.blown_at = None if self.left else of
            self.left = max(0, self.left - 1)
        if self.blown_at:  # It stays blown, as the robot's `finally` blocks still run and must save nothing.
            raise PowerCut


class Watcher:
    """What the bench tells. `who` is the `Station`; peers go by name."""

    def booted(self, who):
        """It has been switched on, with the service down."""

    def started(self, who):
        """It has opened its store."""

    def died(self, who):
        """It has lost all that was not flushed."""

    def lost_store(self, who):
        """It has been wiped, or put back to a backup."""

    def asked(self, who, request):
        """A client is about to make this request."""

    def answered(self, who, request, reply):
        """A client has got a reply."""

    def stepped(self, who, events):
        """It has nothing more to do at this moment."""

    def inserted(self, who, obs):
        """A new observation is in the store, and not yet flushed."""

    def turned_away(self, who, obs):
        """A fact has reached the store, and counts as known although it is not there."""

    def advanced(self, who, id, state):
        """Mail is about to move to this state."""

    def rewritten(self, who, id):
        """Mail is about to get another signature, or to be taken back into custody."""

    def removed(self, who, id):
        """A fact, mail or stub is about to go."""

    def flushed(self, who):
        """All changes so far are durable."""

    def rolled_back(self, who):
        """A flush has failed, and the store is back at the one before."""

    def dropping(self, who, name):
        """The blocks under this name are about to leave its disk."""

    def polled(self, who, event, peer):
        """The node has been handed this event of its link, or None."""

    def sent(self, who, peer, frame):
        """The link has taken this frame, to seal it."""

    def transmitted(self, who, datagram):
        """This has gone on the air."""


class TappedStore(DiskStore):
    purging = False

    def __init__(self, path, tell, fuse):
        super().__init__(path)
        self.tell, self.fuse = tell, fuse

    def insert(self, obs, *rest):
        is_new = super().insert(obs, *rest)
        if is_new:
            self.tell("inserted", obs)
        elif obs.dest is None and not self.contains(obs.id):
            self.tell("turned_away", obs)
        return is_new

    def _insert_facts(self, facts, encodings, now):
        """Keeps the bench on the service's path. Near the quota, a fact may be told of twice."""
        outcomes = super()._insert_facts(facts, encodings, now)
        for fact, outcome in zip(facts, outcomes, strict=True):
            if outcome is True:
                self.tell("inserted", fact)
            elif outcome is False and not self.contains(fact.id):
                self.tell("turned_away", fact)
        return outcomes

    def advance(self, id, state):
        if (before := self.mail_state(id)) and before.leads_to(state):
            self.tell("advanced", id, MailState(state))
        super().advance(id, state)

    def rewrite_mail(self, mail, state):
        self.tell("rewritten", mail.id)
        super().rewrite_mail(mail, state)

    def remove(self, id):
        self.tell("removed", id)
        super().remove(id)

    def purge(self, now):
        self.purging = True
        try:
            return super().purge(now)
        finally:
            self.purging = False

    def flush(self, now):
        self.fuse.pass_edge("commit")
        super().flush(now)
        self.tell("flushed")
        self.fuse.pass_edge("commit")


class TappedDisk(BenchDisk):
    def __init__(self, tell, fuse):
        super().__init__()
        self.tell, self.fuse = tell, fuse

    def sync(self, name):
        self.fuse.pass_edge("sync")
        super().sync(name)
        self.fuse.pass_edge("sync")

    def remove(self, name):
        self.fuse.pass_edge("removal")
        self.tell("dropping", name)
        super().remove(name)
        self.fuse.pass_edge("removal")


class TappedLink(Link):
    def __init__(self, link, tell):
        self.link, self.tell = link, tell

    def poll(self):
        event = self.link.poll()
        self.tell("polled", event, event and robot_at(event.addr))
        return event

    def send(self, addr, frame):
        assert len(frame) <= self.mtu_for(addr), "a frame is above its MTU"
        self.link.send(addr, frame)
        self.tell("sent", robot_at(addr), frame)

    def mtu(self):
        return self.link.mtu()

    def mtu_for(self, addr):
        return self.link.mtu_for(addr)

    def measured_path(self, addr):
        return self.link.measured_path(addr)

    def flush(self, now):
        self.link.flush(now)

    def recall(self, address):
        self.link.recall(address)

    def fileno(self):
        return self.link.fileno()

    def tick(self, now):
        self.link.tick(now)

    def next_tick(self):
        return self.link.next_tick()

    def status(self):
        return self.link.status()

    def close(self):
        self.link.close()
