"""A storm that is nearly all kills and power cuts, most of them in the middle of a robot's work."""

from tests.stack.network import Path
from tests.stack.station import Station
from tests.stack.storm import DAY, Storm, unless_full

KILLS, CUTS = "kills", "power cuts"
WEIGHTS = {
    "crash": 3,
    "crash_at_a_commit": 8,
    "crash_in_a_file": 1.5,
    "meet": 2,
    "part": 2.5,
    "ignore_mail": 0.5,
    "put": 1,
    "send": 4,
    "send_urgently": 0.3,
    "replace": 0.4,
    "cancel": 0.4,
    "look_at_inbox": 4,
    "ask_outcomes": 0.3,
}
# All are near, since time in flight is the one excuse for showing mail late.
PATHS = Path(), Path(), Path(rate=250_000, delay_ms=10, jitter_ms=20, queue=8_000, loss=0.1, duplicate=0.1)
LIFETIMES_MS = 1_000, 3_000, 10_000, DAY, DAY, DAY
DOWN_MS = 0, 50, 300, 2_000
MEAN_GAP_MS = 150


class Victim(Station):
    """Its fuse ends it by `fate`, which is a kill or a power cut."""

    fate, on_crash = CUTS, None

    def crash(self, when):
        self.kill() if self.fate == KILLS else self.cut_power()
        self.fuse.clear()
        self.on_crash(self, when)

    def _blow_fuse(self):
        self.crash(f"at a {self.fuse.blown_at}")


class CrashStorm(Storm):
    def __init__(self, fleet):
        super().__init__(fleet, WEIGHTS)
        self._left = 0
        for station in fleet:
            station.on_crash = self._note_crash

    def blow_for(self, crashes):
        self._left = crashes
        while self._left:
            self.blow(1, MEAN_GAP_MS)

    def crash(self, one, _):
        if one.robot and self._left:
            one.fate = self.random.choice([KILLS, CUTS])
            one.crash("between steps")

    def crash_at_a_commit(self, one, other):
        """It may be that of a send, an arrival, a `done`, a receipt, a checkpoint or a start."""
        self._arm(one, self.random.randrange(6), "commit")
        self.send(*self.random.sample([one, other], 2))

    def crash_in_a_file(self, one, other):
        """As its sender, its recipient or a carrier."""
        self._arm(one, self.random.randrange(2), self.random.choice(["sync", "sync", "removal"]))
        self.meet(one, other)
        sender = self.random.choice([one, other, other])
        to = self.random.choice([station.name for station in self.fleet if station is not sender])
        data = self.random.randbytes(self.random.choice([100, 3_000, 17_000, 35_000]))
        if sender.robot:
            with unless_full():
                sender.send_file(
                    to, "private/map", data, self._value()[:40], self.random.choice(LIFETIMES_MS)
                )

    def meet(self, one, other):
        self.fleet.connect(one.name, other.name, path=self.random.choice(PATHS))

    def send(self, one, other):
        self._send(one, other.name, self.random.choice(["task", "goal"]), self.random.choice(LIFETIMES_MS))

    def look_at_inbox(self, one, _):
        """With no `done`, so that mail is shown all through its life."""
        one.pages("inbox")

    def _arm(self, one, edges, only):
        if self._left and one.fuse.left is None:
            one.fate = self.random.choice([KILLS, CUTS])
            one.fuse.set(edges, only)

    def _note_crash(self, one, when):
        self.happened.update([one.fate, f"{one.fate} {when}"])
        self._left -= 1
        for station in () if self._left else self.fleet:
            station.fuse.clear()
        self.fleet.after(self.random.choice(DOWN_MS), one.start)
