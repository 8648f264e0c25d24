"""The Python link, held to tests/traces/radio.

When it sends is its own affair, so here it is made to say each Hello and Open when the reference does. It
always listens to broadcasts, so each robot of a scene is replayed beside the reference set up in that way.
"""

from dataclasses import dataclass

import pytest

from tests.radio.bare import on_the_line
from tests.traces.driver import line, octets, read, replay
from tests.traces.radio.driver import FLEET_KEY, FOLDER, RadioDriver, byte, raw, u32
from tines.core.codec import WireError
from tines.core.consts import MAX_FRAME
from tines.core.transport import Contact, Lost
from tines.core.wire import HEADER
from tines.links.radio import packets
from tines.links.radio.line import Unframer, framed
from tines.links.radio.link import RadioLink
from tines.links.radio.options import Air
from tines.links.radio.packets import HELD_UNIT_MS, Ack, Chunk, GreetingKey, RecordKey
from tines.links.radio.session import MTU
from tines.links.radio.stream import AHEAD, BROADCAST_AHEAD, Inflow, Outflow
from tines.links.sealed import noise
from tines.links.sealed.envelope import FleetKeys, Rejected
from tines_reference import radio_wire
from tines_reference.introduction import judge, read_introduction
from tines_reference.radio_stream import counts_in_broadcast


class Layers(RadioDriver):
    """What the link decides outside these layers, such as a packet's kind, is left to the scenes."""

    def run(self, command):
        try:
            return super().run(command)
        except Rejected as rejection:
            return [line("dropped", rejection.cause)]
        except WireError:
            return ["ends" if command.startswith("chunk") else "dropped version"]

    def do_reset(self):
        self.unframer = Unframer()

    def do_write(self, room, packet):
        return [("line", frame) for frame in framed(octets(packet), int(room))]

    def do_feed(self, data):
        return [("packet", it) if it else ("noise",) for it in self.unframer.feed(octets(data))]

    def do_greeting(self, packet):
        radio_wire.kind_of(octets(packet))
        read = GreetingKey(FLEET_KEY).read(octets(packet))
        return [("greeting", octets(packet)[:1], read.flags, *map(raw, read[2:5]), read.attempt, read.body)]

    def do_handshake(self, initiator, responder, *words):
        ephemeral, static, payload, their_ephemeral, their_static, their_payload = map(octets, words)
        start = FleetKeys(FLEET_KEY).psk, packets.prologue(u32(initiator), u32(responder))
        first = noise.Initiator(*start, ephemeral, noise.KeyPair(static) if static else None, payload)
        second = noise.Responder(*start, first.message, noise.KeyPair(their_static) if static else None)
        reply, _ = second.reply(their_ephemeral, their_payload)
        _, keys = first.finish(reply)
        labels = keys.handshake_hash[:2], keys.handshake_hash[2:4]
        return [
            ("messages", first.message, reply),
            ("key", keys.send, labels[0]),
            ("key", keys.receive, labels[1]),
        ]

    def do_seal(self, key, label, count, first, contents):
        return [
            ("record", RecordKey(octets(key), octets(label), int(count)).seal(byte(first), octets(contents)))
        ]

    def do_open(self, key, lowest, packet):
        radio_wire.drop_if(len(octets(packet)) < packets.RECORD_BYTES, "stranger")
        opener = RecordKey(octets(key), b"", int(lowest))
        contents = opener.open(octets(packet))
        return [("dropped", "altered") if contents is None else ("opened", opener.number - 1, contents)]

    def do_contents(self, kind, data):
        if int(kind) == packets.BROADCAST:
            acks, chunk = packets.read_broadcast(octets(data))
        elif int(kind) == packets.RECORD:
            ack, chunk = packets.read_record(octets(data))
            acks = [(b"", ack)]
        else:
            acks, chunk = [(b"", ack) for ack in [packets.read_bye(octets(data))] if ack], None
        chunks = [("chunk", chunk.number, chunk.held_ms // HELD_UNIT_MS, chunk.data)] if chunk else []
        return [("ack", label, *ack) for label, ack in acks] + chunks

    def do_acked(self, first, sent, byte):
        outflow = Outflow(BROADCAST_AHEAD)
        outflow._cut_count = int(first)
        place = outflow.join(2)
        for number in range(int(first), int(sent) + 1):
            outflow.add(b"a", 0)
            chunk = outflow.cut(2)
            if number < int(sent):
                chunk.send(0)
        outflow.hear(place, Ack(int(byte), 0))
        return [("first", place.next)]

    def do_stream(self, kind, index, early):
        most, ahead = (MAX_FRAME, BROADCAST_AHEAD) if kind == "broadcast" else (MTU, AHEAD)
        self.inflow = Inflow(most - HEADER + 1, int(index), ahead * (early == "keeps"))

    def do_chunk(self, index, held, data):
        items = self.inflow.take(Chunk(int(index), int(held), octets(data)), 0)
        return [*(("item", *it) for it in items), ("ack", *self.inflow.ack)]


@pytest.mark.parametrize("layer", ["line", "packets", "streams"])
@pytest.mark.oracle("reference")
def test_each_layer(layer):
    replay(FOLDER / f"{layer}.vectors", Layers().run)


@dataclass
class Peer:
    station: object
    proof: tuple
    node: bytes
    is_twin = is_questioned = False

    def objection(self):
        return judge(self.station.upgrade.roster, self.station.me, *self.proof)[0]

    def note_alive(self, at):
        pass


class Replayed:
    """One robot of a scene. It is its link's gate, with the reference's roster."""

    def __init__(self, name, fill, flags, *rest):
        self.name, self.reference, self.changes = name, RadioDriver(), 0
        self.reference.run(line("boot", name, fill, radio_wire.BROADCASTS, *rest))
        self.station = self.reference.stations[name]
        self.secret, self.introduce = self.station.link_key, self.station.me.encode
        self.link = RadioLink("", FLEET_KEY, self if self.secret else None, Air(9600), self.station.random)
        self.began, begin = [], self.link._sessions.begin
        self.link._sessions.begin = lambda session: (self.began.append(session.node), begin(session))

    @property
    def admits_anonymous(self):
        return not self.station.upgrade.has_ended()

    def judge(self, link_key, introduction):
        cause, _ = judge(self.station.upgrade.roster, self.station.me, introduction, link_key)
        return cause or Peer(
            self.station, (introduction, link_key), self.station.id_of(read_introduction(introduction))
        )

    def check(self, command):
        name, _, *words = command.split()
        if name == "send" and byte(words[1]) & packets.KIND == packets.BYE:
            self.station.sessions.pop(u32(words[0]), None)
            if session := self.link.measured_path(f"#{u32(words[0]):08x}"):
                self.link._end(session)
                self.link.poll()
        elif name in ("fill", "hello", "hear", "learn"):
            expected = self.reference.run(command)
            self.changes += name == "learn"
            said = self.hear(octets(words[0])) if name == "hear" else []
            said += [self.hello()] if name == "hello" else []
            self.changes += 1
            if any(one.startswith("lost") for one in expected):  # The link also counts why.
                said = [one for one in said if one != "dropped version"]
            assert sorted(said + list(self.events()), key=is_event) == sorted(expected, key=is_event), command
            return len(expected)
        return 0

    def hello(self):
        key = GreetingKey(FLEET_KEY)
        hello = key.read(self.link._handshakes._hello(0).packet)
        return line("sent", key.write(hello._replace(flags=hello.flags & ~packets.ALONE)))

    def hear(self, packet):
        link, handshakes = self.link, self.link._handshakes
        for memory in link._drops, handshakes._hellos_heard, handshakes._shunned:
            memory.clear()  # A scene's nonces repeat, and no time passes in it.
        had_sent = {sender for sender, opening in handshakes._openings.items() if opening.sendings}
        link.hear(on_the_line(packet))
        said, kind, sender = (
            [line("dropped", cause) for cause in link._drops],
            packet[0] & 63,
            u32(packet[2:6].hex()),
        )
        if said:
            return said
        if kind == packets.HELLO and sender in handshakes._openings.keys() - had_sent:
            return [line("sent", handshakes._open(handshakes._openings[sender], 0).packet)]
        owed, link._speaker._owed = link._speaker._owed, None
        if kind == packets.OPEN and owed and (reply := owed.make().packet)[0] & 63 == packets.ACCEPT:
            return [line("sent", reply)]
        return []

    def events(self):
        while event := self.link.poll():
            instance = raw(int(event.addr[1:], 16))
            if type(event) is Contact:
                yield line("contact", instance, self.began.pop(0))
            elif type(event) is Lost:
                yield line("lost", instance)
            elif not event.overheard or counts_in_broadcast(event.frame):  # The node leaves out the others.
                yield line(
                    "overheard" if event.overheard else "frame", event.frame, event.held_ms // HELD_UNIT_MS
                )


def is_event(text):
    return not text.startswith(("sent", "dropped"))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("scene-*.vectors")), ids=lambda path: path.stem)
@pytest.mark.oracle("reference")
def test_each_scene(path):
    nodes, compared = {}, 0
    for _, command, _ in read(path):
        name, *words = command.split()
        if name == "reset":
            nodes.clear()
        elif name == "boot" and not int(words[2]) & packets.LEAF:
            nodes[words[0]] = Replayed(*words)
        elif words and words[0] in nodes:
            compared += nodes[words[0]].check(command)
    assert compared >= 5
