"""The simulated fleet has keys, and what stands in for its cryptography has the real sizes."""

from random import Random

import pytest

from tests.sim.test_simulation import CHAIN, A, B, C, run, trace
from tines import MailState
from tines.core import custody
from tines.core.envelope import Part, envelope_of
from tines.robot.identity import keys
from tines.robot.machine import Machine
from tines.sim import Fact, Message, Settings, Simulation, Workload
from tines.sim import keys as stand_ins
from tines.sim.agenda import Agenda
from tines.sim.store import SimulatedStore


def test_the_stand_ins_have_the_real_sizes_and_refuse_what_the_real_ones_do():
    mine, theirs = stand_ins.invites(2, Random(1))
    machine = stand_ins.StandInMachine(Agenda(0), mine, Random(1), network_time=False)
    sizes = []
    for kind in (Machine, stand_ins.StandInMachine):
        own, other = (kind.keys_of(machine, invite.secret) for invite in (mine, theirs))
        signature, sealed = own.sign(b"text"), kind.seal(machine, own.public.mail, b"label", b"text")
        assert kind.verifies(machine, own.public.sign, signature, b"text")
        assert not kind.verifies(machine, own.public.sign, signature, b"test")
        assert not kind.verifies(machine, other.public.sign, signature, b"text")
        assert kind.opener(machine, own).unseal(sealed, b"label") == b"text"
        assert kind.opener(machine, own).unseal(sealed, b"other") is None
        assert kind.opener(machine, other).unseal(sealed, b"label") is None
        sizes.append((len(signature), len(sealed)))
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("settings", [{}, {"sync": "off"}, {"measured": "off"}])
def test_mail_travels_signed_and_in_an_envelope_with_no_real_check(monkeypatch, settings):
    monkeypatch.setattr(keys._sodium(), "crypto_sign_open", None)
    workload = Workload((Message(0, A, C),), (Fact(0, A),))
    simulation = Simulation(CHAIN, workload, Settings(**settings))
    simulation.run_until(50_000)
    store, now = simulation.robots[B].node.store, simulation.robots[B].now
    (mail,) = (store.stored_mail(record.id, now) for record in store.mail_records(now))
    assert mail.sig and envelope_of(mail).part == Part.WHOLE
    assert store.fact_count() == 1
    assert simulation.finish().mail.delivered == 1


def test_a_robot_takes_nothing_that_is_wrongly_signed(monkeypatch):
    monkeypatch.setattr(stand_ins._Keys, "sign", lambda *_: bytes(64))
    result = run(CHAIN, Message(0, A, B), facts=[Fact(0, A)])
    assert (result.mail.delivered, result.facts.delivered) == (0, 0)


def test_both_halves_of_a_long_message_are_followed():
    (verdict,) = run(CHAIN, Message(0, A, C, size=1024)).verdicts
    for half in (verdict.journey, verdict.journey.tail):
        assert [(hop.source, hop.target) for hop in half.hops] == [(A, B), (B, C)]
    assert (verdict.outcome, verdict.journey.lost_at, len(verdict.journey.shown)) == ("delivered", None, 1)


def test_the_custody_check_catches_the_loss_of_a_tail(monkeypatch):
    def insert(store, obs, now, state=MailState.CARRIED, grace_ms=0):
        is_heard_tail = obs.age_ms and envelope_of(obs).part == Part.TAIL
        return real(store, obs, now, MailState.RELEASED if is_heard_tail else state, grace_ms)

    real = SimulatedStore.insert
    monkeypatch.setattr(SimulatedStore, "insert", insert)
    monkeypatch.setattr(custody, "may_ack", lambda *_: True)
    mail = Message(0, A, C), Message(0, A, C, size=1024)
    result = run(trace((1, 10, "ab"), (20, 30, "cd")), *mail, forwarding="custody")
    assert [verdict.outcome for verdict in result.verdicts] == ["no_path", "lost"]
