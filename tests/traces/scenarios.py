"""The scripted traces. Each scenario is played at the tiny limits and at the real ones."""

from tests.traces.script import QUOTAS, robot
from tines_reference import wire
from tines_reference.rules import MAX
from tines_reference.wire import Frag, Summary, frames_of

SCENARIOS = []
NOTHING = Summary(7, bytes(8))
SIGNED = (1, 1, bytes(range(64)))


def scenario(play):
    SCENARIOS.append(play)
    return play


@scenario
def facts(s):
    """Facts spread by summary and by announcement."""
    s.boot()
    first = s.call("observe", b"door/1", b"open")
    s.now += 5
    s.call("observe", b"door/2", b"shut")
    s.note("The longest topic and payload are taken; one byte more is not.")
    s.call("observe", bytes(64), bytes(1024))
    s.call("observe", bytes(65), b"")
    s.call("observe", b"", bytes(1025))
    s.note("A peer that lacks everything is sent it, youngest first. An ack ends the resends of one.")
    s.say("contact", 1)
    s.give(1, NOTHING)
    s.ack(1, first, bytes(16))
    s.settle(s.of.retry_ms - 1)
    s.settle(1)
    s.call("trim", None, 0, None, None)
    s.note("A fact from one peer is acked and goes on to the other. A duplicate is acked and keeps its age.")
    s.greet(2)
    fact = s.fact(age=70, observed_at=12345, sig=(9, 9, b"any"))
    s.give(1, fact)
    s.give(1, fact._replace(age_ms=0, sig=None))
    s.call("get", fact.id)
    s.note("An unacked fact is given up after its quick tries, until a summary asks again.")
    s.linger(s.of.retry_ms * (s.of.quick_tries + 3), s.of.retry_ms, 1, 2)
    s.give(2, NOTHING, NOTHING)
    s.note("A filter that holds the fact asks for nothing, however far it is folded.")
    for size in 1, 4, 512:
        s.give(1, Summary(99, wire.bitmap(wire.positions(99, size, fact.id), size)))
    s.note("A fact that is trimmed while it waits is not sent, and may come back.")
    s.call("observe", b"door/1", b"shut")
    s.call("trim", None, None, 0, None)
    s.give(1, fact)
    s.call("store")


@scenario
def many_facts(s):
    """More facts than the queue, the ack buffer, one summary and the quota can take."""
    s.boot(salt=2**32 - 2)
    s.say("link", 1, "busy")
    batch = [s.fact(age=n * 7 % 50, payload=b"") for n in range(QUOTAS[s.size][0] + 1)]
    s.give(1, *batch)
    s.call("observe", b"no", b"room")
    s.say("mtu", 1, 85 if s.size == "tiny" else 9000)
    s.say("link", 1, "ok")
    s.settle()
    s.note("The summary shrinks to fit the MTU, and then leaves out the oldest facts.")
    for mtu in 85, 88, 89, 536, 537:
        s.say("mtu", 1, mtu)
        s.greet(1)
        s.settle(s.of.summary_ms)
    s.note("Each summary goes on from where the last one stopped.")
    s.say("lost", 1)
    s.give(2, NOTHING, NOTHING)
    for _ in range(3):
        s.ack(2, *s.node.contacts[2].fact_out or [bytes(16)])
        s.give(2, NOTHING)
    s.note("Announcing to a full queue drops its last id.")
    s.call("trim", None, None, QUOTAS[s.size][0] - 4, None)
    s.say("link", 2, "busy")
    s.give(2, NOTHING, NOTHING)
    for n in range(4):
        s.call("observe", b"new", bytes([n]))
    s.say("link", 2, "ok")
    s.ack(2, *s.node.contacts[2].fact_out or [bytes(16)])
    for _ in range(12):
        s.step()


def carry(s, forwarding):
    s.boot(forwarding)
    s.note("Mail goes to a peer that has not spoken only after retry_ms. An early ack counts for nothing.")
    own = s.post(to=5)
    s.say("contact", 1)
    s.settle()
    s.settle(s.of.retry_ms - 1)
    s.settle(1)
    s.ack(2, own)
    s.settle()
    s.note(
        "A carrier acks. What that does to the copy, and to the offer to the other peer, depends on the mode."
    )
    s.ack(1, own)
    s.ack(2, own)
    s.settle(s.of.retry_ms)
    s.call("store")
    s.say("lost", 2)
    s.note("Only the peer that gave the first copy is acked, and it is not offered the mail back.")
    mail = s.mail(to=5)
    s.give(1, mail)
    s.give(1, mail)
    s.give(2, mail)
    s.note("Once the copy is released even that peer is not acked.")
    s.ack(2, mail.id)
    s.give(1, mail)
    s.note("Nor is it in a later contact.")
    other = s.mail(to=6)
    s.give(1, other)
    s.say("contact", 1)
    s.give(1, other)
    s.note("The recipient is offered its own mail first, released or not. Its ack closes the copy.")
    s.say("lost", 2)
    s.greet(5)
    s.settle()
    s.ack(5, own, mail.id)
    s.settle()
    s.call("get", own)
    s.note("A stub is never stored again, acked or offered.")
    s.give(1, mail)
    s.note("While the recipient is in contact, a carrier has to wait for its offer.")
    s.call("done", other.id)
    s.post(to=5)
    s.linger((s.of.quick_tries + 1) * s.of.retry_ms, s.of.retry_ms, 1, 5)
    s.call("store")


@scenario
def custody(s):
    """Offer, release and ack under CUSTODY forwarding."""
    carry(s, "custody")


@scenario
def epidemic(s):
    """Offer, release and ack under EPIDEMIC forwarding."""
    carry(s, "epidemic")


@scenario
def inbox(s):
    """The recipient: shown once, every copy acked, and expiry to the millisecond."""
    s.boot()
    mail, carried = s.mail(to=0, lifetime=100, age=40), s.mail(to=5, lifetime=100, age=40)
    s.give(1, mail, carried, s.mail(to=0, lifetime=100, age=101), s.mail(to=0, lifetime=100, age=100))
    own = s.post(to=0)
    s.call("inbox")
    s.give(2, mail)
    s.note("`done` leaves a stub, which is still acked. It ignores facts and unknown ids.")
    s.call("done", own)
    s.call("done", own)
    s.call("done", s.call("observe", b"t", b"p"))
    s.call("done", bytes(16))
    s.note("Time may go backwards; the node uses the greatest it has seen.")
    for wait in 60, -500, 501:
        s.now += wait
        s.call("inbox")
        s.call("store")
        s.settle()
    s.note("A copy with a lower age is a duplicate until the grace has passed. An expired one is not acked.")
    s.give(2, mail._replace(age_ms=101))
    for wait in 0, s.of.stub_grace_ms - 1, 1:
        s.now += wait
        s.give(1, mail)
        s.call("store")


@scenario
def retries(s):
    """Unacked mail backs off, makes way for the rest, and is woken when the peer comes back."""
    s.boot()
    s.post(to=5, lifetime=s.of.max_backoff_ms * 2)
    s.linger(s.of.retry_ms * 8, s.of.retry_ms, 1)
    s.linger(s.of.max_backoff_ms * 2, s.of.summary_ms, 1)
    s.note("More mail than the outbox holds. Tired entries make way, and a sweep comes back to them.")
    given = s.mail(to=6)
    s.give(1, given)
    ids = [s.post(to=1 if n == 1 else 5, payload=b"") for n in range(s.of.outbox + 1)]
    s.linger(s.of.retry_ms * (s.of.quick_tries + 3), s.of.retry_ms, 1)
    s.ack(1, *ids[4:90] or [bytes(16)])
    s.linger(s.of.max_backoff_ms + 2 * s.of.summary_ms, s.of.summary_ms, 1)
    s.note("Silence of exactly three summary periods wakes nothing; a millisecond more does.")
    for silence in 3 * s.of.summary_ms, 3 * s.of.summary_ms + 1:
        s.linger(s.of.retry_ms * (s.of.quick_tries + 2), s.of.retry_ms, 1)
        s.settle(silence)
        s.greet(1)
        s.settle()


@scenario
def short_contacts(s):
    """Each contact carries on from the mail where the last one stopped, and then goes round."""
    s.boot("epidemic")
    for _ in range(4):
        s.post(to=5)
    for frames in 2, 3, 3, 6:
        s.note(f"A contact with time for {frames} frames.")
        s.greet(1)
        for _ in range(frames):
            s.step()
            s.ack(1, *s.node.contacts[1].mail_out or [bytes(16)])
        s.say("lost", 1)


@scenario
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


@scenario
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


@scenario
def full_store(s):
    """Mail that does not fit is refused and not acked. Stubs count as records."""
    s.boot()
    _, bodies, records = QUOTAS[s.size]
    batch = [s.mail(to=5, payload=b"") for _ in range(records + 1)]
    s.give(1, *batch[: bodies + 1], batch[0], s.mail(to=0))
    s.post(to=5)
    s.call("trim", None, None, None, 0)
    s.give(1, *batch[bodies:])
    s.post(to=0)
    s.call("store")


@scenario
def failed_flushes(s):
    """Nothing is acked, shown or offered before it is durable."""
    for mode in "fail", "undo":
        s.boot()
        held, brief, letter, fact = s.mail(to=5), s.mail(to=5, lifetime=20), s.mail(to=0), s.fact()
        s.give(1, held, brief, letter)
        s.note(
            f"Flushes {mode}. New arrivals are refused, and their duplicates forgotten; older ones are acked."
        )
        s.say("flush", mode)
        s.call("observe", b"t", b"made while flushes fail")
        s.give(1, fact, fact, held)
        s.give(1, s.mail(to=0), letter)
        s.post(to=5)
        s.call("done", letter.id)
        s.call("inbox")
        s.note("Mail that has expired stays gone.")
        s.greet(2)
        s.settle(21)
        s.ack(2, held.id)
        s.settle()
        s.call("store")
        s.note("The next poll flushes what is pending, though nothing else has changed.")
        s.say("flush", "ok")
        s.step()
        s.boot()
        s.call("store")
        s.call("done", letter.id)
        s.call("trim", None, None, None, 0)
        s.step()


@scenario
def crashes(s):
    """A crash keeps what was flushed, and forgets every contact."""
    s.boot()
    mail, letter = s.mail(to=5), s.mail(to=0)
    s.give(1, mail, letter, s.fact())
    s.post(to=6)
    s.call("observe", b"t", b"never flushed")
    s.call("trim", None, None, None, 2)
    s.hear(1, s.fact())
    s.now += 40
    s.boot()
    s.call("store")
    s.note("The node no longer knows who gave it the mail, so it does not ack. It offers it back.")
    s.give(1, mail, letter)
    s.ack(1, mail.id)
    s.settle()
    s.call("done", letter.id)
    s.boot("epidemic", salt=5)
    s.give(1, letter)
    s.call("inbox")
    s.call("store")


@scenario
def trims(s):
    """The four limits of a trim, and their order."""
    s.boot()
    for policy in (
        [None] * 4,
        [2, None, None, None],
        [None, 20, None, None],
        [None, None, 3, None],
        [1, 45, 1, 9],
    ):
        s.note("Seven facts: within one observer the higher seq is the newer, whatever the ages say.")
        s.call("trim", 0, None, None, None)
        ages = [
            (7, b"a", 10),
            (7, b"a", 50),
            (8, b"a", 20),
            (8, b"a", 21),
            (9, b"a", 20),
            (7, b"b", 20),
            (7, b"", 0),
        ]
        s.give(1, *(s.fact(observer, topic, age=age) for observer, topic, age in ages))
        s.call("trim", *policy)
        s.call("store")
    s.note("The count takes facts, then released mail, then the oldest carried mail, and never the inbox.")
    released = s.mail(to=5, age=1)
    s.give(1, s.mail(to=5, age=5), s.mail(to=5, age=9), released, s.mail(to=0, age=99))
    s.greet(2)
    s.settle()
    s.linger(s.of.retry_ms * (s.of.quick_tries + 1), s.of.retry_ms, 2)
    s.ack(2, released.id)
    s.settle()
    for count in range(5, -1, -1):
        s.call("trim", None, None, None, count)
        s.call("store")
        s.settle(s.of.retry_ms)


@scenario
def beliefs(s):
    """Newest, within and between observers and epochs."""
    s.boot()
    s.call("belief", "latest", b"")
    s.call("observe", b"door/1", b"mine")
    s.now += 100
    for why, observation in {
        "A younger fact wins": s.fact(7, b"door/1", age=50, seq=5),
        "A lower seq loses though it looks younger": s.fact(7, b"door/1", age=10, seq=4),
        "A higher seq wins though it looks older": s.fact(7, b"door/2", age=60, seq=6),
        "A repeated seq goes to the higher id": s.fact(7, b"door/2", b"again", age=70, seq=6),
        "Between epochs age decides": s.fact(7, b"door/1", age=55, seq=1 << 32),
        "A tie goes to the higher observer": s.fact(8, b"door/1", age=55, seq=1),
        "And then to the higher seq": s.fact(8, b"door/1", age=55, seq=2 << 32),
        "Carried mail is invisible": s.mail(5, topic=b"door/1"),
        "The inbox is not": s.mail(0, topic=b"door/2"),
    }.items():
        s.note(f"{why}.")
        s.give(1, observation)
        for policy, prefix in ("latest", b"door"), ("latest", b"door/1"), ("self", b""), ("self", b"door/2"):
            s.call("belief", policy, prefix)
    s.call("belief", "self", b"door/11")


@scenario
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


@scenario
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


@scenario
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


@scenario
def extremes(s):
    """Ages that saturate, and the latest time."""
    s.boot()
    forever = s.mail(to=0, lifetime=MAX, age=MAX)
    s.give(1, s.fact(7, age=MAX), s.fact(8, age=MAX - 5), s.fact(6, age=MAX - 9), s.fact(5, b"u", age=2**63))
    s.give(1, forever, s.mail(to=5, lifetime=MAX - 1, age=MAX - 3), s.mail(to=5, lifetime=MAX, age=MAX - 1))
    pieces = frames_of(s.fact(4, payload=bytes(60), age=MAX - 2), 85)
    s.give(1, pieces[0])
    for wait in 2, 1, 20:
        s.now += wait
        s.call("store")
        s.call("belief", "latest", b"t")
    s.give(1, *pieces[1:])
    s.give(2, NOTHING)
    s.call("done", forever.id)
    s.call("trim", 3, MAX, 3, MAX)
    s.now = 2**63 - 1 - s.of.retry_ms
    s.give(2, NOTHING)
    s.settle(s.of.retry_ms)
    s.call("store")
