"""Scripted traces of fragments, busy links, crowds and bad frames."""

from tests.traces.script import NOTHING, robot
from tines_reference import wire
from tines_reference.rules import MAX
from tines_reference.wire import Frag, frames_of

SIGNED = (1, 1, bytes(range(64)))


def fragments_out(s):
    """Cutting an observation to fit."""
    s.boot()
    largest = s.mail(
        5, MAX, topic=bytes(64), payload=bytes(range(256)) * 4, sig=SIGNED, seq=MAX, observed_at=MAX
    )
    s.give(1, largest._replace(age_ms=2**63))
    s.say("lost", 1)
    for mtu in 84, 85, 164, 165, 166, 1250, 1251:
        s.note(f"The largest observation at MTU {mtu}.")
        s.say("mtu", 2, mtu)
        s.say("contact", 2)
        s.greet(2)
        s.settle()
    s.call("done", largest.id)
    s.note("The MTU grows half way through, so the send starts again.")
    s.say("mtu", 2, 85)
    mail = s.post(to=5, payload=bytes(200))
    for _ in range(4):
        s.step()
    s.say("mtu", 2, 200)
    s.settle()
    s.note("A resend differs only in fragment 0. Mail and facts take turns, and an ack may come half way.")
    s.call("observe", b"t", bytes(200))
    s.step(s.of.retry_ms)
    s.step()
    s.ack(2, mail)
    s.settle()
    s.post(to=5, payload=bytes(200))
    s.step()
    s.ack(2, *s.node.contacts[2].mail_out)
    s.settle()
    s.call("store")


def fragments_in(s):
    """Joining fragments, and refusing those that do not join."""
    s.boot()
    fact = s.fact(payload=bytes(100), sig=SIGNED)
    pieces = frames_of(fact, 85)
    s.note("Out of order and across a resend. The age runs from the first fragment 0.")
    s.give(1, pieces[2], pieces[0])
    s.now += 30
    s.give(1, frames_of(fact._replace(age_ms=300), 85)[0], pieces[2]._replace(data=b"no"), *pieces[:0:-1])
    s.call("get", fact.id)
    s.note("Any fragment of a known id is a duplicate.")
    s.give(1, pieces[1])
    s.note("Peers do not pool their fragments, and another count starts afresh.")
    mail = s.mail(to=5, payload=bytes(100))
    pieces = frames_of(mail, 85)
    s.give(2, pieces[0])
    s.give(1, *pieces[1:], *frames_of(mail, 110)[::-1])
    s.give(1, pieces[0])
    s.give(2, *pieces[1:])
    s.call("done", mail.id)
    s.note("Mail that expires while its fragments gather.")
    pieces = frames_of(s.mail(to=0, lifetime=10, payload=bytes(100)), 85)
    s.give(1, pieces[0])
    s.now += 11
    s.give(1, *pieces[1:])
    whole = s.fact()
    data = whole.head() + whole.rest()
    for why, frames in {
        "Another id": [Frag(bytes(16), 0, 1, data)],
        "Trailing bytes": [Frag(whole.id, 0, 1, data + b"\0")],
        "1,233 bytes wait, and one more is too many": [
            Frag(whole.id, 0, 3, bytes(1233)),
            Frag(whole.id, 1, 3, b"x"),
        ],
        "A count of one, and any cut, are fine": [Frag(whole.id, 0, 1, data)],
    }.items():
        s.note(f"{why}.")
        s.now += s.of.drop_report_ms
        for frame in frames:
            s.give(1, frame)
    s.note("With the table full, a new id waits until the stalest partial has timed out.")
    cut = [frames_of(s.fact(payload=bytes(60)), 85) for _ in range(s.of.reassemblies + 1)]
    s.give(1, *(pieces[0] for pieces in cut[:-1]))
    for wait in s.of.reassembly_ms, 1:
        s.now += wait
        s.give(1, *cut[-1])
    displaced, kept = sorted(cut[:-1])[:2]
    s.give(1, *kept[1:], *displaced[1:])
    s.call("store")


def busy(s):
    """A Busy send changes nothing and holds up nobody. Any other error counts as sent."""
    s.boot()
    s.greet(1, 2)
    s.say("link", 1, "busy")
    s.post(to=5)
    s.call("observe", b"t", b"p")
    s.give(1, s.fact(), s.mail(to=0))
    s.note("All five lanes now have a frame for peer 1.")
    s.say("link", 1, "error")
    s.settle()
    s.note("At two polls to a summary period, the lanes and the peers still take turns.")
    s.say("link", 1, "ok")
    for n in range(6):
        s.hear(1 + n % 2, s.fact())
        s.step(s.of.summary_ms // 2)
        s.step(s.of.summary_ms // 2)


def turns(s):
    """More peers than slots: all get turns, and the silent are dropped."""
    s.boot()
    crowd = range(1, s.of.peers + 5)
    for addr in crowd:
        s.say("contact", addr)
    s.settle()
    s.note("A waiting peer's frames are not handled.")
    s.give(s.of.peers + 1, s.fact())
    s.linger(3 * s.of.turn_ms, s.of.turn_ms // 2, *crowd)
    s.note("A new Contact for a live address goes to the back. Lost frees a slot, or a place in the line.")
    s.say("contact", s.node.rotation[0].addr)
    s.say("lost", s.node.rotation[1].addr)
    s.say("lost", next(iter(s.node.waiting)))
    s.say("lost", 15)
    s.settle()
    s.note("Silence adds up over a peer's turns, until only the one that speaks is left.")
    s.linger(3 * s.of.idle_ms, s.of.turn_ms, 1)
    s.note("A contact lasts through exactly idle_ms of silence.")
    s.linger(s.of.turn_ms, s.of.turn_ms, 1)
    s.settle(s.of.idle_ms)
    s.call("observe", b"t", b"p")
    s.settle(1)
    s.note("What came in a contact that has ended is stored, but not acked.")
    s.hear(1, s.mail(to=5), s.fact())
    s.say("contact", 1)
    s.settle()


def rejections(s):
    """Bad frames are dropped and reported, within a rate limit for each address."""
    s.boot()
    good = wire.encode(robot(1), NOTHING)
    for frame in (
        b"",
        b"\x00" + good[1:],
        b"\xa2",
        good[:-1],
        good + b"\0",
        b"\xa1\x04" + good[2:],
        b"\xa1" * 1501,
    ):
        s.say("recv", 1, frame)
        s.step(s.of.drop_report_ms)
    s.note("The next report comes only after drop_report_ms.")
    for wait in s.of.drop_report_ms - 1, 1:
        s.say("recv", 1, b"\xa1")
        s.step(wait)
    s.note("Our own id, and a second sender within one contact.")
    s.hear(3, NOTHING, sender=0)
    s.greet(2)
    s.hear(2, s.fact(), sender=7)
    s.settle()
    s.say("contact", 2)
    s.hear(2, s.fact(), sender=7)
    s.settle()
    s.note("The table forgets its first address, which is then reported again. The event queue overflows.")
    for _ in range(s.of.events // s.of.peers + 1):
        for addr in range(s.of.peers + 1):
            s.say("recv", 4 + addr, bytes([addr]))
    while s.queue:
        s.say("poll", s.now)
    s.say("events")


SCENARIOS = [fragments_out, fragments_in, busy, turns, rejections]
