"""Runs the commands of the radio's vectors on the reference (see ../README.md)."""

from pathlib import Path

from tests.traces.driver import line, number, octets
from tests.traces.identity.driver import FLEET
from tines_reference import noise, radio_line, radio_stream, radio_wire
from tines_reference.introduction import Introduction, read_introduction
from tines_reference.radio_station import Station
from tines_reference.radio_stream import Inlet
from tines_reference.radio_wire import Chunk, Dropped, Key
from tines_reference.records import read_carried
from tines_reference.roster import Roster, Upgrade
from tines_reference.rules import Malformed
from tines_reference.signatures import private_key

FOLDER = Path(__file__).parent
FLEET_KEY = bytes(range(32))


def u32(text):
    return int.from_bytes(octets(text), "little")


def raw(value):
    return value.to_bytes(4, "little")


def byte(text):
    return int(text, 16)


def spell(events):
    return [
        (name, raw(rest[0]), *rest[1:]) if name in ("contact", "lost") else (name, *rest)
        for name, *rest in events
    ]


class RadioDriver:
    def __init__(self):
        self.do_reset()

    def run(self, command):
        name, *words = command.split(" ")
        try:
            return [line(*values) for values in getattr(self, f"do_{name}")(*words) or ()]
        except Dropped as cause:
            return [line("dropped", *cause.args)]

    def do_format(self, version):
        assert version == "1"

    def do_reset(self):
        self.receiver, self.stations, self.fills = radio_line.Receiver(), {}, {}

    # The tables.

    def do_write(self, room, packet):
        return [("line", radio_line.line_of(it)) for it in radio_line.segments_of(octets(packet), int(room))]

    def do_feed(self, data):
        return [("packet", it) if it else ("noise",) for it in self.receiver.feed(octets(data))]

    def do_greeting(self, packet):
        radio_wire.kind_of(octets(packet))
        read = radio_wire.read_greeting(FLEET_KEY, octets(packet))
        assert read.encode(FLEET_KEY) == octets(packet)
        return [("greeting", bytes(read[:1]), read.flags, *map(raw, read[2:5]), read.attempt, read.body)]

    def do_handshake(self, initiator, responder, *words):
        ephemeral, static, payload, their_ephemeral, their_static, their_payload = map(octets, words)
        start = radio_wire.begin_handshake(FLEET_KEY, bool(static), u32(initiator), u32(responder))
        opened, message = start.write(ephemeral, static, payload)
        done, reply = start.read(message, {})[0].write(their_ephemeral, their_static, their_payload)
        assert opened.read(reply, noise.by_public_key(ephemeral, static)) == (done, their_payload)
        return [("messages", message, reply), *(("key", it.key, it.label) for it in radio_wire.keys_of(done))]

    def do_seal(self, key, label, count, first, contents):
        return [("record", Key(octets(key), octets(label), int(count)).seal(byte(first), octets(contents)))]

    def do_open(self, key, lowest, packet):
        radio_wire.drop_if(len(octets(packet)) < radio_wire.SHORTEST_RECORD, "stranger")
        opener = Key(octets(key), b"", int(lowest))
        contents = opener.open(octets(packet))
        radio_wire.drop_if(contents is None, "altered")
        return [("opened", opener.number - 1, contents)]

    def do_contents(self, kind, data):
        contents = radio_wire.read_contents(int(kind), octets(data))
        assert contents.encode(int(kind)) == octets(data)
        return [("ack", *it) for it in contents.acks] + [("chunk", *it) for it in [contents.chunk] if it]

    def do_acked(self, first, sent, byte):
        return [("first", radio_stream.acked_by(int(byte), int(first), int(sent)))]

    def do_stream(self, kind, index, early):
        self.inlet = Inlet(kind == "broadcast", int(index), early == "keeps")

    def do_chunk(self, index, held, data):
        try:
            items = list(self.inlet.take(Chunk(int(index), int(held), octets(data))))
        except Malformed:
            return [("ends",)]
        return [*(("item", *it) for it in items), ("ack", *self.inlet.ack()[1:])]

    # The scenes.

    def do_boot(self, node, fill, flags, upgrade, secret, introduction):
        self.do_fill(node, fill)
        me = Introduction(0, node, 0, b"", None) if secret == "-" else read_introduction(octets(introduction))
        link_key = b"" if secret == "-" else private_key(octets(secret), "link")
        state = Upgrade(
            Roster(FLEET, frozenset()), frozenset({"old"} if upgrade == "upgrading" else ()), frozenset()
        )
        self.stations[node] = Station(
            FLEET_KEY, me, link_key, state, int(flags), lambda size: self.fills[node] * size
        )

    def do_fill(self, node, fill):
        self.fills[node] = octets(fill)

    def do_learn(self, node, record):
        return spell(self.stations[node].learn(read_carried(FLEET, octets(record))))

    def do_hello(self, node):
        return [("sent", self.stations[node].hello())]

    def do_hear(self, node, packet):
        return spell(self.stations[node].hear(octets(packet)))

    def do_queue(self, node, to, size, *bodies):
        station = self.stations[node]
        chunks = station.broadcast_chunks if to == "all" else station.sessions[u32(to)].chunks
        chunks += radio_stream.cut(list(map(octets, bodies)), int(size))

    def do_send(self, node, to, first, chunk, held):
        arguments = byte(first), number(chunk), int(held)
        station = self.stations[node]
        return [
            ("sent", station.broadcast(*arguments) if to == "all" else station.record(u32(to), *arguments))
        ]
