"""What reports cost a link and a card. `make bench TABLES=reports` has the fleets of 30."""

import pytest

from tests.glance.scenes import MINUTE, come_and_go, connect, cost, linked
from tines.robot.reports import account, damping


def test_an_idle_link_carries_about_one_report_a_minute():
    dearest, _, oldest_ms = cost("star", 5, 10)
    assert 50 < dearest < 150 and oldest_ms < 7 * MINUTE


@pytest.mark.slow
def test_the_account_alone_keeps_news_to_the_budget(monkeypatch):
    monkeypatch.setattr(damping, "_LONGEST_HOLD_MS", 0)
    assert 200 < cost("chain", 4, 60, flap_ms=35_000)[0] <= 300
    monkeypatch.setattr(account, "BYTES_A_MINUTE", 10_000)
    assert cost("chain", 4, 10, flap_ms=35_000)[0] > 300


def test_routine_reports_are_saved_seldom_and_take_one_note_each(monkeypatch):
    fleet, links = linked("chain", 2)
    with fleet:
        connect(fleet, links)
        fleet.run(MINUTE)
        store, written_at = fleet["r0"].store, set()
        set_note = store.set_note

        def noting(key, value):
            if key.startswith(("report/", "writers")):
                written_at.add(fleet.now)
            set_note(key, value)

        monkeypatch.setattr(store, "set_note", noting)
        fleet.run(20 * MINUTE)
        assert len(written_at) == len(store.note_keys("report/")) == 2


@pytest.mark.slow
def test_word_stays_fresh_and_cheap_through_short_contacts():
    def soon(fleet, links):
        fleet.after(5000, come_and_go, fleet, links)  # Not in the middle of a Digest's exchange.

    dearest, _, oldest_ms = cost("chain", 3, 12, links_do=soon)
    assert dearest <= 300 and oldest_ms < 9 * MINUTE
