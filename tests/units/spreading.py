"""A node that spreads mail, whose peers are played frame by frame."""

from tests.core.air import Script, node_id, settle
from tests.units.contacts import ME, PEER, TimedStore
from tines import Contact, Dest, Forwarding, Limits, Observation, Quota
from tines.core import wire
from tines.core.envelope import TOPIC, Envelope, Label, Part, envelope_of
from tines.core.features import Feature, Notice
from tines.core.marks import mark_of
from tines.core.robot_node import RobotNode
from tines.core.slip import Mark, slip_of, slip_payload

FAR, OTHER, DAY = node_id("far"), node_id("other"), 86_400_000


class Wires(Script):
    way = None

    def measured_path(self, addr):
        return self.way


class Post:
    def __init__(self, room=None, way=None):
        limits = Limits(idle_ms=DAY, summary_ms=DAY, digest_ms=DAY)
        self.node = RobotNode(
            ME, 0, TimedStore(Quota(mail=room)), Wires(), forwarding=Forwarding.SPREAD, limits=limits
        )
        self.node.transport.way, self.now, self.seq = way, 1000, 0
        self.clerk, self.store = self.node._spreader._clerk, self.node.store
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
        kinds = wire.Tender | wire.Choice | wire.Lots | wire.Room | wire.Obs | wire.Holding | wire.Arrived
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


def bodies(frames):
    return [frame.observation.id for frame in frames if isinstance(frame, wire.Obs)]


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
    labels = [envelope_of(one) and envelope_of(one).label for one in mail]
    stream, numbers = labels[0] and labels[0].stream, tuple(label.number if label else 0 for label in labels)
    marks, ids = (mark_of(mail[0].dest.to), mark_of(mail[0].observer)), tuple(one.id for one in mail)
    group = wire.Group(*marks, is_urgent, False, has_custody, has_spare, wait, stream, ids, numbers)
    return wire.Tender(sender, (group,))


def verdicts(frames):
    return [wire.Verdict(one) for frame in frames if type(frame) is wire.Choice for one in frame.verdicts]


def letter(number, to=FAR, by=OTHER, flags=0):
    payload = Envelope(Part.WHOLE, Label(flags, b"streamed", number, 0), b"sealed").to_bytes()
    return Observation(by, 1000 + number, 0, None, TOPIC, payload, Dest(to, DAY))


def receipt(series, by=OTHER, to=FAR, number=1, lifetime_ms=DAY, board=None):
    """It covers letter 0 from `to`, for `by` or its board."""
    label, marks = Label(0, b"%8d" % series, number, 0), bytes([Mark.DONE])
    payload = slip_payload(Part.RECEIPT, label, board, b"streamed", 0, marks)
    return slip_of(Observation(by, series * 9 + number, 0, None, TOPIC, payload, Dest(to, lifetime_ms)))
