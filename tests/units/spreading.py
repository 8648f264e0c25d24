"""A node that spreads mail, whose peers are played frame by frame."""

from tests.core.air import Script, node_id, settle
from tests.units.contacts import ME, PEER
from tines import Contact, Dest, Forwarding, Limits, MemStore, Node, Observation, Quota
from tines.core import wire
from tines.core.features import Feature, Notice
from tines.core.marks import mark_of

FAR, OTHER, DAY = node_id("far"), node_id("other"), 86_400_000


class Wires(Script):
    way = None

    def measured_path(self, addr):
        return self.way


class Post:
    def __init__(self, room=None, way=None):
        limits = Limits(idle_ms=DAY, summary_ms=DAY, digest_ms=DAY)
        self.node = Node(
            ME, 0, MemStore(Quota(mail=room)), Wires(), forwarding=Forwarding.SPREAD, limits=limits
        )
        self.node.transport.way, self.now, self.seq = way, 1000, 0
        self.node._spreader.stock.read()  # What it holds by then may have been sent in an earlier life.

    def write(self, count, to=FAR):
        return [self.node.observe_to(to, b"t", b"", DAY, self.now) for _ in range(count)]

    def mail(self, count, to=FAR, by=OTHER):
        self.seq += count
        return [Observation(by, self.seq - n, 0, None, b"t", b"", Dest(to, DAY)) for n in range(count)]

    def meet(self, peer=PEER, spreads=True):
        self.node.transport.arrived.append(Contact(peer))
        return self.hear(Notice(frozenset([Feature.SPREAD] * spreads), False).to_ack(peer))

    def hear(self, *frames):
        """What it then sends about mail."""
        for frame in frames:
            self.node.transport.feed(frame.sender, frame)
        kinds = wire.Tender | wire.Choice | wire.Lots | wire.Room | wire.Obs | wire.Holding
        return settle(self.node, self.now, kinds)

    def wait(self, most_ms=600_000):
        """How long it is until it next sends any of that, and the frames."""
        began = self.now
        while (at := self.node.next_poll(self.now)) is not None and at <= began + most_ms:
            self.now = at
            if frames := self.hear():
                return at - began, frames
        self.now = began + most_ms
        return None, []


def named(frames):
    return [id for tender in frames for group in tender.groups for id in group.ids]


def choice(tender, *verdicts, wait=9, sender=PEER):
    """The last verdict does for the rest."""
    count = len(named([tender]))
    return wire.Choice(
        sender,
        tender.print(),
        bytes([wait]) * len(tender.groups),
        bytes(verdicts).ljust(count, bytes(verdicts[-1:])),
    )


def tender(mail, sender=PEER, has_custody=False, has_spare=True, wait=wire.NO_WAY, is_urgent=False):
    marks, ids = (mark_of(mail[0].dest.to), mark_of(mail[0].observer)), tuple(one.id for one in mail)
    group = wire.Group(*marks, is_urgent, False, has_custody, has_spare, wait, None, ids, (0,) * len(ids))
    return wire.Tender(sender, (group,))
