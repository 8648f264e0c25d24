"""Setting, spreading and reading the fleet's `keep` rules. What they remove is in tests/stack."""

import pytest

from tests.robot.rig import meet, new_rig
from tines.common.errors import TinesError
from tines.core.stamps import marked
from tines.robot import keep_rules
from tines.robot.keep_rules import KeepRules


@pytest.fixture
def pair(tmp_path):
    rigs = [new_rig(tmp_path, name).start() for name in ("drone", "rover")]
    yield rigs
    for rig in rigs:
        rig.kill()


def rules(rig):
    return [tuple(rule.values()) for rule in rig.ask("keep_rules")["rules"]]


def test_a_rule_spreads_and_the_newest_wins(pair):
    drone, rover = pair
    drone.ask("keep", prefix="pose/", count=1)
    drone.ask("keep", prefix="", duration_ms=5000)
    meet(drone, rover)
    assert rules(rover) == [("", None, 5000, "drone"), ("pose/", 1, None, "drone")]
    rover.ask("keep", prefix="pose/", all=True)
    rover.ask("keep", prefix="", clear=True)
    meet(drone, rover)
    assert rules(drone) == rules(rover) == [("pose/", None, None, "rover")]
    assert drone.values() == {}


def test_the_longest_prefix_applies_and_none_to_the_records_of_tines(pair):
    drone, _ = pair
    for prefix, count in (("", 1), ("a/", 2), ("a/b", 3)):
        drone.ask("keep", prefix=prefix, count=count)
    found = KeepRules(drone.store, drone)
    assert [found.rule_for(topic).count for topic in (b"a", b"a/", b"a/c", b"a/bc")] == [1, 2, 2, 3]
    assert found.rule_for(b"$tines/members/0") is None


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"count": 0},
        {"count": True},
        {"count": "3"},
        {"duration_ms": 2**53},
        {"count": 1, "all": True},
        {"all": False},
        {"clear": 1},
        {"count": 1, "prefix": "$tines/keep/"},
        {"count": 1, "prefix": "x" * 300},
        {"count": 1, "prefix": None},
    ],
)
def test_a_bad_request_is_refused(pair, fields):
    with pytest.raises(TinesError) as error:
        pair[0].ask("keep", **{"prefix": "a"} | fields)
    assert error.value.code == "invalid"


def test_a_malformed_rule_is_ignored(pair):
    drone, _ = pair
    topic, good = KeepRules(drone.store, drone).fact_for({"prefix": "a", "count": 1})
    for payload in (b"", b"\2" + good[1:], b"\1\3" + good[2:], good[:9] + b"\0a", good + b"b", good):
        assert rules(drone) == []
        drone.robot.node.observe(topic, payload, drone.now(), observed_at=marked(1))
    assert rules(drone) == [("a", 1, None, "drone")]


def test_the_number_of_rules_is_bounded(pair, monkeypatch):
    drone, _ = pair
    monkeypatch.setattr(keep_rules, "MAX_RULES", 1)
    drone.ask("keep", prefix="a", count=1)
    drone.ask("keep", prefix="a", count=2)
    with pytest.raises(TinesError, match="clear one"):
        drone.ask("keep", prefix="b", count=1)
