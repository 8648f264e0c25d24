"""Urgent mail comes first, and each reader gets each message once."""

from tests.inbox.scenes import Reader, Yard, text_of
from tines.robot import views


def test_it_comes_next_for_a_reader_that_is_part_way_through_also_across_a_restart():
    with Yard() as yard:
        yard.write("a", "b", "c", "d", topic="bulk")
        yard.write("stop", "halt", "now", urgent=True)
        yard.bring("a", "b", "c", "stop")
        reader = Reader(yard.rover)
        assert reader.take(2) == ["stop", "a"]
        yard.bring("halt", "d", "now")
        assert reader.take(1) == ["halt"]
        yard.done("halt")
        yard.restart()
        assert reader.take() == ["now", "b", "c", "d"]
        listed = [(mail["value"], mail["urgent"]) for mail in yard.rover.pages("inbox")]
        assert listed == [("stop", True), ("now", True), *((name, False) for name in "abcd")]


def test_a_listing_in_pages_does_not_skip_urgent_mail_that_comes_meanwhile(monkeypatch):
    monkeypatch.setattr(views, "PAGE", 2)
    with Yard() as yard:
        names = ["a", "b", "c"]
        yard.write(*names, topic="bulk")
        yard.write("stop", urgent=True)
        yard.write("start")
        yard.bring(*names)
        first = yard.rover.call("inbox")
        yard.bring("stop", "start")
        second = yard.rover.call("inbox", after=first["after"])
        third = yard.rover.call("inbox", after=second["after"])
        pages = [list(map(text_of, page["items"])) for page in (first, second, third)]
        assert pages == [["a", "b"], ["stop", "c"], ["start"]]


def test_it_makes_what_it_overtakes_late_but_not_what_it_lets_through():
    with Yard() as yard:
        yard.write("start")
        yard.write("stop", urgent=True)
        yard.write("slowly")
        yard.bring("slowly", "start", "stop")
        assert yard.inbox() == ["stop", "start late", "slowly"]
        yard.done("stop", "slowly")
        assert yard.rover.get() == {}


def test_a_cursor_of_release_1_0_still_serves():
    with Yard() as yard:
        yard.write("one", "two")
        yard.bring("one", "two")
        assert [mail["value"] for mail in yard.rover.call("next_mail", after=yard.ids["one"])["items"]] == [
            "two"
        ]


def test_urgent_mail_from_a_robot_to_itself_makes_what_it_overtakes_late():
    with Yard() as yard:
        mail = [
            ("pump", "start", False),
            ("door", "open", False),
            ("pump", "stop", True),
            ("pump", "go", False),
        ]
        request = {"op": "send", "to": "rover", "lifetime_ms": 60_000}
        yard.rover.ask(
            *(request | {"topic": topic, "value": value, "urgent": flag} for topic, value, flag in mail)
        )
        assert yard.inbox() == ["stop", "start late", "open", "go"]
