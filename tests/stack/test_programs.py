"""Programs that were written for 1.0 deliver promptly, and keep their contacts, over a measured link."""

import pytest

from tests.stack.programs import Site
from tines import Limits
from tines.core.contact.negotiation import Negotiation

KINDS = {"usual": {}, "wrapped": {"wrapped": True}, "basic": {"sync": False}}


@pytest.mark.parametrize(
    "kinds", ["usual-usual", "wrapped-usual", "wrapped-wrapped", "basic-usual", "basic-wrapped"]
)
def test_two_programs(kinds):
    site = Site()
    first, second = (KINDS[kind] for kind in kinds.split("-"))
    base, rover = site.add("base", **first), site.add("rover", ["base"], **second)
    for _ in range(150):
        site.run(1000)
        assert base.node.peers() and rover.node.peers()
    for sender, receiver in (base, rover), (rover, base):
        ids = sender.put(), sender.send(receiver)
        site.run(20)
        assert receiver.has(*ids)


def test_a_peer_that_goes_too_quiet_for_a_wrapped_link_is_caught(monkeypatch):
    monkeypatch.setattr(Negotiation, "hear_digest", lambda _: None)
    with pytest.raises(AssertionError):
        test_two_programs("wrapped-usual")


def test_more_peers_than_are_served_at_once_each_get_a_turn():
    site, limits = Site(), Limits()
    base = site.add("base", limits=limits)
    rovers = [site.add(f"r{number}", ["base"]) for number in range(limits.peers + 4)]
    site.run(70_000)
    facts = [one.put() for one in (base, *rovers)]
    up, down = [rover.send(base) for rover in rovers], [base.send(rover) for rover in rovers]
    site.run(3 * limits.turn_ms)
    assert base.has(*facts, *up)
    assert all(rover.has(facts[0], mail) for rover, mail in zip(rovers, down, strict=True))
