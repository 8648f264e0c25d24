"""Runs trace commands and codec vectors on the production `Node`, with either store."""

import sqlite3
from dataclasses import astuple
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import tines
from tests.traces.driver import Driver, line, number, octets
from tines.core import bloom, spans, wire
from tines.core.ages import age_at
from tines.core.events import Promoted
from tines.core.files import wire as file_wire
from tines.stores.sqlite import SqliteStore


class CrashableMemStore(tines.MemStore):
    """A MemStore that can go back to its last flush, by doing again the writes that came before it."""

    def __init__(self, quota, world):
        super().__init__(quota)
        self.world, self.writes, self.flushed = world, [], 0

    def insert(self, *arguments):
        return self.write(super().insert, arguments)

    def advance(self, *arguments):
        self.write(super().advance, arguments)

    def remove(self, *arguments):
        self.write(super().remove, arguments)

    def write(self, method, arguments):
        result = method(*arguments)
        self.writes.append((method, arguments))
        return result

    def flush(self, now):
        if self.world.flush_mode == "undo":
            self.after_crash(now)
        if self.world.flush_mode != "ok":
            raise tines.StoreError("the flush failed")
        super().flush(now)
        self.flushed = len(self.writes)

    def after_crash(self, now):
        quota = self.quota
        super().__init__()  # With no quota, since some of the writes went into the inbox reserve.
        del self.writes[self.flushed :]
        for method, arguments in self.writes:
            method(*arguments)
        self.quota = quota
        super().flush(now)
        return self

    def discard(self):
        pass


class CrashableSqliteStore(SqliteStore):
    """A real file. For `undo`, SQLite itself refuses the commit, so the store's own recovery runs."""

    def __init__(self, quota, world, folder=None):
        self.world, self.folder = world, folder or TemporaryDirectory()
        super().__init__(Path(self.folder.name, "store"), quota)
        self._db.one("PRAGMA synchronous = OFF")
        # The store's timeline is kept apart from the caller's, so that mixing them up shows.
        self.resume(world.now, downtime_ms=world.now + 777 - self.clock_ms)

    def flush(self, now):
        if self.world.flush_mode == "fail":
            raise tines.StoreError("the flush failed")
        if self.world.flush_mode == "ok":
            return super().flush(now)
        self.set_meta("something to commit", b"")
        self._db._connection.set_authorizer(
            lambda action, verb, *_: sqlite3.SQLITE_DENY if verb == "COMMIT" else sqlite3.SQLITE_OK
        )
        try:
            super().flush(now)
        finally:
            self._db._connection.set_authorizer(lambda *_: sqlite3.SQLITE_OK)

    def after_crash(self, now):
        self.close()
        return CrashableSqliteStore(self.quota, self.world, self.folder)

    def discard(self):
        self.close()
        self.folder.cleanup()


STORES = {"memory": CrashableMemStore, "sqlite": CrashableSqliteStore}
TIMED_CALLS = {"boot", "poll", "observe", "observe_to", "done", "trim", "inbox", "belief", "get", "store"}


class Radio(tines.Transport):
    def __init__(self, world):
        self.world = world

    def poll(self):
        match self.world.poll():
            case "contact", addr, _:
                return tines.Contact(addr)
            case "lost", addr, _:
                return tines.Lost(addr)
            case "recv", addr, frame:
                return tines.Received(addr, frame)

    def send(self, addr, frame):
        if not self.world.send(addr, frame):
            raise tines.Busy
        if self.world.links.get(addr) == "error":
            raise tines.SendError

    def mtu(self):
        raise AssertionError("the node must ask for each address")

    def mtu_for(self, addr):
        return self.world.mtu_for(addr)


class ImplDriver(Driver):
    """Also holds `next_poll` to its word: it is never too late, and never keeps an idle node awake."""

    def __init__(self, store="memory", sync=False):
        super().__init__()
        self.store_type, self.sync = STORES[store], sync
        self.store = self.node = self.wake_at = None
        self.now = self.wasted_polls = 0
        self.links_changed = False

    def run(self, command):
        name, *words = command.split(" ")
        self.links_changed |= name in ("mtu", "link")
        if name not in TIMED_CALLS:
            return super().run(command)
        self.now = max(self.now, int(words[0]))
        undisturbed = not self.queue and not self.links_changed
        asleep = undisturbed and (self.wake_at is None or self.wake_at > self.now)
        output = super().run(command)
        promised, self.wake_at = self.wake_at, self.node.next_poll(self.now)
        if name == "poll":
            assert not (asleep and self.sent), f"next_poll said {promised}, but {command} sent"
            restless = undisturbed and not self.sent and self.wake_at is not None and self.wake_at <= self.now
            self.wasted_polls, self.links_changed = self.wasted_polls + 1 if restless else 0, False
            # Sync may pass over facts that a peer does not want, a few in each poll.
            assert self.wasted_polls < 8 + len(self.store) // 4, "next_poll asks for polls that do nothing"
        return output

    def close(self):
        if self.store is not None:
            self.store.discard()

    def do_boot(self, now, id, first_seq, salt, forwarding):
        if self.store is None:
            self.store = self.store_type(tines.Quota(*self.quota), self)
        else:
            self.store = self.store.after_crash(self.now)
        self.queue.clear()
        period = self.limits["summary_ms"]
        limits = tines.Limits(**self.limits, digest_ms=period * 5 // 2, window=self.limits["outbox"])
        options = {"forwarding": tines.Forwarding(forwarding), "salt_seed": number(salt), "sync": self.sync}
        self.node = tines.Node(octets(id), int(first_seq), self.store, Radio(self), limits=limits, **options)
        self.node.next_poll(self.now)

    def outcome(self, call, *arguments):
        try:
            id = call(*arguments)
        except tines.ObserveError:
            return [("error", "size")]
        except tines.StoreError as error:
            return [("error", "full" if isinstance(error, tines.StoreFull) else "flush")]
        return [("id", id)] if isinstance(id, bytes) else []

    def do_trim(self, now, *limits):
        self.node.trim(tines.TrimPolicy(*map(number, limits)), int(now))

    def do_events(self):
        return list(map(spell_event, self.node.drain_events()))

    def do_inbox(self, now):
        return [("inbox", mail.id, mail.age_ms) for mail in self.node.inbox(int(now))]

    def do_belief(self, now, policy, prefix):
        policy = tines.SelfFirst() if policy == "self" else tines.LatestWins()
        found = self.node.belief(octets(prefix), policy, int(now))
        return [("belief", found.id, found.age_ms)] if found else []

    def do_get(self, now, id):
        self.node.next_poll(int(now))  # the store does not purge by itself
        found = self.store.get(octets(id), self.now)
        return [("body", found.to_bytes())] if found else []

    def do_store(self, now):
        self.node.next_poll(int(now))
        facts = self.store.youngest(self.now, self.store.fact_count() + 1)
        return [("fact", fact.id, age_at(fact.born, self.now)) for fact in facts] + [
            ("mail", m.id, m.state.name.lower(), m.to, age_at(m.born, self.now), m.lifetime_ms)
            for m in self.store.mail_records(self.now)
        ]


def spell_event(event):
    match event:
        case tines.Stored():
            return "stored", event.id, event.peer
        case tines.Delivered():
            return "delivered", event.peer, event.id
        case Promoted():
            return "promoted", event.id
        case tines.Refused():
            return "refused", event.id
        case tines.Expired():
            return "expired", event.id
        case tines.Dropped(reason=tines.VersionMismatch(version)):
            return "dropped", event.addr, "version", version
    return (
        "dropped",
        event.addr,
        {tines.Malformed: "malformed", tines.IdentityChanged: "identity"}[type(event.reason)],
    )


def run_vector(command):
    """The output of one line of a `.vectors` file."""
    match command.split(" "):
        case ["decode", data]:
            codec = file_wire if int.from_bytes(octets(data)[1:2], "big") in wire.FILE_TAGS else wire
            try:
                frame = codec.decode(octets(data))
            except wire.WrongVersion as wrong:
                return [line("version", wrong.version)]
            except wire.WireError:
                return ["malformed"]
            # A Pack is written with each observer once, in order of use, however it came.
            again = codec.encode(frame)
            assert wire.decode(again) == frame if isinstance(frame, wire.Pack) else again == octets(data)
            return spell(frame)
        case ["identify", data]:
            return [line("id", tines.Observation.from_bytes(octets(data)).id)]
        case ["positions", salt, size, id]:
            return [line("positions", *bloom.positions(int(salt), octets(id), int(size)))]
        case ["print", token, count, xor]:
            return [line("print", spans.short_print(spans.Fingerprint(int(count), int(xor, 16)), int(token)))]
    assert command == "format 1"
    return []


def without_indexes(output):
    """A vector's output as `run_vector` gives it: a decoded Pack names each fact's observer outright."""
    if not output or not output[0].startswith("pack "):
        return output
    _, sender, token, *observers = output[0].split(" ")
    facts = [text.split(" ", 2) for text in output[1:]]
    return [line("pack", sender, token)] + [
        line("fact", observers[int(which)], rest) for _, which, rest in facts
    ]


def spell(frame):
    def flat(o):
        dest, sig = astuple(o.dest) if o.dest else [None] * 2, astuple(o.sig) if o.sig else [None] * 3
        return o.observer, o.seq, o.age_ms, o.observed_at, o.topic, o.payload, *dest, *sig

    match frame:
        case wire.Obs():
            return [line(type(frame).__name__.lower(), frame.sender, *flat(frame.observation))]
        case wire.Probe():
            return [line("probe", frame.sender, frame.token)] + [line("span", *s, p) for s, p in frame.spans]
        case wire.Pack():
            return [line("pack", frame.sender, frame.token)] + [line("fact", *flat(f)) for f in frame.facts]
        case wire.Lots():
            lots = [line("lot", *lot._replace(takes=int(lot.takes))) for lot in frame.lots]
            return [line("lots", frame.sender, int(frame.asks)), *lots]
        case wire.Tender():
            return [line("tender", frame.sender), *(row for it in frame.groups for row in spell_group(it))]
        case wire.Room():
            return [line("room", frame.sender, int(frame.is_anew), *frame.marks)]
        case wire.Time():
            sender, reply, behind, *clocks = astuple(frame)
            return [line("time", sender, reply + 2 * behind, *clocks)]
        case wire.Bookmark():
            sender, reply, nonce, offered, held = astuple(frame)
            return [
                line("bookmark", sender, int(reply), nonce, *(offered or [None] * 2), *(held or [None] * 2))
            ]
        case file_wire.Waybill():
            *names, is_urgent, is_withdrawn, wait, arrived = astuple(frame)
            return [line("waybill", *names, is_urgent + 2 * is_withdrawn, wait, arrived)]
        case file_wire.Progress():
            return [line("progress", *astuple(frame)[:2], *map(int, astuple(frame)[2:]))]
        case file_wire.Holds() | file_wire.Want() | file_wire.Lacks():
            ends = accumulate(map(sum, frame.runs))
            runs = [f"{end - count}:{count}" for end, (_, count) in zip(ends, frame.runs, strict=True)]
            return [line(type(frame).__name__.lower(), *astuple(frame)[:-1], *runs)]
    values = [item for value in astuple(frame) for item in (value if isinstance(value, tuple) else [value])]
    return [line(type(frame).__name__.lower(), *values)]


def spell_group(group):
    is_numbered = group.stream is not None
    bits = group.is_urgent, group.are_slips, group.has_custody, group.has_spare, is_numbered
    flags = sum(bit << place for place, bit in enumerate(bits))
    yield line("group", group.to, group.by, flags, group.wait, group.stream)
    for id, count in zip(group.ids, group.numbers, strict=True):
        yield line("id", id, count if is_numbered else None)
