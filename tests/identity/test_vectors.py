"""The implementation against the reference's vectors, which tests/traces/README.md describes."""

import json
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import pytest

from tines import Observation, WireError
from tines.core.guard import Source, Standing
from tines.robot.identity.guard import RosterGuard
from tines.robot.identity.keys import Keys, verifies
from tines.robot.identity.records import Kind, Record
from tines.robot.identity.roster import Roster
from tines.robot.identity.signatures import signed, signed_bytes
from tines.robot.identity.witnesses import Witnesses
from tines.robot.invite import Fleet, Invite
from tines.robot.members import Members
from tines.sim.store import Disk, SimulatedStore

VECTORS = Path(__file__).parents[1] / "traces/identity"
unhex = bytes.fromhex


@cache
def load(name):
    return json.loads((VECTORS / f"{name}.json").read_text())


FLEET = Fleet(
    "vectors",
    unhex(load("fleet")["id"]),
    bytes(32),
    1,
    (),
    authority=unhex(load("fleet")["authority_public_key"]),
)


def check(name, compute):
    cases = load(name)
    assert cases
    for case in cases:
        out = case["out"]
        expected = {key: out[key] for key in out if key != "row"} if isinstance(out, dict) else out
        assert compute(**case["in"]) == expected, case["note"]


def observation(text):
    return Observation.from_bytes(unhex(text))


def robot(me, records, awaited, facts):
    """Its members and its guard, once it has heard all that."""
    records = [Record.from_bytes(unhex(text)) for text in records]
    own = Roster(FLEET, records).robot(FLEET.node_id(me))
    secret = sha256(f"{me}/{own.serial if own else 0}".encode()).digest()
    fleet = replace(FLEET, records=(own,) if own else (), awaited=tuple(awaited))
    machine = SimpleNamespace(now=lambda: 0, keys_of=Keys, verifies=verifies)
    store = SimulatedStore(Disk(), None)
    store.resume(0)
    members = Members(Invite(own.name if own else me, fleet, secret), store, machine)
    guard = RosterGuard(members, members.keys, Witnesses(store, machine.now))
    for fact in (*(record.fact(members.roster.authority) for record in records), *map(observation, facts)):
        guard.check(fact, None, Source(bytes(16), Standing.BELIEVED))
    return members, guard


def robot_in(roster, me):
    return robot(me, **load("rosters")[roster]["in"])


@pytest.mark.oracle("reference")
def test_keys():
    def compute(secret):
        keys = Keys(unhex(secret))
        private = {"sign": keys._sign_seed, "link": keys.link_secret, "mail": keys.mail_secret}
        pairs = ("private", private), ("public", keys.public._asdict())
        return {side: {use: key.hex() for use, key in found.items()} for side, found in pairs}

    check("keys", compute)


@pytest.mark.oracle("reference")
def test_ids():
    check("ids", lambda fleet, name: replace(FLEET, id=unhex(fleet)).node_id(name).hex())


@pytest.mark.oracle("reference")
def test_signatures():
    def compute(secret, version, observation):
        obs = signed(Observation.from_bytes(unhex(observation)), Keys(unhex(secret)), version)
        over = signed_bytes(obs, version)
        return {"signed": over.hex(), "signature": obs.sig.bytes.hex(), "observation": obs.to_bytes().hex()}

    check("signatures", compute)


@pytest.mark.oracle("reference")
def test_records():
    def compute(fact):
        roster, fact = Roster(FLEET), observation(fact)
        record = Record.in_fact(fact) if fact.observer == roster.authority and roster.voucher(fact) else None
        if record is None:
            return None
        keys = dict(
            zip(("signing_key", "link_key", "mail_key"), map(bytes.hex, record.keys or ()), strict=False)
        )
        own = {Kind.BOARD: {"keeper": record.keeper}, Kind.REMOVAL: {"early": record.is_early}}
        return {"kind": record.kind, "serial": record.serial, "name": record.name} | own.get(
            record.kind, keys
        )

    check("records", compute)


@pytest.mark.oracle("reference")
def test_records_as_an_invite_carries_them():
    def compute(record):
        roster = Roster(FLEET)
        try:
            read = Record.from_bytes(unhex(record))
        except WireError:
            return None
        return read.fact(roster.authority).to_bytes().hex() if roster.is_authentic(read) else None

    check("carried", compute)


@pytest.mark.oracle("reference")
def test_rosters():
    def compute(**heard):
        members, _ = robot("nobody", **heard)
        roster = members.roster
        names = {member: entry.name.lower() for member, entry in roster.entries().items()}
        heirs = {name: sorted(one.name.lower() for one in roster.heirs(id)) for id, name in names.items()}
        return {
            "entries": {names[id]: [entry.kind, entry.serial] for id, entry in roster.entries().items()},
            "keepers": {
                name: roster.keeper(id).name.lower() for id, name in names.items() if roster.keeper(id)
            },
            "heirs": {name: theirs for name, theirs in heirs.items() if theirs},
            "have_keys": sorted(name for id, name in names.items() if members.upgrade.has_keys(id)),
            "ended": members.upgrade.has_ended,
        }

    check("rosters", compute)


@pytest.mark.oracle("reference")
def test_what_a_robot_takes():
    def compute(roster, me, wire_from, observation):
        (members, guard), obs = robot_in(roster, me), Observation.from_bytes(unhex(observation))
        peer = FLEET.node_id(wire_from or "nobody")
        source = Source(peer, guard.standing(peer, is_wired=True) if wire_from else Standing.BELIEVED)
        signer = members.roster.voucher(obs)
        if isinstance(taken := guard.check(obs, None, source), str):
            return {"verdict": taken}
        if taken.sig != obs.sig:
            return {"verdict": "vouch", "signature": taken.sig.bytes.hex()}
        return {"verdict": "taken", "signer": signer.lower()} if signer else {"verdict": "unvouched"}

    check("judge", compute)


@pytest.mark.parametrize("kind", ["wire", "anonymous"])
@pytest.mark.oracle("reference")
def test_who_a_peer_is(kind):
    verdicts = {Standing.CARRIER: "carrier", Standing.IMPOSTOR: "impostor"}
    cases = [case for case in load("peers") if case["in"]["contact"] == kind]
    assert cases
    for case in cases:
        _, guard = robot_in(case["in"]["roster"], case["in"]["me"])
        standing = guard.standing(FLEET.node_id(case["in"]["sender"]), is_wired=kind == "wire")
        assert verdicts.get(standing, "recipient") == case["out"]["verdict"], case["note"]
