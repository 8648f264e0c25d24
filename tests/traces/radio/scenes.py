"""Whole exchanges on the radio: three that go well, and then each rule under attack or bad luck."""

from tests.traces.identity.driver import id_of
from tests.traces.identity.formats import flip
from tests.traces.radio.driver import FLEET_KEY
from tests.traces.radio.stage import LEAF, Stage, body, carried, changed, fact, forged, link_key
from tines_reference.radio_stream import key_item
from tines_reference.radio_wire import ALONE, Key, begin_handshake, read_greeting
from tines_reference.records import Kind, Record
from tines_reference.sync_wire import mark_of
from tines_reference.wire import Ack, Frag, Summary

ACK = Ack([fact("base", 1, "rover").id])


def removal(name):
    return carried(Record(Kind.REMOVAL, 20, name))


def company(*names, serial=1):
    return bytes([0x0A, serial, len(names)]) + b"".join(mark_of(id_of(name)) for name in names)


def pair(s, title):
    s.scene(title)
    s.boot("base", "11")
    s.boot("rover", "22")


def trio(s, title):
    pair(s, title)
    s.boot("scout", "33")
    s.meet("base", "rover")
    s.meet("base", "scout")


def with_leaf(s, title):
    s.scene(title)
    s.boot("base", "11")
    s.boot("probe", "44", LEAF)


def leaf(s):
    with_leaf(s, "A leaf wakes, gives a reading, takes a message, and sleeps")
    open = s.hear("base", s.hello("probe"))
    s.note("The first Accept is lost, so the Open comes again")
    s.hear("probe", open)
    s.hear("base", s.hear("probe", changed(open, attempt=1)))
    s.say("base", "probe", "84")
    s.queue("probe", "base", fact("probe", 1), size=64)
    s.say("probe", "base", "44", 0)
    s.note("The second chunk is lost once")
    s.send("probe", "base", "84", 1)
    s.say("probe", "base", "84", 1, held=20)
    s.queue("base", "probe", Ack([fact("probe", 1).id]), fact("base", 1, "probe"))
    s.say("base", "probe", "84", 0)
    s.note("So is its ack")
    s.say("base", "probe", "84", 0)
    s.tell("probe", "base", Ack([fact("base", 1, "probe").id]))
    s.say("base", "probe", "04")
    s.say("probe", "base", "05")

    with_leaf(s, "What a leaf drops")
    open = s.hear("base", s.hello("probe"))
    message = read_greeting(FLEET_KEY, open).body
    s.hear("probe", flip(open, 30))
    for fields in (
        {"sender": 0},
        {"to": 7},
        {"flags": 4},
        {"nonce": 7},
        {"first": 0x83},
        {"body": message[:-1]},
    ):
        s.hear("probe", changed(open, **fields))
    accept = s.hear("probe", open)
    s.hear("base probe", accept)
    first = s.tell("base", "probe", b"\x81" + id_of("scout"), b"\x80", b"\x90", ACK)
    key = s.session("base", "probe").sending
    for packet in first, first[:19], open, s.send("probe", "base", "04"), forged(key, 6, 1, body(ACK)):
        s.hear("probe", packet)
    s.hear("probe", flip(s.send("base", "probe", "04"), 21))
    s.note("It hears that its peer was removed")
    s.do("learn", "probe", removal("base"))
    s.tell("base", "probe", ACK)
    s.hear("probe", open)


def robots(s):
    pair(s, "Two robots meet and broadcast. A third joins, and is removed")
    s.meet("base", "rover")
    s.shout("base", "rover", company("rover", serial=2), fact("base", 1))
    s.shout("rover", "base", fact("rover", 1))
    s.hear("rover", s.send("base", "all", "06"))
    s.tell("base", "rover", fact("base", 2, "rover"))
    s.tell("rover", "base", Ack([fact("base", 2, "rover").id]))
    s.boot("scout", "33")
    s.note("The newcomer's stream begins at chunk 1 and number 2. A Company with a lower serial still counts")
    s.meet("base", "scout")
    s.queue("base", "all", company("rover", "scout"), fact("base", 3), size=80)
    s.hear("rover scout", s.send("base", "all", "46", 1))
    s.hear("rover scout", s.send("base", "all", "86", 2, held=3))
    s.do("fill", "base", "12")
    s.do("learn", "base", removal("scout"))
    s.note("Under the new key nobody opens it, until the rover has been given that")
    s.shout("base", "rover scout", fact("base", 4))
    s.say("base", "rover", "84", 2)
    s.hear("rover scout", s.send("base", "all", "86", 3))
    s.say("rover", "base", "05")


def anonymous(s):
    s.scene("A robot with keys meets one without, until its upgrade ends")
    s.boot("base", "11", upgrade="upgrading")
    s.boot("old", "55")
    s.meet("base", "old")
    s.tell("old", "base", fact("old", 1)._replace(sig=None))
    s.shout("base", "old", fact("base", 1))
    s.note("A second id changes nothing")
    s.tell("old", "base", b"\x81" + id_of("rover"), ACK)
    s.do("fill", "base", "12")
    s.do("learn", "base", carried(Record(Kind.END, 20, "")))
    s.hear("base", s.hello("old"))
    s.shout("base", "old", fact("base", 2))

    s.scene("The one without keys begins, and refuses what is named")
    s.boot("base", "11", 0, "upgrading")
    s.boot("old", "55", 0)
    _, accept, _ = s.meet("old", "base")
    s.tell("base", "old", ACK)
    s.hear("old", changed(accept, flags=1))
    s.hear("old", changed(accept, first=0x82, flags=1))

    for title, items in {
        "A frame before the id": [body(ACK)],
        "An id that is too short is skipped": [b"\x81" + id_of("old")[:15], body(ACK)],
    }.items():
        s.scene(title)
        s.boot("base", "11", 0, "upgrading")
        s.boot("old", "55", 0)
        s.greet("base", "old")
        s.hear("base", forged(s["old"].accepted[0].session.sending, 4, 0, *items))


def greetings(s):
    pair(s, "Greetings that are dropped")
    hello = s.hello("rover")
    for packet in b"\x07" + hello[1:], flip(hello, 22), changed(hello, to=1), changed(hello, flags=4):
        s.hear("base", packet)
    s.hear("rover", hello)
    open = s.hear("base", hello)
    s.hear("base", open)
    message = read_greeting(FLEET_KEY, open).body
    s.note("For another instance; anonymous; not our nonce; and four that fail in Noise")
    for fields in [{"to": 7}, {"flags": 4}, {"nonce": 7}, {"sender": 7}]:
        s.hear("rover", changed(open, **fields))
    for bad in flip(message, 90), message[:95], b"":
        s.hear("rover", changed(open, body=bad))
    accept = s.hear("rover", open)
    reply = read_greeting(FLEET_KEY, accept).body
    s.note("Accepts that answer no Open or fail in Noise. The true one is still taken")
    for fields in [{"sender": 7}, {"nonce": 7}, {"body": flip(reply, 90)}, {"body": bytes(32) + reply[32:]}]:
        s.hear("base", changed(accept, **fields))
    s.hear("base", accept)
    s.note("But only once, and a robot's Hello now gets no Open")
    s.hear("base", accept)
    s.hear("base", hello)

    pair(s, "An Open answers one of the last four Hellos")
    s.boot("scout", "33")
    opens = [s.hear("base", s.hello("rover"))]
    for fill in "23", "24", "25", "26":
        s.do("fill", "rover", fill)
        hello = s.hello("rover")
        opens += [s.hear("scout", hello)] if fill == "23" else []
    for open in opens:
        s.hear("rover", open)

    pair(s, "A Hello that says alone, or has bits that mean nothing, is answered like any other")
    s.boot("scout", "33")
    for node, bits in ("rover", ALONE), ("scout", 0xF0):
        hello = s.hello(node)
        s.hear(node, s.hear("base", changed(hello, flags=hello[1] | bits)))

    pair(s, "Opens cross, and the lower instance's stands")
    low, high = s.hear("base", s.hello("rover")), s.hear("rover", s.hello("base"))
    s.hear("base", high)
    s.hear("rover", low)
    s.note("The lower may repeat its own at once")
    s.hear("base", s.hear("rover", changed(low, attempt=1)))
    s.say("base", "rover", "84", 0)

    pair(s, "A session that goes live ends the other handshakes with that instance")
    s.greet("base", "rover")
    first = s.send("base", "rover", "84", 0)
    s.do("fill", "base", "12")
    s.do("fill", "rover", "23")
    s.greet("rover", "base")
    s.hear("rover", first)
    s.say("rover", "base", "84", 0)
    s.tell("rover", "base", ACK)

    pair(s, "A recorded Open gets new keys, so the recorded Records open no more")
    open, _, first = s.meet("base", "rover")
    second = s.tell("base", "rover", ACK)
    s.say("base", "rover", "05")
    s.do("fill", "rover", "23")
    for packet in open, first, second:
        s.hear("rover", packet)

    pair(s, "A member's new life replaces its old one, but not before its first Record")
    s.meet("rover", "base")
    s.boot("rover.2", "27")
    s.do("fill", "base", "12")
    s.greet("rover.2", "base")
    s.tell("rover", "base", ACK)
    s.say("rover.2", "base", "84", 0)
    s.tell("rover", "base", ACK)

    pair(s, "An old life's first Record is held back")
    s.greet("rover", "base")
    first = s.send("rover", "base", "84", 0)
    s.boot("rover.2", "27")
    s.do("fill", "base", "12")
    s.meet("rover.2", "base")
    s.hear("base", first)

    with_leaf(s, "A robot that hears a leaf accept another gives up")
    s.boot("rover", "22")
    hello = s.hello("probe")
    opens = [s.hear(node, hello) for node in ("base", "rover")]
    s.hear("base rover", s.hear("probe", opens[0]))
    s.hear("rover", s.hear("probe", opens[1]))

    with_leaf(s, "A leaf that two robots take has one session")
    s.boot("rover", "22")
    hello = s.hello("probe")
    opens = [s.hear(node, hello) for node in ("base", "rover")]
    s.hear("base", s.hear("probe", opens[0]))
    s.do("fill", "probe", "45")
    s.hear("rover", s.hear("probe", opens[1]))
    s.say("rover", "probe", "84")
    s.say("base", "probe", "84")
    s.hear("probe", opens[0])
    s.note("Nor does a leaf answer a Hello")
    s.hear("probe", s.hello("base"))

    with_leaf(s, "A leaf's Bye is lost, and it calls again")
    s.meet("base", "probe")
    s.send("probe", "base", "05")
    s.do("fill", "base", "12")
    s.do("fill", "probe", "45")
    s.meet("base", "probe")

    pair(s, "The first record is a Bye")
    s.greet("base", "rover")
    s.say("base", "rover", "05")


def introductions(s):
    cases = {
        "A later member that does not bring its record": ("scout", {"rest": None}),
        "A record that the authority did not sign": ("scout", {"rest": bytes(128)}),
        "A founder's name, and another's link key": ("scout", {"rest": None, "name": "rover", "serial": 2}),
        "Our name, and newer keys": ("base.2", {"new_keys": 9}),
        "A member's newer keys": ("rover", {"new_keys": 9}),
        "Our own keys, in our own life": ("base.2", {"lives": b"\x11" * 4}),
    }
    for title, (node, changes) in cases.items():
        s.scene(title)
        s.boot("base", "11")
        s.boot(node, "33", **changes)
        s.hear("base", s.hear(node, s.hello("base")))

    pair(s, "An introduction that does not parse, and one with more after it")
    open = s.hear("rover", s.hello("base"))
    for payload in b"", b"\2" + s["rover"].me.encode()[1:], s["rover"].me.encode() + b"more":
        start = begin_handshake(FLEET_KEY, 1, s["rover"].instance, s["base"].instance)
        s.hear("base", changed(open, body=start.write(b"\x22" * 32, link_key("rover"), payload)[1]))

    pair(s, "A removed robot, in either role")
    s.do("learn", "base", removal("rover"))
    s.hear("base", s.hear("rover", s.hello("base")))
    s.boot("rover.2", "27")
    s.greet("base", "rover.2")

    pair(s, "A removal between the Accept and the first Record")
    s.greet("rover", "base")
    s.do("learn", "base", removal("rover"))
    s.say("rover", "base", "84", 0)


def records(s):
    trio(s, "Replayed, overtaken, changed, reflected and overheard")
    s.hear("rover base scout", s.tell("base", "rover", ACK))
    earlier, later = (s.send("base", "rover", "04") for _ in range(2))
    for packet in flip(later, 21), bytes([later[0] ^ 0x40]) + later[1:], later[:19], later, earlier:
        s.hear("rover", packet)

    pair(s, "Contents that do not parse use up their number, and begin no session")
    s.greet("base", "rover")
    key = s.session("base", "rover").sending
    s.hear("rover", Key(key.key, key.label).seal(4, b"\0"))
    s.say("base", "rover", "84", 0)
    s.say("base", "rover", "84", 0)

    pair(s, "Items that are skipped. An id in a named session is one")
    s.meet("base", "rover")
    s.tell("base", "rover", b"\x81" + id_of("scout"), b"\x82", b"\xff" * 9, ACK, b"\x7f")

    with_leaf(s, "A key is skipped between nodes that do not listen to each other")
    s.meet("base", "probe")
    s.tell("probe", "base", b"\x80", key_item(s["probe"].broadcast_key, 0), ACK)
    s.shout("probe", "base", fact("probe", 1))

    item = key_item(Key(bytes(32), b"zz"), 0)
    for title, bad in {
        "is short": item[:-1],
        "is long": item + b"\0",
        "has a needless byte": item[:-1] + b"\x80\0",
    }.items():
        pair(s, f"A key's item that {title}")
        s.meet("base", "rover")
        s.tell("base", "rover", bad)

    pair(s, "A bad length ends the session, and the broadcast with it")
    s.meet("base", "rover")
    s.tell("base", "rover", b"")
    s.shout("base", "rover", fact("base", 1))


def broadcasts(s):
    trio(s, "A listener's key makes no Record and no Bye, and a session's makes no Broadcast")
    s.hear("rover", forged(s["base"].broadcast_key, 4, 1, body(ACK)))
    s.hear("rover", forged(s["base"].broadcast_key, 5, 0))
    s.hear("rover", forged(s.session("base", "rover").sending, 6, 0, body(fact("base", 1))))
    s.tell("base", "rover", ACK)

    pair(s, "Only facts and a Company count in a broadcast")
    s.meet("base", "rover")
    others = ACK, fact("base", 1, "rover"), Summary(0, b"\xff"), Frag(bytes(16), 0, 1, b"a"), b"\x01"
    s.shout("base", "rover", *others, company())
    s.shout("base", "rover", key_item(Key(bytes(32), b"zz"), 0), b"\x80", b"\x81" + id_of("scout"))
    s.note("Nor does one open twice, or at its sender")
    s.hear("rover base", s.shout("base", "rover", fact("base", 2)))
    s.shout("base", "rover", b"")

    pair(s, "What was broadcast before the key was given does not open")
    old = s.shout("base", "rover", fact("base", 1))
    s.meet("base", "rover")
    s.hear("rover", old)
    s.shout("base", "rover", fact("base", 2))

    trio(s, "A robot that had left is removed. The stream goes on where it was")
    s.say("scout", "base", "05")
    s.queue("base", "all", fact("base", 1), size=64)
    s.hear("rover", s.send("base", "all", "06", 0))
    old = s.send("base", "all", "06", 1)
    s.do("fill", "base", "12")
    s.do("learn", "base", removal("scout"))
    s.say("base", "rover", "84", 1)
    s.hear("rover", old)
    s.hear("rover", s.send("base", "all", "86", 1))

    trio(s, "Two peers have one label")
    keys = {"rover": Key(b"r" * 32, b"zz"), "scout": Key(b"s" * 32, b"zz")}
    for name, key in keys.items():
        s.tell(name, "base", key_item(key, 0))
    for name, key in keys.items():
        s.hear("base", forged(key, 6, 0, body(fact(name, 1))))
    s.note("And then one has ours, so we draw another")
    s.do("fill", "base", "12")
    s.tell("rover", "base", key_item(Key(b"t" * 32, b"\x11\x11"), 0))
    s.say("base", "scout", "84", 1)
    s.shout("base", "scout", fact("base", 1))


def files():
    texts = {}
    for play in leaf, robots, anonymous, greetings, introductions, records, broadcasts:
        stage = Stage()
        play(stage)
        texts[f"radio/scene-{play.__name__}.vectors"] = "\n".join(stage.lines) + "\n"
    return texts
