"""The runner fails wherever TLC alone would let a broken check pass."""

import subprocess
import sys
from dataclasses import replace

import pytest

from model.runner import story, tlc
from model.runner.bounds import custody, custody_constants
from model.runner.catalogue import DEEP, LONG, QUICK
from model.runner.checks import Check, actions_of, faults_of
from model.runner.values import Record, from_tla, to_tla

COUNTER = r"""---- MODULE Counter ----
EXTENDS Integers, Journal
CONSTANTS Starts, Bug
VARIABLE n
View == n
Next == \/ n < 2 /\ n' = n + 1 /\ Log(<<"Up", n'>>)
        \/ n > 5 /\ n' = 0 /\ Log(<<"Reset">>)
Spec == n \in Starts /\ last = <<"Init">> /\ [][Next]_<<n, last>>
LooseSpec == n \in Starts /\ last = <<"Init">> /\ [][Next]_n
Small == n < 3
Tiny == n < 2
Nonsense == n = "two"
====
"""


@pytest.mark.parametrize(
    ("change", "expect", "complaint"),
    [
        ({"constants": {"Starts": set(), "Bug": ""}}, {}, "the search was empty"),
        ({}, {"actions": {"Up", "Reset"}}, "never happened: Reset"),
        ({"spec": "LooseSpec"}, {}, "TLC warned"),
        ({"invariants": ["Nonsense"]}, {"breaks": "Nonsense"}, "TLC stopped with exit code"),
        ({"invariants": ["Tiny"]}, {}, "Invariant Tiny is violated"),
        ({}, {"breaks": "Small"}, "should have been refuted"),
    ],
)
def test_a_bad_search_fails(tmp_path, change, expect, complaint):
    (tmp_path / "Counter.tla").write_text(COUNTER)
    config = replace(tlc.Config("Counter", {"Starts": {0}, "Bug": ""}, ["Small"], folder=tmp_path), **change)
    check = Check("counter", config, **expect)
    (fault,) = faults_of(check, tlc.run(config, brief=True))
    assert complaint in fault


def test_every_property_has_a_planted_bug():
    for checks in ([*QUICK, *DEEP], [*QUICK, *DEEP, *LONG]):
        claims = {claim for check in checks for claim in [*check.config.invariants, *check.config.properties]}
        assert claims == {check.breaks for check in checks} - {None}
    assert len({check.name for check in checks}) == len(checks)


def test_every_action_has_a_sentence():
    modules = (
        "Custody",
        "CustodyLive",
        "Spread",
        "SpreadLive",
        "Receipts",
        "Order",
        "Files",
        "Blocks",
        "Reports",
        "Gossip",
        "Sync",
        "Features",
        "Company",
        "Bookmark",
        "FleetTime",
        "Stamps",
        "Downtime",
        "Handshake",
        "Membership",
        "SignedMail",
        "RadioSession",
        "RadioStream",
        "RadioKeys",
    )
    assert actions_of(*modules) == set(story.SENTENCES)


@pytest.mark.slow
def test_taking_offers_first_reaches_the_same_stores(tmp_path):
    (tmp_path / "Stores.tla").write_text(
        r"""---- MODULE Stores ----
        EXTENDS Custody
        ASSUME TLCSet(1, {})
        Noted == LET now == <<store, disk, given>> IN
            IF now \in TLCGet(1) THEN TRUE ELSE TLCSet(1, TLCGet(1) \cup {now}) /\ PrintT(<<"stores", now>>)
        ===="""
    )
    config = custody("", custody_constants(3, ["part", "trim", "crash"])).config
    config = replace(config, module="Stores", folder=tmp_path, invariants=["Noted"])
    full, eager = (tlc.run(replace(config, spec=spec), brief=True) for spec in ("Spec", "EagerSpec"))
    assert set(full.tagged("stores")) == set(eager.tagged("stores"))
    assert 20 < len(set(full.tagged("stores"))) < eager.states < full.states


def test_values_survive_the_trip():
    value = (Record(a=frozenset({1, -2}), m1=(True, "x y", ())), frozenset())
    assert from_tla(to_tla(value)) == value
    assert from_tla('(1 :> "a" @@ 2 :> "b")') == {1: "a", 2: "b"}
    assert from_tla("[gaps |-> 1..2]") == {"gaps": {1, 2}}


def test_a_jar_with_the_wrong_hash_is_refused(tmp_path, monkeypatch):
    monkeypatch.delenv("TLA2TOOLS_JAR", raising=False)
    monkeypatch.setattr(tlc, "JAR", tmp_path / "tla2tools.jar")
    tlc.JAR.write_bytes(b"something else")
    with pytest.raises(tlc.TlcMissing, match="SHA-256"):
        tlc.jar()


def runner(*arguments):
    command = [sys.executable, "-m", "model.runner", *arguments]
    return subprocess.run(command, cwd=tlc.MODELS.parent, capture_output=True, text=True)


def test_the_story_in_the_readme_is_the_one_told():
    told = runner("only", "ack-before-flush").stdout.splitlines()[1:-2]
    assert len(told) == 7
    assert "\n".join(told) in (tlc.MODELS / "README.md").read_text()


@pytest.mark.slow
def test_bounds_of_your_own():
    done = runner("custom", "--mail", "ab", "--mail", "bb", "--faults", "Crash, trim", "--workers", "1")
    assert done.returncode == 0 and "holds" in done.stdout, done.stdout
    refused = runner("custom", "--faults", "fire")
    assert refused.returncode == 2 and "fire: choose from loss, part" in refused.stderr
