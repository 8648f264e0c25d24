"""Each way into a node: what it does with a store that fails, and with time that a frame was held."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import MagicMock, Mock

import pytest

from tests.units.contacts import PEER, ListLog, digest, path
from tests.units.errors import complaint
from tests.units.spreading import DAY, FAR, OTHER, Post, named, receipt
from tines import Dest, Observation, Received, Refused, Stored
from tines.core import wire
from tines.core.admission import Verdict
from tines.core.doubt import Doubt
from tines.core.events import Distrusted
from tines.core.fragments import frame_of
from tines.core.guard import Standing
from tines.core.post import Unreadable
from tines.core.store import StoreDamaged, StoreError

FACT = Observation(OTHER, 1, 5, None, b"t", bytes(200))
MAIL = replace(FACT, dest=Dest(FAR, DAY))
DOUBT = Doubt(True, 9)


def fragments(obs, **options):
    return list({frame_of(PEER, obs, 150, index, **options)[0]: None for index in range(5)})


WAYS = {
    "fact": (FACT, [wire.Obs(PEER, FACT)]),
    "pack": (FACT, [wire.Pack(PEER, 0, (FACT,))]),
    "fragments": (FACT, fragments(FACT)),
    "mail": (MAIL, [wire.Obs(PEER, MAIL)]),
    "spare": (MAIL, [wire.Spare(PEER, MAIL)]),
    "spare fragments": (MAIL, fragments(MAIL, as_spare=True)),
    "doubted": (MAIL, [frame_of(PEER, MAIL, 1400, 0, doubt=DOUBT)[0]]),
    "doubted spare": (MAIL, [frame_of(PEER, MAIL, 1400, 0, True, DOUBT)[0]]),
    "doubted fragments": (MAIL, fragments(MAIL, doubt=DOUBT)),
    "stick": (MAIL, []),
}
each_way = pytest.mark.parametrize("way", WAYS)


class Door(Post):
    def __init__(self):
        super().__init__()
        self.sorter = Mock(filing=Mock(return_value=None), doubting=Mock(return_value=nullcontext()))
        self.guard = Mock(
            check=Mock(side_effect=lambda obs, *_: obs), standing=lambda *_, **__: Standing.BELIEVED
        )
        self.node._post_by(self.sorter, Mock(doubt_of=lambda *_: None))
        self.node._guard_by(self.guard)
        self.meet()

    def bring(self, way, held_ms=0):
        """The events that follow."""
        obs, frames = WAYS[way]
        for frame in frames:
            data = frame if isinstance(frame, bytes) else wire.encode(frame)
            self.node.transport.arrived.append(Received(PEER, data, held_ms))
        if not frames:
            porter = self.node._porter(self.now)
            self.verdict = porter.take(obs.older_by(held_ms), PEER)
            porter.commit()
        self.hear()
        return self.node.drain_events()


@each_way
def test_the_time_that_a_link_held_a_frame_is_added_to_its_age(way):
    door, obs = Door(), WAYS[way][0]
    (event,) = door.bring(way, held_ms=700)
    assert (event, event.mail, door.store.get(obs.id, 1000)) == (
        Stored(obs.id, PEER),
        obs is MAIL,
        obs.with_age(705),
    )
    state = door.store.mail_state(obs.id)
    assert (state and state.name) == (
        obs.dest and ("SPARE" if "spare" in way or way == "stick" else "CARRIED")
    )
    assert [one.args[1:] for one in door.sorter.doubting.mock_calls] == [(DOUBT, 1000)] * ("doubted" in way)
    assert door.guard.check.call_args.args[2].peer == PEER and door.bring(way) == []


@each_way
@pytest.mark.parametrize("step", ["check", "insert"])
def test_a_store_that_fails_refuses_and_one_that_is_damaged_stops_the_poll(way, step):
    door, error = Door(), StoreError()
    failing = Mock(side_effect=[error, StoreDamaged("for good")])
    setattr(door.guard if step == "check" else door.store, step, failing)
    (event,) = door.bring(way)
    assert (event, event.error) == (Refused(WAYS[way][0].id, None), error)
    assert way != "stick" or door.verdict is Verdict.NO_ROOM
    assert (door.node._sync.retention.digest().room == 0) == (WAYS[way][0] is FACT)
    assert complaint(StoreDamaged, door.bring, way) == "for good"


@each_way
def test_what_the_guard_or_the_sorter_turns_down_is_reported_with_its_cause(way):
    door, addr = Door(), "a carried folder" if way == "stick" else PEER
    door.guard.check.side_effect = ["forged", WAYS[way][0]]
    door.sorter.filing.side_effect = Unreadable
    assert door.bring(way) == [Distrusted("forged", addr)]
    assert way != "stick" or door.verdict == "forged"
    if WAYS[way][0] is MAIL:
        assert door.bring(way) == [Distrusted("unreadable", addr)] and door.store.is_empty()


@pytest.mark.parametrize("way", [way for way in WAYS if way != "stick"])
def test_only_a_pack_is_answered_ahead_of_the_flush(way):
    door = Door()
    door.node._adopt_log(MagicMock(ListLog(), times_forgotten=0, take_revised=lambda: None))
    door.node._context.log.configure_mock(last_serial=0, written_through=0, shared_through=0)
    door.node._writer.lazy.note_flush(False)
    door.node._writer.lazy._flushed_at = 1000
    door.hear(digest())
    door.hear(wire.Pack(PEER, 1, (replace(FACT, seq=2),)))
    assert door.node._flush_at == 11_000
    door.bring(way)
    assert door.node._flush_at == (11_000 if way == "pack" else None)


def test_mail_that_has_probably_expired_is_not_taken():
    door = Door()
    door.hear(wire.Doubted(PEER, Doubt(False, DAY), wire.Obs(PEER, MAIL)))
    assert door.store.is_empty() and door.node.drain_events() == []


def test_mail_and_slips_that_a_failed_flush_took_back_are_named_to_nobody():
    post = Post(way=path())
    kept = post.write(1)
    post.node.observe_to(FAR, b"t", b"", DAY, 1000, flush=False)
    post.node._issue(FAR, receipt(1).mail.payload, DAY, 1000)
    post.store.flush = Mock(side_effect=[StoreError, *[None] * 9])
    with pytest.raises(StoreError):
        post.node.flush(1000)
    assert named(post.meet()) == kept
