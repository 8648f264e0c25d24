"""The watcher passes what the reference sends, and catches a breach of each kind."""

from random import Random

import pytest

from tests.radio.watcher import Breach, Watcher
from tests.traces.radio import scenes
from tests.traces.radio.driver import FLEET_KEY
from tests.traces.radio.scenes import ACK
from tests.traces.radio.stage import LEAF, Stage, body, changed, fact, forged
from tines_reference.radio_line import line_of, segments_of
from tines_reference.radio_stream import key_item
from tines_reference.radio_wire import ALONE, Key


class Watched(Stage):
    """Its nodes draw real random bytes, and all that they send is watched."""

    def __init__(self):
        super().__init__()
        self.watcher = Watcher(FLEET_KEY)
        self.random = self.watcher.noting(Random(0).randbytes)

    def boot(self, node, *words, **more):
        super().boot(node, *words, **more)
        self[node].random = self.random
        self.watcher.know(self[node].link_key)
        self.watcher.know(self[node].broadcast_key.key)

    def do(self, command, *words):
        if packet := super().do(command, *words):
            self.air(words[0], packet)
        return packet

    def air(self, node, packet):
        self.watcher.line(node, b"".join(map(line_of, segments_of(packet, 58))))


def test_it_follows_robots_through_a_removal():
    stage = Watched()
    scenes.robots(stage)
    assert stage.watcher.counts == {"hello": 2, "open": 2, "accept": 2, "record": 7, "bye": 1, "broadcast": 7}
    assert ("base", None, body(fact("base", 4))) in stage.watcher.items
    assert ("base", "rover", body(fact("base", 2, "rover"))) in stage.watcher.items


def test_it_follows_an_anonymous_session_past_the_wrap_of_its_numbers():
    stage = Watched()
    stage.boot("base", "11", upgrade="upgrading")
    stage.boot("old", "55", LEAF)
    stage.meet("base", "old")
    for _ in range(300):
        stage.tell("base", "old", ACK)
        stage.say("old", "base", "04")
    assert stage.watcher.items.count(("base", "old", body(ACK))) == 300


def sealed(stage, contents):
    stage.air("base", stage.session("base", "rover").sending.seal(4, bytes.fromhex(contents)))


def after_bye(s):
    key = s.session("base", "rover").sending
    s.say("base", "rover", "05")
    s.air("base", key.seal(4, b"\0\0"))


def past_the_window(s):
    for _ in range(10):
        s.tell("base", "rover", ACK)


def past_the_broadcast_window(s):
    s.queue("base", "all", fact("base", 1), size=1)
    for number in *range(64), 0, 64:
        s.send("base", "all", "06", number)
    s.send("base", "all", "06", 0)


def not_alone(s):
    hello = s["base"].hello()
    s.air("base", changed(hello, flags=hello[1] | ALONE))
    s.tell("base", "rover", ACK)


def old_key(s):
    s.watcher.refuses("base", "rover")
    s.shout("base", "rover", fact("base", 1))


def old_session(s):
    s.watcher.refuses("base", "rover")
    s.tell("base", "rover", ACK)


def same_ephemeral(s):
    s.boot("scout", "33")
    s["base"].random = lambda size: b"\x11" * size
    s.hear("base", s.hello("scout"))
    s["base"].opened.clear()
    s["base"].me = s["base"].me._replace(age=1)
    s.hear("base", s.hello("scout"))


def too_eager(s):
    s.boot("scout", "33")
    s.greet("base", "scout")
    s.air("scout", forged(s["scout"].accepted[0].session.sending, 4, 0))


def in_mid_item(s):
    s.queue("base", "all", fact("base", 1), size=64)
    s.send("base", "all", "06", 0)
    del s["base"].broadcast_chunks[1:]
    s.boot("scout", "33")
    s.meet("base", "scout")


BREACHES = {
    "wrote noise": lambda s: s.watcher.line("base", b"\xc0\x01\xc0"),
    "short segment": lambda s: s.watcher.line("base", line_of(b"\xb0" + bytes(13))),
    "stranger": lambda s: s.air("base", s["base"].hello()[:-1]),
    "new nonce": lambda s: s.air("base", s.hello("base")),
    "instance is new": lambda s: s.air("rover", s["base"].hello()),
    "nonce of a Hello": lambda s: s.air("base", changed(s.open, nonce=1)),
    "try counts": lambda s: s.air("base", s.open),
    "try and named of an Open": lambda s: s.air("rover", changed(s.accept, attempt=1)),
    "new ephemeral key": same_ephemeral,
    "with a new number": lambda s: s.air("base", s.tell("base", "rover", ACK)),
    "waits for the first record": too_eager,
    "Bye ends": after_bye,
    "would be refused": old_session,
    "passes what was sent": lambda s: sealed(s, "0200"),
    "goes back": lambda s: (sealed(s, "0100"), sealed(s, "0000")),
    "have lists": lambda s: sealed(s, "0001"),
    "keeps its data": lambda s: sealed(s, "0000 00 00 0103"),
    "first sent in order": lambda s: sealed(s, "0000 02 00 0103"),
    "held is 0": lambda s: sealed(s, "0000 01 01 0203"),
    "Malformed": lambda s: sealed(s, "0000 01 00 00"),
    "8 ahead": past_the_window,
    "63 ahead": past_the_broadcast_window,
    "is alone": not_alone,
    "an id is the first": lambda s: s.tell("base", "rover", b"\x81" + bytes(16)),
    "only facts": lambda s: s.shout("base", "rover", fact("base", 1, "rover")),
    "only facts and Company": lambda s: s.shout("base", "rover", key_item(Key(bytes(32), b"zz"), 0)),
    "present key with a new number": lambda s: s.air("base", s.shout("base", "rover", fact("base", 1))),
    "removed robot lacks the key": old_key,
    "begins with an item": in_mid_item,
}


@pytest.mark.parametrize("rule", BREACHES)
def test_it_catches(rule):
    stage = Watched()
    scenes.pair(stage, "")
    stage.open, stage.accept, _ = stage.meet("base", "rover")
    with pytest.raises(Breach, match=rule):
        BREACHES[rule](stage)
