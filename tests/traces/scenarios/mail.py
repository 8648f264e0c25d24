"""Scripted traces of custody, and of stores that fill, fail and crash."""

from tests.traces.script import QUOTAS
from tines_reference.wire import Ack, Summary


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


def custody(s):
    """Offer, release and ack under CUSTODY forwarding."""
    carry(s, "custody")


def epidemic(s):
    """Offer, release and ack under EPIDEMIC forwarding."""
    carry(s, "epidemic")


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


def two_addresses(s):
    """One peer at two addresses is offered its mail back at neither, and is acked only where it gave."""
    s.boot()
    hello = Summary(0, b"\xff\xff")

    def at_second_address(*frames):
        s.hear(2, *frames, sender=1)
        s.settle()

    mail = s.mail(to=5)
    at_second_address(hello)
    s.give(1, mail)
    s.settle(s.of.retry_ms)
    s.note("A duplicate is acked only in the contact in which the first copy came.")
    at_second_address(mail)
    s.give(1, mail)
    s.note("An address that has not spoken is offered everything.")
    s.say("contact", 2)
    own, unacked = s.post(to=5), s.post(to=6)
    s.settle()
    s.ack(1, unacked)
    s.settle()
    late = s.post(to=6)
    s.settle(s.of.retry_ms)
    s.note("It turns out to be the giver. Even in its first frame, an ack counts only for other mail.")
    at_second_address(Ack([mail.id, own]))
    s.settle(s.of.retry_ms)
    s.call("store")
    s.call("done", late)
    s.note("Another peer at that address is offered the mail.")
    s.say("contact", 2)
    s.greet(2)
    s.settle()
    s.note("So is the giver, in a contact that begins after the one in which it gave has ended.")
    s.say("lost", 1)
    s.say("contact", 2)
    at_second_address(hello)


def own_mail(s):
    """Mail that this node wrote before it was wiped comes back. It is carried, but never acked."""
    s.boot()
    own = s.mail(to=5, observer=0)
    s.give(1, own)
    s.give(1, own)
    s.call("store")
    s.note("It is offered even to the peer that it came from, and released like any other.")
    s.ack(1, own.id)
    s.settle()
    s.note("The recipient acks whoever wrote the mail.")
    s.give(1, s.mail(to=0, observer=0))
    s.call("store")


def unread(s):
    """Mail that expires in the inbox is reported, in order of arrival. Other mail that expires is not."""
    s.boot()
    read = s.mail(to=0, lifetime=10)
    s.give(1, s.mail(to=0, lifetime=30), read, s.mail(to=5, lifetime=10), s.mail(to=0, lifetime=20))
    s.call("done", read.id)
    s.settle(20)
    s.settle(11)
    s.note("Any call may report it, once. Here `done` comes too late.")
    s.post(to=0, lifetime=5)
    late = s.post(to=0, lifetime=10)
    for call in ("inbox",), ("done", late), ("store",):
        s.now += 6
        s.call(*call)
        s.say("events")
    s.note("A failed flush that puts the mail back has it reported again, before what the flush refused.")
    for mode in "fail", "undo":
        s.post(to=0, lifetime=10)
        s.say("flush", mode)
        s.hear(1, s.fact())
        s.step(11)
        s.step()
        s.say("flush", "ok")
        s.step()
    s.note("So has a crash.")
    s.step(s.of.stub_grace_ms + 1)
    s.post(to=0, lifetime=10)
    s.now += 11
    s.call("inbox")
    s.say("events")
    s.boot()
    s.step()
    s.note("Mail that is past its grace too, and so leaves no stub, takes its place in the order.")
    for lifetime in 100, 0, 100:
        s.post(to=0, lifetime=lifetime)
    s.step(s.of.stub_grace_ms + 1)
    s.call("store")


def inbox_reserve(s):
    """A store that is full of carried mail still takes some mail for this node."""
    s.boot()
    _, bodies, records = QUOTAS[s.size]
    reserve = max(1, bodies // 10)
    s.give(1, *(s.mail(to=5, payload=b"") for _ in range(bodies)))
    letters = [s.mail(to=0, payload=b"") for _ in range(records + reserve - bodies + 1)]
    s.give(1, s.mail(to=5), *letters[: reserve + 1])
    s.post(to=0)
    s.note("`done` makes room in the reserve, for self-addressed mail too, but none for carried mail.")
    s.call("done", letters[0].id)
    s.post(to=5)
    s.call("done", s.post(to=0))
    for letter in letters[1:reserve]:
        s.call("done", letter.id)
    s.note("Stubs count: the reserve ends at that many records beyond the quota, even with an empty inbox.")
    for letter in letters[reserve:-1]:
        s.give(1, letter)
        s.call("done", letter.id)
    s.post(to=0)
    s.call("store")


SCENARIOS = [
    custody,
    epidemic,
    inbox,
    retries,
    short_contacts,
    full_store,
    failed_flushes,
    crashes,
    two_addresses,
    own_mail,
    unread,
    inbox_reserve,
]
