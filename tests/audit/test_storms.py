"""Whatever befalls a sound fleet or its journals, the audit finds no violation."""

import os
from contextlib import suppress

import pytest

from tests.audit.bench import journaling, journals
from tests.carry.sticks import FatStick, carry
from tests.stack.storm import FAULTS, FILES, RECALLS, WORK, Storm
from tests.stack.test_storms import NAMES, SETTINGS
from tines.audit.report import audit
from tines.client import TinesError
from tines.robot.settings import RobotSettings

FIRST, LAST = map(int, os.environ.get("TINES_AUDIT_SEEDS", "2-3").split("-"))
MORE = {"send_to_itself": 1, "give_up": 1, "collect": 2}
WILD = {"fail_flushes": 2, "carry_stick": 3, "write_to_board": 4, "board_writes": 2, "replug": 2}
WILD |= {"get_keys": 2, "remove": 0.15}
KEEPING_STORES = {name: weight for name, weight in FAULTS.items() if name not in ("wipe", "restore")}


class AuditedStorm(Storm):
    def __init__(self, fleet, weights):
        super().__init__(fleet, weights | MORE)
        self.collected = {name: [] for name in fleet.stations}

    def send_to_itself(self, one, _):
        self._send(one, one.name, "private/note", self.random.choice([5_000, 60_000]))

    def give_up(self, one, _):
        if held := [mail for mail in one.call("held")["items"] if mail["state"] == "carried"]:
            one.call("done", id=self.random.choice(held)["id"])

    def collect(self, one, _):
        self.collected[one.name].append(one.copy_journal())

    def fill_journals_disk(self, one, _):
        one.is_full = True
        self.fleet.after(self.random.choice([2_000, 30_000]), setattr, one, "is_full", False)


class WildStorm(AuditedStorm):
    """With what the bench's own checks are not written for."""

    def __init__(self, fleet, weights):
        super().__init__(fleet, weights | WILD)
        self._stick, self._board = FatStick(), fleet.wire("probe", "base")

    def blow(self, ms):
        end = self.fleet.now + ms
        while self.fleet.now < end:
            with suppress(TinesError):  # Such as for a full disk, or mail to a robot that has been removed.
                super().blow(end - self.fleet.now)

    def fail_flushes(self, one, _):
        if one.store is not None:
            one.store.failures = self.random.randint(1, 3)

    def carry_stick(self, one, _):
        carry(one, self._stick)

    def write_to_board(self, one, _):
        self._send(one, "probe", "valve", 60_000, **self.random.choice([{}, {}, {"replace": True}]))

    def board_writes(self, one, _):
        self._board.send_mail(one.name, "alarm", "dry")

    def replug(self, *_):
        if (base := self.fleet["base"]).robot:
            (base.unplug if self._board in base.boards else base.plug)(self._board)

    def get_keys(self, one, _):
        if self.fleet.authority is None:
            self.fleet.upgrade()
        if one.powered and one.machine.invite.secret is None and one.name not in self.fleet.removed:
            one.join()

    def remove(self, *_):
        if self.fleet.authority and not self.fleet.removed and self.fleet["base"].powered:
            self.fleet.remove("drone")
            self.fleet["base"].join()


def weather(fleet, weights, ms, kind=AuditedStorm):
    storm = kind(fleet, weights)
    storm.blow(ms)
    for station in fleet:
        station.reads_mail, station.is_full = True, False
        station.fuse.clear()
        station.start()
    fleet.connect()
    fleet.run(45_000)
    for station in fleet:
        station.stop()
    return storm


def storm_fleet(seed, **options):
    settings = SETTINGS | {"base": RobotSettings(forwarding="custody" if seed % 5 == 4 else "spread")}
    return journaling(*NAMES, seed=seed, settings=settings, signed=seed % 4 != 3, **options)


def worn(path, rng):
    """A copy that has lost its beginning, its end, or some of its middle."""
    heading, *lines = path.read_bytes().splitlines(keepends=True)
    start, end = sorted(rng.randint(0, len(lines)) for _ in range(2))
    kept = rng.choice(
        [lines[start:], lines[:end], lines[:start] + lines[end:], lines[:end] + lines[end + 1 :]]
    )
    (copy := path.with_name(f"worn-{path.name}")).write_bytes(b"".join([heading, *kept]))
    return copy


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_no_storm_raises_a_false_alarm(seed):
    has_files, loses_stores = seed % 4 == 2, seed % 2 == 0 or seed % 8 > 3
    faults = (FAULTS if loses_stores else KEEPING_STORES) | {"fill_journals_disk": 1}
    with storm_fleet(seed) as fleet:
        storm = weather(fleet, faults | WORK | RECALLS | (FILES if has_files else {}), 120_000)
        report = audit(journals(fleet))
        assert report["violations"] == []
        shown = sum(mail.was_shown for mail in fleet.promises.mail.values())
        if not loses_stores:  # Then no kill, power cut or short want of room has left anything unchecked.
            assert report["unchecked"] == []
            assert report["messages"]["arrived"] >= shown > 5
            assert report["messages"]["unknown"] == 0

        assert_no_copy_is_blamed(storm)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_nor_does_one_with_boards_sticks_failing_stores_and_changes_of_members(seed):
    settings = SETTINGS | {"rover": RobotSettings(max_journal=12_000)}  # Its journal turns over.
    with journaling(
        *NAMES, seed=seed, settings=settings, signed=seed % 2 == 0, boards={"probe": "base"}, judged=False
    ) as fleet:
        storm = weather(fleet, FAULTS | WORK | RECALLS | FILES, 120_000, WildStorm)
        report = audit(journals(fleet))
        assert report["violations"] == []
        assert report["messages"]["arrived"] > 10
        assert_no_copy_is_blamed(storm)


def assert_no_copy_is_blamed(storm):
    fleet, rng = storm.fleet, storm.random
    ways = [journals(fleet, with_lost_stores=False)]
    for _ in range(4):  # Each robot's at another moment, or not at all; and all of them worn.
        ways.append([path for copies in storm.collected.values() for path in rng.choice([[], *copies])])
        ways.append([worn(path, rng) for path in journals(fleet)])
    for paths in filter(None, ways):
        assert audit(paths)["violations"] == []
