"""The limits that the 90 days lower, so that each is reached in the first third."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from tines.core.recent import Recent
from tines.robot.settings import RobotSettings

# Tables that no setting bounds, and that would take this fleet from months to years to fill.
CAPS = {
    "tines.robot.retention.floors.MOST_GRAVES": 16,
    "tines.robot.retention.floors._GRAVES_PER_NOTE": 4,
    "tines.robot.retention.floors._MOST_RUNS": 8,
    "tines.robot.retention.floors._RUNS_PER_TOPIC": 5,
    "tines.robot.retention.headlines._PER_RUN": 16,
    "tines.robot.retention.headlines.MOST_HEADLINES": 12,
    "tines.robot.inbox.threads._SPARED": 8,
    "tines.robot.inbox.ledgers._MOST_CACHED": 16,
    "tines.robot.files.fates._ARRIVALS_KEPT": 4,
    "tines.robot.identity.witnesses._EPOCHS_KEPT": 4,
    "tines.links.sealed.sessions._MOST_LESSONS": 8,
    "tines.core.spread.room._REMEMBERED": 4,
    "tines.robot.logs.MOST_LOGS": 8,
    "tines.robot.unread.LATEST": 1,
    "tines.robot.sent.cancels._SERIES_KEPT": 4,
    "tines.robot.sent.word._PAGES_KEPT": 8,
    "tines.robot.time.downtime._GAPS_KEPT": 8,
}
MOST_RECENT = 48
"""Of each table that is a `Recent`. They hold up to 11,520."""
SHORT_PAGE = 16
"""A slip grows until its page of 512 numbers is full, which takes these robots from months to a year."""
_USERS_OF_PAGES = (
    *("core.slip", "core.spread.slips", "core.spread.stock"),
    *("robot.inbox.books", "robot.inbox.entry", "robot.inbox.receipts"),
    *("robot.sent.cancels", "robot.sent.streams", "robot.sent.word"),
)


def settings_for(rounds):
    """In proportion to the work of a day."""
    return RobotSettings(
        max_facts=60 * rounds,
        max_mail=max(8, 2 * rounds),
        max_mail_records=10 * rounds,
        max_file_disk=50_000 + 5_000 * rounds,
    )


@contextmanager
def lowered_caps():
    with ExitStack() as patches:
        for name, value in CAPS.items():
            patches.enter_context(patch(name, value))
        for module in _USERS_OF_PAGES:
            patches.enter_context(patch(f"tines.{module}.PAGE", SHORT_PAGE))
        patches.enter_context(patch.object(Recent, "__init__", _make_small))
        yield


def _make_small(recent, capacity=1):
    recent.capacity = min(capacity, MOST_RECENT)
