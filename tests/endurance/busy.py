"""A busy fleet's days. In each round its programs work, and some of its robots meet."""

from collections import Counter, deque
from contextlib import contextmanager

from tests.stack.network import Path
from tests.stack.station import HOUR, Station
from tests.stack.storm import DAY
from tines.client import TinesError

BASE, DOCK, MULE, DRONE, SCOUT, GHOST = NAMES = "base", "dock", "mule", "drone", "scout", "ghost"
NEVER_RESTARTED = BASE, DOCK, MULE
PATHS = Path(), Path(), Path(rate=125_000, delay_ms=20, loss=0.05), Path(rate=8_000, delay_ms=100, loss=0.1)
LIFETIMES_MS = HOUR // 6, 6 * HOUR, DAY, 2 * DAY
MEETING_MS = 4_000
WIPE_DAYS = 2
PROMPT_MS = 100  # What is due so soon is still done, so that no ack is owed through a sleep.


class Sleeper(Station):
    """Between rounds its timers wait, as in a suspend. The service keeps its memory and its sessions."""

    sleeps_until = 0

    def sleep_until(self, at):
        self.sleeps_until, due_at, self.wake_at = at, self.wake_at, None
        self._wake_by(due_at)

    def _wake_by(self, at):
        is_prompt = at <= self.agenda.now + PROMPT_MS
        super()._wake_by(at if is_prompt else max(at, self.sleeps_until))

    def call_on(self, address):
        """As discovery does. A list of peers would have it knock all day."""
        self.link.beacon(address)
        self.wake()


class BusyFleet:
    """The base and the dock are in contact for good. The others roam."""

    def __init__(self, fleet, rounds):
        self.fleet, self.random, self.rounds = fleet, fleet.random("busy"), rounds
        self.counts = Counter()
        fleet[GHOST].stop()
        fleet[MULE].reads_mail = False
        self.robots = [one for one in fleet if one.name != GHOST]
        self._roamers = [fleet[MULE], fleet[DRONE], fleet[SCOUT]]
        self._open_jobs = {one.name: deque() for one in self.robots}
        self._day = self._serial = 0
        self._cursor = None
        fleet[BASE].call("keep", prefix="pose/", count=1)
        fleet[BASE].call("keep", prefix="soil/", duration_ms=DAY)
        fleet.connect(BASE, DOCK)
        fleet.run(1)
        fleet[DOCK].call_on(f"udp:{BASE}")

    def live_a_day(self):
        self._day += 1
        self._restart_some()
        for number in range(1, self.rounds + 1):
            self.fleet.run(1)
            for robot in self.robots:
                self._write_facts(robot)
                self._send_mail(robot)
            self._send_file(self.robots[self._next() % len(self.robots)])
            self._meet()
            self._look_around()
            self.fleet.run(1)
            next_at = (self._day - 1) * DAY + number * DAY // self.rounds
            for robot in self.robots:
                robot.sleep_until(next_at)
            self.fleet.run(next_at - self.fleet.now)

    def _restart_some(self):
        """Each start begins a stream and a log, and each wipe an epoch. The others must forget them all."""
        drone, scout = self.fleet[DRONE], self.fleet[SCOUT]
        drone.cut_power()
        if is_wiped := self._day % WIPE_DAYS == 0:
            scout.wipe()
        scout.kill()
        drone.start(), scout.start()
        self.counts.update({"restarts": 2, "wipes": is_wiped})

    def _write_facts(self, robot):
        pick, jobs = self.random.randrange, self._open_jobs[robot.name]
        jobs.append(f"job/{self._next()}")
        topics = [
            f"pose/{robot.name}",
            f"soil/{pick(3 * self.rounds)}",
            f"cell/{pick(5 * self.rounds)}",
            jobs[-1],
        ]
        topics += [f"battery/{robot.name}"] * 3
        if robot.name == DRONE:  # It never deletes these, so it comes to lose current values.
            topics += [f"sighting/{self._next()}" for _ in range(2)]
        requests = [{"op": "put", "topic": topic, "value": self._value()} for topic in topics]
        if len(jobs) > 3:
            requests.append({"op": "delete", "topic": jobs.popleft()})
        for request, reply in zip(requests, robot.ask(*requests), strict=True):
            assert reply.get("error") in (None, "full"), reply
            name = {"put": "facts", "delete": "deletes"}[request["op"]]
            self.counts["refusals at a quota" if "error" in reply else name] += 1

    def _send_mail(self, robot):
        choice = self.random.choice
        kind = choice(["plain"] * 4 + ["urgent", "replace", "cancel"])
        options = {kind: True} if kind in ("urgent", "replace") else {}
        to, topic = self._someone_but(robot), choice(["task", f"order/{self._next()}"])
        with self._counted("messages"):
            id = robot.send(to, topic, self._value(), choice(LIFETIMES_MS), **options)
            self.counts.update({"urgent messages": kind == "urgent", "replacements": kind == "replace"})
            self.counts["messages for a robot that never comes"] += to == GHOST
            if kind == "cancel":
                self.fleet.after(choice([0, MEETING_MS - 500]), self._cancel, robot, id)

    def _cancel(self, robot, id):
        with self._counted("cancels"):
            robot.call("cancel", id=id)

    def _send_file(self, robot):
        choice = self.random.choice
        data = self.random.randbytes(choice([100, 2_000, 5_000, 20_000]))
        with self._counted("files"):
            robot.send_file(
                self._someone_but(robot), "map", data, f"{self._next()}.bin", choice(LIFETIMES_MS)
            )

    def _meet(self):
        """The roamers have new addresses each day. A meeting may end in the middle of a transfer."""
        via = f"day{self._day}"
        first, second, third = self.random.sample(self._roamers, 3)
        pairs = (first, self.fleet[self.random.choice([BASE, DOCK])]), (second, third)
        for one, other in pairs:
            self.fleet.connect(one.name, other.name, path=self.random.choice(PATHS), via=via)
        for _ in range(2):
            for one, other in pairs:
                one.call_on(f"{via}:{other.name}")
            self.fleet.run(MEETING_MS // 2)
        self.fleet.part(via=via)
        self.counts["meetings"] += len(pairs)

    def _look_around(self):
        """A logger and a dashboard on the base, and a person at some robot."""
        base = self.fleet[BASE]
        base.call("metrics"), base.call("fleet")
        while True:
            reply = base.call("next_facts", **({"after": self._cursor} if self._cursor else {}))
            self._cursor = reply["cursor"]
            if not reply["more"]:
                break
        robot = self.random.choice(self.robots)
        robot.call("status"), robot.call("get", prefix="pose/"), robot.call("incoming")

    def _someone_but(self, robot):
        return self.random.choice([name for name in NAMES if name != robot.name])

    def _value(self):
        return self.random.randbytes(self.random.choice([8, 8, 100, 512])).hex()

    def _next(self):
        self._serial += 1
        return self._serial

    @contextmanager
    def _counted(self, name):
        try:
            yield
            self.counts[name] += 1
        except TinesError as error:
            if error.code != "full":
                raise
            self.counts["refusals at a quota"] += 1
