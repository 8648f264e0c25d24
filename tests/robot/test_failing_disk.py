"""A large inbox expires while the disk takes no writes."""

import resource
from contextlib import contextmanager

import pytest

from tests.robot.rig import HOUR, MINUTE, run

MESSAGES = 3000


@contextmanager
def no_file_may_grow():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def rover(rover):
    rover.start().put("door", "open")
    send = {"op": "send", "to": "rover", "value": "x" * 1000, "lifetime_ms": HOUR}
    rover.robot.answer([send | {"topic": f"task/{n}"} for n in range(MESSAGES)])
    rover.log.disabled = True  # The limit would break a log that goes to a file.
    yield rover
    rover.log.disabled = False


def test_a_large_change_touches_no_file_before_its_flush(rover):
    """Or any read could fail, on making room for itself in SQLite's cache."""
    rover.skip(2 * HOUR)
    with no_file_may_grow():
        assert len(rover.store.purge(rover.now())) == MESSAGES
        assert list(rover.store.topics(b"", rover.now())) == [b"door"]


def test_the_purge_is_tried_again_only_now_and_then_and_nothing_expired_shows(rover):
    reads, get = [], rover.store.get
    rover.store.get = lambda *arguments: reads.append(None) or get(*arguments)
    rover.skip(2 * HOUR)
    with no_file_may_grow():
        for _ in range(20):
            run(100, rover)
            rover.robot.step()
        work = len(reads)
        seen = rover.values(), rover.inbox()
    assert work <= 2 * MESSAGES
    assert seen == ({"door": "open"}, [])
    run(MINUTE, rover)
    assert rover.ask("status")["expired_unread"]["count"] == MESSAGES
