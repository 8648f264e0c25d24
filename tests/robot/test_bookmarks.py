"""Frames that arrive late, from a peer that the test plays by hand."""

import pytest

from tests.robot.rig import Wire, run
from tines.core import wire
from tines.core.features import Feature, Notice

PEER = b"p" * 16


class Peer:
    """It holds one fact of its own and has a limit on age, so the robot uses bookmarks with it."""

    def __init__(self, rig):
        self.rig, self.wire = rig, Wire("peer", b"")
        self.wire.plug(rig.wire)
        self.say(Notice(frozenset({Feature.BOOKMARK}), False).to_ack(PEER))

    def say(self, *frames, ms=1):
        """Returns what the robot then sends."""
        self.wire.events.clear()
        for frame in frames:
            self.wire.send(self.rig.invite.name, wire.encode(frame))
        run(ms, self.rig)
        return [wire.decode(event.frame, True) for event in self.wire.events]

    def digest(self, nonce, **how):
        return self.say(wire.Digest(PEER, nonce, 1, b"x" * 16, None, 10**9, None), **how)


def of(kind, frames):
    return [frame for frame in frames if isinstance(frame, kind)]


def answer(request, lacks):
    count = len(request.shorts if isinstance(request, wire.Offer) else request.facts)
    return wire.Answer(PEER, request.token, (lacks * (2**count - 1)).to_bytes((count + 7) // 8, "little"))


@pytest.fixture
def peer(rover):
    rover.start().put("door", "open")
    return Peer(rover)


@pytest.mark.parametrize(("nonce", "is_skipped"), [(2, True), (1, False)])
def test_held_counts_only_under_the_peers_present_nonce(rover, peer, nonce, is_skipped):
    (offer,) = of(wire.Offer, peer.digest(nonce=2))
    held = wire.Place(rover.robot._host.arrivals.log, rover.store.last_fact_serial)
    sent = peer.say(wire.Bookmark(PEER, False, nonce, None, held), answer(offer, lacks=True))
    assert bool(of(wire.Pack, sent)) != is_skipped


@pytest.mark.parametrize("has_lost_it", [False, True])
def test_an_answer_from_before_a_new_nonce_vouches_for_nothing(peer, has_lost_it):
    (offer,) = of(wire.Offer, peer.digest(nonce=1))
    (pack,) = of(wire.Pack, peer.say(answer(offer, lacks=True)))
    if has_lost_it:
        offers = of(wire.Offer, peer.digest(nonce=2, ms=2000))
        offer = next(offer for offer in offers if offer.token != pack.token)
    sent = peer.say(answer(offer, lacks=True)) + peer.say(answer(pack, lacks=False))
    assert any(bookmark.offered for bookmark in of(wire.Bookmark, sent)) != has_lost_it


@pytest.mark.parametrize("is_stale", [False, True])
def test_offered_counts_only_under_our_present_nonce(rover, peer, is_stale):
    nonce, place = of(wire.Digest, peer.digest(nonce=1))[-1].nonce, wire.Place(7, 5)
    if is_stale:
        rover.robot._host.bookmarks.forget()
    sent = peer.say(wire.Bookmark(PEER, True, nonce, place, None))
    (reply,) = (bookmark for bookmark in of(wire.Bookmark, sent) if not bookmark.asks)
    assert (reply.held, reply.nonce != nonce) == (None if is_stale else place, is_stale)
