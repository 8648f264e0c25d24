"""Boards in C and real robots on one simulated channel, in virtual time.

Each board is a process that runs c/radio_board.c. Its program reads each message and calls it done.
`watcher` holds all that is sent to docs/radio-format.md.
"""

import subprocess
from dataclasses import dataclass
from math import inf

from tests.board import radio_builds
from tests.firmware.tools import ENVIRONMENT
from tests.radio.watcher import Watcher
from tests.stack import taps
from tests.stack.channel import Channel
from tests.stack.fleet import Fleet
from tests.traces.driver import line, octets
from tines.links.radio.options import Air
from tines.service.board_identity import keyed_identity
from tines.sim.agenda import NODES
from tines_reference.signatures import private_key

CAUSES = "noise stranger version echo anonymous stale altered foreign removed twin no_room"
HOUR = 3_600_000
ALL_DONE = 1


@dataclass
class Seen:
    """A message or a fact, as a board's program got it."""

    id: str
    topic: str
    value: str
    age_ms: int
    at: int


@dataclass
class Wake:
    began_at: int
    lasted_ms: int | None = None
    is_all_done: bool = False


class Bench(taps.Watcher):
    """Use it in a `with` block. The robots run, and the boards are off.

    The boards are founders of the fleet, as the robots are, unless `later`. All are told `air`.
    """

    def __init__(self, boards=("probe",), robots=("base",), channel=None, air=None, **options):
        later, program = options.pop("later", False), options.pop("program", None)
        self.channel = channel = channel or Channel(record=True)
        self.air = air or Air(channel.baud, channel.rate)
        self.fleet = fleet = Fleet(*robots, calls={}, keyed_boards=() if later else boards, **options)
        if later:
            fleet.authority = fleet.authority.with_robots(
                boards, fleet.random("boards").randbytes, clock=0, as_boards=True
            )
        self.watcher = Watcher(fleet.authority.fleet.key)
        for secret in fleet.authority.secrets.values():
            self.watcher.know(private_key(secret, "link"))
        for station in fleet:
            station.machine.random.randbytes = self.watcher.noting(station.machine.random.randbytes)
        # The bench's own promises are about robots, and take all mail to come from one.
        fleet.watchers[:] = [self]
        fleet.radio(channel=channel, air=self.air)
        self.boards = {name: Board(self, name, program or radio_builds.board()) for name in boards}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for board in self.boards.values():
            board.close()
        self.fleet.__exit__()

    def __getitem__(self, name):
        return self.boards.get(name) or self.fleet[name]

    def transmitted(self, who, data):
        if self.watcher:
            self.watcher.line(who.name, data)


class Board:
    """`mail` and `facts` list what its program has been handed, over all its lives."""

    def __init__(self, bench, name, program):
        self.bench, self.fleet, self.name = bench, bench.fleet, name
        self.mail, self.facts, self.wakes = [], [], []
        self.air, self.is_leaf, self.takes_facts = bench.air, True, True
        self.booted_at, self.rest_ms, self.on_sleep = None, 0, self.cut_power
        self._due_at, self._random = inf, self.fleet.random(name)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([program], **pipes, text=True, env=ENVIRONMENT)
        self.plug = bench.channel.attach(name, self._run)
        self.plug.switch_off()
        self.wipe()

    def close(self):
        self._process.communicate()
        assert self._process.returncode == 0

    def wipe(self):
        """Erase its flash, and give it the identity that the fleet's folder now has for it."""
        identity = keyed_identity(self.fleet.invite(self.name))
        self._ask("blank")
        for at in range(0, len(identity), 1024):
            self._ask("identity", identity[at : at + 1024])

    def boot(self, slept_ms=0):
        air, ids = self.air, (self.fleet.node_id(self.name), self._random.randbytes(16))
        self.cut_power()
        self.booted_at = self.fleet.now
        self.plug.switch_on()
        radio = air.rate, air.baud, air.packet, air.lead_ms, round(1000 * (air.duty or 1)), int(self.is_leaf)
        said = self._ask("boot", *ids, int(self.takes_facts), *radio)
        assert said["status"] == ["0"], f"{self.name} refuses its settings"
        if slept_ms:
            self.call("slept", slept_ms)
        self.call("read")

    def cut_power(self):
        self.booted_at, self._due_at = None, inf
        self.plug.switch_off()

    def put(self, topic, value):
        return self._made("observe", topic.encode(), value.encode())

    def send(self, to, topic, value, lifetime_ms=HOUR):
        return self._made("send", self.fleet.node_id(to), topic.encode(), value.encode(), lifetime_ms)

    def wake(self, reading, slept_ms=0):
        """As the example sensor does, up to its next sleep."""
        self.takes_facts = False
        self.boot(slept_ms)
        self.wakes.append(Wake(self.fleet.now))
        self.put(f"{self.name}/reading", reading)
        self.call("doze")

    def wake_every(self, period_ms, slept_ms=0):
        """From now on. Each reading has 20 bytes, and ends with the number of its wake."""

        def sleep():
            self.cut_power()
            sleep_ms = max(period_ms - self.wakes[-1].lasted_ms, self.rest_ms)
            self.fleet.after(sleep_ms, self.wake_every, period_ms, sleep_ms)

        self.on_sleep = sleep
        self.wake(f"{len(self.wakes):020}", slept_ms)

    @property
    def dropped(self):
        counts = map(int, self.call("status")["dropped"])
        return {cause: count for cause, count in zip(CAUSES.split(), counts, strict=True) if count}

    @property
    def peers(self):
        ids = self.call("status")["peers"]
        return {name for name in self.fleet.authority.fleet.members if self.fleet.node_id(name).hex() in ids}

    def call(self, *words):
        self._run_by(self.fleet.now)
        return self._ask("at", self.fleet.now - self.booted_at, *words)

    def _made(self, *words):
        status, *id = self.call(*words)["status"]
        assert status == "0", f"{self.name} says {status} to {words[0]}"
        return id[0]

    def _ask(self, *words):
        """The last output of each kind. Nothing counts that comes after a cut of the power."""
        self._process.stdin.write(line(*words) + "\n")
        self._process.stdin.flush()
        said, out = {}, b""
        while (text := self._process.stdout.readline()) != "\n":
            assert text, f"{self.name} has crashed (seed {self.fleet.seed})"
            kind, *rest = text.split()
            if "cut" in said:
                continue
            said[kind] = rest
            if kind == "out":
                out += octets(rest[0])
            elif kind == "drew" and self.bench.watcher and len(rest[0]) == 64:
                self.bench.watcher.know(octets(rest[0]))
            elif kind in ("mail", "fact"):
                topic, value = (octets(word).decode("latin-1") for word in rest[1:3])
                seen = Seen(rest[0], topic, value, int(rest[3]), self.fleet.now)
                (self.mail if kind == "mail" else self.facts).append(seen)
        if out:
            self.bench.transmitted(self, out)
            self.plug.write(out)
        if "cut" in said:
            self.cut_power()
        return said

    def _run(self, data=b""):
        if self.booted_at is None:
            return
        said = self._ask("at", self.fleet.now - self.booted_at, "run", data)
        if "rests" in said and self.wakes:
            self.wakes[-1].is_all_done = int(said["rests"][0]) == ALL_DONE
        if "asleep" in said:
            self.rest_ms = int(said["asleep"][0])
            if self.wakes:
                self.wakes[-1].lasted_ms = self.fleet.now - self.booted_at
            self.on_sleep()
        elif "next" in said:
            self._run_by(max(self.booted_at + int(said["next"][0]), self.fleet.now + 1))

    def _run_by(self, at):
        if at < self._due_at:
            self._due_at = at
            self.fleet.agenda.add(at, NODES, self._run_if_due)

    def _run_if_due(self):
        if self._due_at == self.fleet.now:
            self._due_at = inf
            self._run()
