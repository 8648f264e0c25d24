"""Long runs of the board among real robots: with power cuts, in storms, and minute after minute.

As a program, it prints the figures of docs/board-keys.md."""

import sys
from collections import Counter
from contextlib import suppress
from itertools import product

from tests.keyed_mail import builds
from tests.keyed_mail.board import Chip, Kind, Refused
from tests.keyed_mail.sensor import MINUTE, Farm

DAY = 1440 * MINUTE
CYCLES = 10_000


class Ledger:
    """Holds both ends to their promises. Each value is the count of those before it from that sender."""

    def __init__(self, farm):
        self.farm, self.probe, self.board = farm, farm.probe, farm.probe.board
        self.commands, self.messages, self.tries = {}, {}, 0  # Their ids, to the robot and the value.
        self.finished, self.ever_handed, self.latest, self.read = set(), set(), {}, {}
        self.cancelled, self.replaces = set(), set()
        self.probe.program = self.work
        for robot in farm:
            robot.reads_mail = False

    def command(self, robot, topic="pump", size=20, **options):
        value = str(len(self.commands)).ljust(size)
        id = robot.send("probe", topic, value, lifetime_ms=DAY, **options)
        self.commands[bytes.fromhex(id)] = robot, value.encode()
        return id

    def message(self, to, size=20):
        self.tries += 1
        value = str(self.tries).ljust(size)
        with suppress(Refused):
            if id := self.probe.send(to, "report", value.encode(), lifetime_ms=DAY):
                self.messages[id] = to, value

    def work(self):
        for mail in self.board.inbox():
            assert mail.id not in self.finished, "mail was shown again after it was done"
            assert mail.value == self.commands[mail.id][1]
            thread, count = (mail.sender, mail.topic), int(mail.value)
            assert mail.is_late or count >= self.latest.get(thread, 0), "it is out of order, and not late"
            self.latest[thread] = max(count, self.latest.get(thread, 0))
            self.ever_handed.add(mail.id)
            with suppress(Refused):
                self.board.run("done", mail.id)
                self.finished.add(mail.id)

    def read_at_robots(self):
        for robot in self.farm:
            for mail in robot.pages("inbox") if robot.robot else ():
                assert mail["value"] not in self.read, "a robot was shown a message twice"
                before = [int(value) for value, name in self.read.items() if name == robot.name]
                assert mail.get("late") or int(mail["value"]) > max(before[-1:], default=0)
                self.read[mail["value"]] = robot.name
                robot.call("done", id=mail["id"])

    def outstanding(self):
        """It also checks that no outcome is false."""
        left = []
        for id, (robot, _) in self.commands.items():
            said = robot.call("outcome", id=id.hex())
            assert said["outcome"] != "cancelled" or id not in self.ever_handed, (
                "it was not cancelled in time"
            )
            assert said["outcome"] != "done" or id in self.ever_handed
            if said["outcome"] not in ("done", "cancelled") and said.get("cancel") != "too_late":
                left.append((robot.name, said["outcome"], id.hex()))
        for event in self.board.told(Kind.OUTCOME):
            assert (
                event.detail != 2 or event.id not in self.messages or self.messages[event.id][1] in self.read
            )
        return left + [
            (to, value.strip()) for to, value in self.messages.values() if self.read.get(value) != to
        ]

    def heal(self, wakes=8):
        self.board.run("cut", 0), self.board.run("fail", 0)
        self.probe.loss = 0
        self.farm.connect()
        for count in range(wakes):
            self.probe.wake(list(self.farm.stations)[count % len(self.farm.stations)])
            self.read_at_robots()
            if not self.outstanding():
                return
        raise AssertionError(f"after healing, {self.outstanding()} (seed {self.farm.seed})")


def cut_at_every_write(chip, medium, every=1):
    """Returns how many cuts there were. One farm serves all, so they fall on a store with a past."""
    with Farm(chip, "base", medium=medium) as farm:
        ledger, base, probe = Ledger(farm), farm["base"], farm.probe
        for write in range(1, 10_000, every):
            ledger.command(base), ledger.command(base, size=1024)
            if write % 3 == 0:
                base.call("cancel", id=ledger.command(base, "door"))
            cuts = probe.cuts
            probe.board.run("cut", write)
            probe.wake("base", lambda: (ledger.message("base", 1024), ledger.message("base")))
            ledger.heal()
            if probe.cuts == cuts:
                return cuts
    raise AssertionError("a wake never ends")


def storm(chip, seed, wakes=40):
    """Senders restart, cancel and replace. The link loses frames, the power goes and writes fail."""
    medium = ("eager", "lazy", "flash")[seed % 3]
    with Farm(chip, "base", "rover", "mule", seed=seed, medium=medium) as farm:
        ledger, probe, random, robots = Ledger(farm), farm.probe, farm.random("storm"), list(farm)
        probe.wake("base")
        for _ in range(wakes):
            for robot in robots[:2]:
                for _ in range(random.choice((0, 0, 1, 1, 3))):
                    options = {random.choice(("urgent", "replace")): True} if random.random() < 0.2 else {}
                    id = ledger.command(robot, random.choice("abc"), random.choice((20, 20, 1024)), **options)
                    if random.random() < 0.15:
                        farm.after(
                            random.randrange(2 * MINUTE), lambda r=robot, id=id: r.call("cancel", id=id)
                        )
                if random.random() < 0.04:
                    robot.stop(), robot.start()
            farm.part()
            farm.connect(*random.sample(list(farm.stations), 2))
            probe.loss = random.choice((0, 0, 0.2))
            probe.board.run("cut", 0), probe.board.run("fail", 0)
            if random.random() < 0.5:
                probe.board.run(random.choice(("cut", "cut", "fail")), random.randint(1, 30))
            to = random.choice(robots[:2]).name
            with suppress(Refused):
                probe.wake(
                    random.choice([*farm.stations, None]),
                    lambda to=to: ledger.message(to, random.choice((20, 1024))),
                )
            probe.switch_off()
            ledger.read_at_robots()
            ledger.outstanding()
        ledger.heal(wakes=20)
        return len(ledger.finished), len(ledger.read), probe.cuts


def robots_state(robot):
    """What it keeps besides its records and outcomes, by kind of note."""
    return Counter(key.split("/")[0] for key in robot.store.note_keys(""))


def live(farm, minutes, *, with_mail=True, knows_its_sleep=True, lifetime_ms=10 * MINUTE, each_minute=None):
    """A reading each minute, and perhaps a command and a message."""
    base, probe, board = farm["base"], farm.probe, farm.probe.board

    def act():
        if knows_its_sleep:
            probe.call(board.run, "slept", farm.now - probe.off_at)
        probe.call(board.run, "put", b"soil/1", b"%20d" % farm.now)
        if with_mail:
            assert probe.send("base", "report", b"%20d" % farm.now, lifetime_ms=lifetime_ms)

    for minute in range(minutes):
        command = with_mail and base.send("probe", "pump", f"{farm.now:20}", lifetime_ms=lifetime_ms)
        probe.wake("base", act)
        if command:
            assert [mail.id.hex() for mail in board.handed] == [command]
            assert base.call("outcome", id=command)["outcome"] == "done"
        assert not (board.told(Kind.REFUSED) or board.told(Kind.LOST) or board.told(Kind.DROPPED))
        board.handed.clear(), board.events.clear()
        if each_minute:
            each_minute(minute)


def years_of_flash(chip, geometry, minutes, **how):
    size, sector, _ = geometry
    with Farm(chip, "base", medium=" ".join(map(str, ("flash", *geometry))), synchronised=True) as farm:
        erased_at = []

        def note(minute):
            erased_at.extend([minute] * (farm.probe.board.usage()["erases"] - len(erased_at)))

        live(farm, minutes, each_minute=note, **how)
        # Whole turns of the ring, so that the rewrites count in their share.
        sectors, first = size // sector, erased_at.count(0)
        turns = (len(erased_at) - first - 1) // sectors
        minutes_a_turn = (erased_at[first + turns * sectors] - erased_at[first]) / turns
        return CYCLES * minutes_a_turn / (365.25 * 1440), size / minutes_a_turn


def print_lifetimes(chip):
    print("| Each minute | It is told how long it slept | Bytes of flash | Years |\n|---|---|--:|--:|")
    for with_mail, knows in product((False, True), (True, False)):
        how = {"with_mail": with_mail, "knows_its_sleep": knows}
        years, each = years_of_flash(chip, (262_144, 4096, 16), 400 if with_mail else 1400, **how)
        what = "The same, a command and a message" if with_mail else "A signed reading"
        print(f"| {what} | {'yes' if knows else 'no'} | {each:,.0f} | {years:.1f} |", flush=True)
        assert with_mail or years >= 5, "the target is missed"


def print_days(chip, days):
    """Its clock stops in sleep, and the base restarts each day."""
    with Farm(chip, "base", medium="flash") as farm:
        base = farm["base"]
        print("day  board's records, notes, bytes  base's mail records, notes, lines of log")
        for day in range(1, days + 1):
            live(farm, 1440, knows_its_sleep=False)
            board, log = farm.probe.board.usage(), len(base.machine.journal.lines)
            counts = base.store.counts().mail_records, dict(robots_state(base)), log
            print(day, board["records"], board["notes"], board["bytes"], *counts, flush=True)
            base.stop(), base.start()


if __name__ == "__main__":
    with Chip(builds.program(builds.FAST)) as running:
        if sys.argv[1] == "lifetime":
            print_lifetimes(running)
        else:
            print_days(running, int(sys.argv[2]))
