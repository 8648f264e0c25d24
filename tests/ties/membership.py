"""Whole robots go through an upgrade, a removal and a name that returns. MembershipTrace.tla reads this."""

from dataclasses import replace
from itertools import combinations

from tests.stack.changes import identity, join
from tests.stack.fleet import GOOD, Fleet
from tests.stack.forgeries import made_up
from tests.stack.network import Path
from tests.stack.station import Station
from tests.stack.taps import TappedStore, Watcher
from tests.stack.test_forgeries import in_fragments, packed, whole
from tests.ties import thief
from tests.ties.folder import AUTHORITY, THIEF, Folder
from tines.robot.identity.keys import Keys
from tines.robot.identity.signatures import BY_OBSERVER, VOUCHED, signed
from tines.robot.identity.upgrade import statement

ROBOTS, BOARDS, WRITERS = "abc", {"w": "a", "v": THIEF}, "abcxwv"
JOINERS = "b", "a", "c", "x"
PATHS = GOOD, GOOD, GOOD, Path(mtu=400), Path(loss=0.2, jitter_ms=30, duplicate=0.1)
LONG_ENOUGH_MS = 8000


def commands(founded, random_bytes):
    """The thief's board moves to b. The thief is removed, at a. c gets an End. A new robot takes its name."""
    moved = founded.with_boards({"v": "b"}, clock=0)
    removed = moved.without([THIEF], clock=0)
    ended = removed.with_upgrade_ended(clock=0)
    return [founded, moved, removed, ended, ended.with_robots([THIEF], random_bytes, clock=0)]


class ReplacingStore(TappedStore):
    def _replace(self, signed):
        super()._replace(signed)
        self.tell("replaced", signed)


class QuietStation(Station):
    store_type, reports = ReplacingStore, False


class Recorder(Watcher):
    """Notes what each robot stores during a meeting, and all that it holds after each step."""

    def __init__(self, folder):
        self.folder, self.events, self.meeting = folder, [], ()

    def note(self, *event):
        self.events.append(event)

    def copy(self, fact):
        """None for what the model lacks."""
        by = self.folder.names[fact.observer]
        if by == AUTHORITY:
            what = f"record {fact.seq}"
        elif (fact.topic, fact.payload) == statement(by, is_ready=True):
            what = "ready"
        elif fact.topic.startswith(b"$"):
            return None
        else:
            what = fact.payload.decode()
        return by, what, *self.folder.signature(fact)

    def inserted(self, who, obs):
        if who.name in self.meeting and (copy := self.copy(obs)):
            self.note("Took", *set(self.meeting) - {who.name}, who.name, copy)

    def replaced(self, who, obs):
        self.inserted(who, obs)

    def look(self, who):
        said = identity(who)
        self.note(
            "Holds",
            who.name,
            said["has_keys"],
            said["has_keys"] and said["upgrade"] is None,
            {record.serial for record in who.robot._members.roster},
            set(filter(None, map(self.copy, facts_of(who)))),
        )


def facts_of(station):
    return [fact for _, fact in station.store.facts_after(0, station.machine.now(), 1000)]


class Story:
    """One run. Without `upgrades` the fleet has had keys from the start."""

    def __init__(self, fleet, upgrades):
        self.fleet, self.random = fleet, fleet.random("story")
        fleet.watchers.clear()  # Here TLC is the judge.
        fleet[THIEF].wipe()
        self.on = [fleet[name] for name in ROBOTS]
        for station in self.on:
            station.put(station.name, "value")
        self._plug_in("w", "a", writes=True)
        if upgrades:
            fleet.upgrade()
        self.folder = Folder(commands(fleet.authority, fleet.random("again").randbytes))
        self.stolen = Keys(fleet.authority.secrets[THIEF])
        self.stolen_record = fleet.invite(THIEF).record.fact(fleet.authority.roster.authority)
        self.recorder = Recorder(self.folder)
        fleet.watchers.append(self.recorder)
        self.note, self.done, self.has_wiped = self.recorder.note, 0, False
        self.invited = {} if upgrades else dict.fromkeys(ROBOTS, 0)

    def at_random(self, steps):
        weights = {self.forge: 12, self.meet: 4, self.get_keys: 2, self.command: 2.5, self.wipe: 0.5}
        weights[self.restart] = 1
        for step in self.random.choices(list(weights), list(weights.values()), k=steps):
            step()
        while self.done < len(JOINERS):
            for step in (self.get_keys, self.command, self.forge):
                step()
        for pair in self.random.sample(list(combinations(self.on, 2)), 4):
            self.meet(*pair, ms=LONG_ENOUGH_MS)

    def get_keys(self, name=None, count=None):
        if old := [one.name for one in self.on if one.name not in self.invited]:
            name = name or self.random.choice(old)
            count = self.random.randint(0, self.done) if count is None else count
            self.note("GetKeys", name, count)
            self._join(self.fleet[name], count)

    def command(self):
        if self.done < len(JOINERS) and (name := JOINERS[self.done]) in (*self.invited, THIEF):
            self.done += 1
            self.note("Command")
            station = self.fleet[name]
            if name == THIEF:
                self.on.append(station)
                station.machine.invite = self.folder.history[self.done].invite(name)
                station.start()
                station.put(name, "value")
            self._join(station, self.done)

    def wipe(self):
        if not self.has_wiped and len(self.invited) == len(self.on):
            station, self.has_wiped = self.random.choice(self.on), True
            count = self.random.choice(
                [self.invited[station.name], 0 if station.name != THIEF else self.done]
            )
            self.note("Wipe", station.name, self.folder.history[count].serial)
            station.machine.invite = self.folder.history[count].invite(station.name)
            station.wipe()
            station.start()
            self._join(station, count)

    def restart(self):
        station = self.random.choice(self.on)
        station.stop()
        station.start()
        self.fleet.run(100)
        self.recorder.look(station)

    def meet(self, *pair, ms=None):
        pair = pair or self.random.sample(self.on, 2)
        names = self.recorder.meeting = tuple(one.name for one in pair)
        path = GOOD if ms else self.random.choice(PATHS)
        ms = ms or (LONG_ENOUGH_MS if self.random.random() < 0.6 else self.random.randint(1, 4000))
        self.note("Meet", *names)
        self.fleet.connect(*names, path=path)
        self.fleet.run(ms)
        self.fleet.part()
        self.fleet.run(100)
        self.recorder.meeting = ()
        for station in pair:
            self.recorder.look(station)
        if ms == LONG_ENOUGH_MS and path is GOOD:
            self.note("Quiet", *names)

    def forge(self, station=None, fact=None):
        station, fact = station or self.random.choice(self.on), fact or self._forgery()
        self.note("Forge", station.name, self.recorder.copy(fact))
        thief.hand(station, fact, self.random.choice([whole, packed, in_fragments]))
        self.recorder.look(station)

    def tour(self):
        """A short run that meets each rule for which a bug is planted."""
        a, b, _ = self.on
        self.meet(a, b, ms=1000)
        self.get_keys("a", 0)
        self.get_keys("b", 0)
        self.forge(b, signed(self.lie("a"), self.stolen))
        self.forge(b, signed(self.lie(THIEF), self.stolen))
        self.forge(b, self.lie("a"))
        self.meet(a, b, ms=LONG_ENOUGH_MS)
        self.command()
        self.command()
        self.forge(a, self.lie("b"))
        self.meet(a, b, ms=LONG_ENOUGH_MS)

    def lie(self, name):
        return made_up(self.fleet, name, name, "lie")

    def _forgery(self):
        random, history = self.random, self.folder.history
        authority, founded = history[0].roster.authority, history[0].serial
        seen = [fact for one in self.on for fact in facts_of(one) if self.recorder.copy(fact)]
        later = [record.fact(authority) for record in self.folder.records[founded:]]
        made = [fact for fact in later if fact.seq <= history[self.done].serial]
        true = [*seen, *made, self.stolen_record]
        if random.random() < 0.25:
            return random.choice(true)
        topic, payload = statement(THIEF, is_ready=True)
        ready = replace(self.lie(THIEF), topic=topic, payload=payload)
        if history[0].fleet.awaited and random.random() < 0.15:
            return signed(ready, self.stolen)
        lies = [self.lie(name) for name in (*WRITERS, THIEF, THIEF, "v")]
        body = replace(random.choice(random.choice([seen, later, lies, lies])), sig=None)
        return random.choice([body, *(signed(body, self.stolen, one) for one in (BY_OBSERVER, VOUCHED))])

    def _join(self, station, count):
        """With the service up or down, or with a power cut on the way."""
        self.fleet.authority, self.invited[station.name] = self.folder.history[count], count
        way = self.random.choice(["up", "down", "cut"])
        if way == "down":
            station.stop()
        elif way == "cut":
            station.robot.node.flush(station.machine.now())  # The model has no facts that await a flush.
            station.fuse.set(self.random.randrange(6))
        join(station)
        station.fuse.clear()
        station.start()
        self.fleet.run(100)
        for board in self.fleet.authority.boards_of([station.name]):
            self._plug_in(board, station.name)  # A keeper is not ready until it has met them.
        self.recorder.look(station)

    def _plug_in(self, name, keeper, writes=False):
        board = self.fleet.wire(name, keeper)
        if writes:
            board.put(name, "value")
        self.fleet.run(3000)
        self.fleet[keeper].unplug(board)


def recorded(seed, upgrades, tell):
    """The model's constants, and the events of the `Story` that `tell` is given."""
    with Fleet(*ROBOTS, THIEF, seed=seed, signed=not upgrades, boards=BOARDS, station=QuietStation) as fleet:
        tell(story := Story(fleet, upgrades))
    history = story.folder.history
    constants = {
        "Folder": story.folder.constant,
        "Robot": {*ROBOTS, THIEF},
        "Links": set(map(frozenset, combinations(ROBOTS + THIEF, 2))),
        "Founded": history[0].serial,
        "Commands": [(then.serial, name) for then, name in zip(history[1:], JOINERS, strict=True)],
        "Awaited": set(history[0].fleet.awaited),
        "Old": set(ROBOTS if upgrades else ""),
        "Writers": set(WRITERS),
        "Wiped": {*ROBOTS, THIEF},
        "Forgeries": 10_000,
        "Bug": "",
    }
    return constants, story.recorder.events
