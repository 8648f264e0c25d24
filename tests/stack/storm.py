"""A fleet's bad day, drawn from its seed: every kind of fault, while programs put and send."""

from collections import Counter
from contextlib import contextmanager, suppress

from tests.stack.network import Path
from tests.stack.station import NoReply
from tines.client import TinesError

DAY = 86_400_000
# Each with how often it happens. The name is that of a method below.
FAULTS = {
    "meet": 12,
    "part": 6,
    "kill": 2,
    "stop": 1,
    "cut_power": 1,
    "cut_power_at_a_flush": 2,
    "wipe": 0.7,
    "restore": 0.7,
    "wrong_clock": 2,
    "ignore_mail": 1,
}
WORK = {"put": 8, "send": 10}
RECALLS = {"send_urgently": 2, "replace": 2, "cancel": 2, "ask_outcomes": 4}
FILES = {"send_file": 6, "fill_disk": 0.7}


class Storm:
    def __init__(self, fleet, weights=FAULTS | WORK | RECALLS):
        self.fleet, self.weights, self.random = fleet, weights, fleet.random("storm")
        self.happened = Counter()
        self._backups = {}

    def blow(self, ms, mean_gap_ms=1_000):
        end = self.fleet.now + ms
        while self.fleet.now < end:
            (name,) = self.random.choices(list(self.weights), list(self.weights.values()))
            one, other = self.random.sample(list(self.fleet), 2)
            with suppress(NoReply):
                getattr(self, name)(one, other)
                self.happened[name] += 1
            self.fleet.run(round(self.random.expovariate(1 / mean_gap_ms)))

    def put(self, one, _):
        one.put(f"topic/{self.random.randrange(20)}", self._value())

    def send(self, one, other):
        self._send(one, other.name, "private/task", self.random.choice([5_000, 30_000, DAY, DAY]))

    def send_urgently(self, one, other):
        self._send(one, self.random.choice([other.name, "*"]), "private/task", DAY, urgent=True)

    def replace(self, one, other):
        self._send(one, other.name, "private/task", self.random.choice([30_000, DAY]), replace=True)

    def send_file(self, one, other):
        choice = self.random.choice
        data, name = self.random.randbytes(choice([0, 100, 16_384, 40_000, 100_000])), self._value()[:40]
        options = choice([{}, {}, {}, {"urgent": True}, {"replace": True}])
        to, lifetime_ms = choice([other.name] * 4 + ["*"]), choice([30_000, DAY, DAY])
        with unless_full():
            one.send_file(to, choice(["private/task", "private/map"]), data, name, lifetime_ms, **options)

    def fill_disk(self, one, _):
        """For a while, as far as files can tell."""
        one.machine.disk.taken = one.machine.disk.total
        self.fleet.after(self.random.choice([2_000, 20_000]), setattr, one.machine.disk, "taken", 0)

    def cancel(self, one, _):
        if latest := one.call("sent")["items"][:4]:
            one.call("cancel", id=self.random.choice(latest)["id"])

    def ask_outcomes(self, one, _):
        """The promises check them."""
        one.pages("sent")

    def meet(self, one, other):
        choice = self.random.choice
        path = Path(
            rate=choice([4_000, 125_000, 1_250_000]),
            delay_ms=choice([1, 20, 300]),
            jitter_ms=choice([0, 0, 400]),
            queue=choice([3_000, 64_000]),
            loss=choice([0, 0.05, 0.3]),
            duplicate=choice([0, 0.1]),
            mtu=choice([576, 1280, 1500, 1500]),
        )
        self.fleet.connect(one.name, other.name, path=path)
        if self.random.random() < 0.1:
            self.fleet.line(one.name, other.name).path = None

    def part(self, one, other):
        self.fleet.part(one.name, other.name)

    def kill(self, one, _):
        one.kill()
        self._start_later(one)

    def stop(self, one, _):
        one.stop()
        self._start_later(one)

    def cut_power(self, one, _):
        one.cut_power()
        self._start_later(one)

    def cut_power_at_a_flush(self, one, _):
        one.fuse.set(self.random.randrange(6))
        for ms in (5_000, 30_000, 100_000):
            self.fleet.after(ms, one.start)

    def wipe(self, one, _):
        one.wipe()
        self._start_later(one)

    def restore(self, one, _):
        """Take a backup, or go back to the last."""
        if backup := self._backups.pop(one.name, None):
            one.restore(backup)
        else:
            one.stop()
            self._backups[one.name] = one.backup()
        self._start_later(one)

    def wrong_clock(self, one, _):
        """`Shifts` has the clocks that are wrong and yet believed."""
        one.machine.synchronised = self.random.random() < 0.5
        one.machine.wall_error_ms = 0 if one.machine.synchronised else self.random.randint(-9999, 9999) * DAY

    def ignore_mail(self, one, _):
        one.reads_mail = not one.reads_mail

    def _send(self, one, to, topic, lifetime_ms, **options):
        with unless_full():
            one.send(to, topic, self._value(), lifetime_ms, **options)

    def _value(self):
        return self.random.randbytes(self.random.choice([8, 8, 250, 512])).hex()

    def _start_later(self, one):
        self.fleet.after(self.random.choice([0, 300, 5_000, 20_000]), one.start)


@contextmanager
def unless_full():
    try:
        yield
    except TinesError as error:
        if error.code != "full":
            raise
