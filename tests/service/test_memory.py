"""A service hands back spare memory in the lull after a burst, and loses nothing by it."""

from tines.service import memory
from tines.service.store import DiskStore


def test_caches_are_dropped_once_after_a_burst_and_only_in_a_lull(monkeypatch):
    cpu_s, drops = [0.0], []
    monkeypatch.setattr(memory.time, "process_time", lambda: cpu_s[0])
    slack = memory.Slack(lambda: drops.append(cpu_s[0]))
    for cpu_s[0], sleep_s in (0.01, 5), (1, 0), (2, 0.01), (3, 5), (3.01, 5), (4, None):
        slack.before_sleeping(sleep_s)
    assert drops == [3, 4]


def test_changes_that_await_a_flush_outlast_the_cache(tmp_path):
    with DiskStore(tmp_path / "store.db") as store:
        for n in range(2000):
            store.set_note(f"n/{n}", "x" * 500)
        store.drop_cache()
        store.flush(0)
    with DiskStore(tmp_path / "store.db") as store:
        assert len(store.note_keys("n/")) == 2000
