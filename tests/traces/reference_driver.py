"""Runs trace commands and codec vectors on the reference."""

from tests.traces.driver import Driver, line, number, octets
from tines_reference import file_wire, spread_wire, sync_wire, wire
from tines_reference.contact import Limits
from tines_reference.node import Node
from tines_reference.rules import MAX, Malformed, State, age
from tines_reference.spread import SpreadNode
from tines_reference.store import FlushFailed, Full, Quota, Store
from tines_reference.sync import SyncNode


class ReferenceDriver(Driver):
    def __init__(self, sync=False):
        super().__init__()
        self.sync, self.store = sync, None

    def do_flush(self, mode):
        super().do_flush(mode)
        self.store.fault = None if mode == "ok" else mode

    def do_boot(self, now, id, first_seq, salt, forwarding):
        self.store = self.store or Store(Quota(*self.quota))
        self.store.crash()
        self.queue.clear()
        parts = octets(id), int(first_seq), self.store, self, Limits(**self.limits)
        if forwarding == "spread":
            self.node = SpreadNode(*parts)
        else:
            self.node = (SyncNode if self.sync else Node)(*parts, forwarding == "epidemic", number(salt))
        self.node.advance(int(now))

    def outcome(self, call, *arguments):
        try:
            id = call(*arguments)
        except (ValueError, Full, FlushFailed) as error:
            return [("error", {ValueError: "size", Full: "full", FlushFailed: "flush"}[type(error)])]
        return [("id", id)] if id else []

    def do_trim(self, now, *limits):
        self.node.trim(*(number(limit, MAX) for limit in limits), int(now))

    def do_events(self):
        events, self.node.events = self.node.events, []
        return events

    def do_inbox(self, now):
        return [("inbox", mail.id, mail.age_ms) for mail in self.node.inbox(int(now))]

    def do_belief(self, now, policy, prefix):
        found = self.node.belief(octets(prefix), policy == "self", int(now))
        return [("belief", found.id, found.age_ms)] if found else []

    def do_get(self, now, id):
        self.node.advance(int(now))
        found = self.store.get(octets(id), self.node.now)
        return [("body", found.head() + found.rest())] if found else []

    def do_store(self, now):
        self.node.advance(int(now))
        now = self.node.now
        return [("fact", fact.id, age(fact.born, now)) for fact in self.store.facts()] + [
            ("mail", m.id, m.state.value, m.dest.to, age(m.born, now), m.dest.lifetime_ms)
            for m in self.store.mail(*State)
        ]


def run_vector(command, fields=file_wire.fields):
    """The output of one line of a `.vectors` file."""
    match command.split(" "):
        case ["decode", data]:
            try:
                sender, frame = wire.decode(octets(data), fields)
            except Malformed:
                return ["malformed"]
            except wire.VersionMismatch as mismatch:
                return [line("version", *mismatch.args)]
            assert file_wire.encode(sender, frame) == octets(data)
            return spell(sender, frame)
        case ["identify", data]:
            return [line("id", wire.decode_observation(octets(data)).id)]
        case ["positions", salt, size, id]:
            return [line("positions", *wire.positions(int(salt), int(size), octets(id)))]
        case ["print", token, count, xor]:
            return [line("print", sync_wire.print_of(int(token), int(count), octets(xor)))]
    assert command == "format 1"
    return []


def spell(sender, frame):
    def flat(observation):
        return *observation[1:6], *(observation.dest or [None] * 2), *(observation.sig or [None] * 3)

    match frame:
        case wire.Observation():
            return [line("obs", sender, frame.observer, *flat(frame))]
        case sync_wire.Probe():
            return [line("probe", sender, frame.token)] + [line("span", *span) for span in frame.spans]
        case sync_wire.Pack():
            facts = [line("fact", which, *flat(fact)) for which, fact in frame.facts]
            return [line("pack", sender, frame.token, *frame.observers), *facts]
        case sync_wire.Bookmark(flags, nonce, offered, held):
            return [line("bookmark", sender, flags, nonce, *(offered or [None] * 2), *(held or [None] * 2))]
        case spread_wire.Lots(flags, lots):
            return [line("lots", sender, flags), *(line("lot", *lot) for lot in lots)]
        case spread_wire.Tender(groups):
            rows = [row for g in groups for row in [("group", *g[:-1]), *(("id", *it) for it in g.items)]]
            return [line("tender", sender), *(line(*row) for row in rows)]
        case spread_wire.Spare(mail):
            return [line("spare", sender, mail.observer, *flat(mail))]
        case spread_wire.SpareFrag(frag):
            return [line("sparefrag", sender, *frag)]
        case file_wire.Holds() | file_wire.Want() | file_wire.Lacks():
            runs = [f"{run.start}:{len(run)}" for run in file_wire.ranges(frame.runs)]
            return [line(type(frame).__name__.lower(), sender, *frame[:-1], *runs)]
    values = [item for value in frame for item in (value if isinstance(value, list) else [value])]
    return [line(type(frame).__name__.lower(), sender, *values)]
