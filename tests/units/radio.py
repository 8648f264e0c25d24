"""Stand-ins for testing one part of the radio link."""

from random import Random
from types import SimpleNamespace

from tines.links.radio.packets import RecordKey
from tines.links.radio.session import Session

KEYS = SimpleNamespace(send=b"s" * 32, receive=b"r" * 32, handshake_hash=b"abcd" * 8)


class FixedTurns:
    """A channel with round figures. It notes what it is told."""

    window_ms, turn_ms, sign_of_life_ms, chore_factor, others = 1000, 700, 20_000, 1, 1
    has_airtime, routine_packet_ms = True, 0

    def __init__(self, **figures):
        self.airtime = SimpleNamespace(packet_bytes=76, segment_bytes=76, reply_ms=300, slot_ms=100, rate=240)
        self.told = []
        vars(self).update(figures)

    def routine_ms(self, usual_ms, packets=1):
        return max(usual_ms, packets * self.routine_packet_ms)

    def may_reply(self, now, *, at_length=False):
        return now >= 0 and (self.has_airtime or not at_length)

    def can_see_a_wake_through(self, now):
        return now >= 0 and self.has_airtime

    def known_from(self, now):
        return now + 50

    def chance(self):
        return 0.25

    def note_reply(self, asker, size, now, *, is_sure):
        self.told.append((size, now, is_sure))

    def note_broadcast(self, *, was_heard):
        self.told.append(was_heard)

    def note_near(self, instance, now):
        self.told.append((instance, now))


def session(turns, flags=0, instance=2, is_initiator=False):
    made = Session(turns, instance, flags, KEYS, None, 1000, is_initiator=is_initiator)
    made.has_said_who = True
    return made


def opened(packet, key):
    return RecordKey(key, b"", packet[3]).open(packet)


def entropy(seed=0):
    return Random(seed).randbytes
