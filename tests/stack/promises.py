"""The README's promises, checked all through a run. It knows none of the rules that keep them.

It goes by what clients were told, by what the stores hold at each flush, and by the true time.
Each half of a long message is a `Message` of its own, since each must have a custodian.
"""

from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field

from tests.stack.machine import PPM
from tests.stack.outcomes import Outcomes
from tests.stack.taps import Watcher
from tines import MailState, Span
from tines.robot.unread import UnreadMail
from tines_reference import envelope
from tines_reference.rules import Malformed


@dataclass
class Message:
    sender: str
    to: str
    content: tuple | None  # Its topic and value. That of an envelope is known from the reply to `send`.
    lifetime_ms: int
    sent_at: int
    uncounted_before_ms: int
    copies: dict = field(default_factory=dict)  # the durable state, by robot
    arrived_at: int | None = None
    done: bool = False
    told_to_close: set = field(default_factory=set)
    excused: bool = False  # Its custodian lost its store, or was told to drop it.
    is_sealed: bool = False
    is_tail: bool = False
    other: bytes | None = None  # the id of its other half
    is_called_back: bool = False  # Its sender was asked to cancel or replace it.
    was_shown: bool = False
    may_be_forgotten: bool = False  # Its recipient has lost its store since it was sent.
    sender_lost_store: bool = False
    was_stopped: bool = False  # Its sender has said `cancelled`.
    never_arrives: bool = False  # Its sender has said that it expired, and cannot have arrived.


class Promises(Watcher):
    def __init__(self, fleet):
        self.fleet = fleet
        self.mail = {}
        self.outcomes = Outcomes(self)
        self.uncounted_ms = 0  # In all the fleet: time that may be missing from ages.
        self._facts = defaultdict(set)  # by robot: confirmed puts that it has not trimmed
        self._removed_lately = set()  # A later put in the same batch may push one out before its reply.
        self._touched = defaultdict(set)  # by robot: mail that has changed since its last flush
        self._unread = {}  # by robot: how many messages it should have counted as expired unread
        self._flushed_at, self._boot_ids = defaultdict(int), {}
        self._asked_to_send = set()
        self._replaceable = defaultdict(list)  # by sender, recipient and topic
        self._unanswered = {}  # by id: own mail that is stored, and whose `send` has had no reply
        self._recalls = []  # The requests that replace, of the batch that is being answered.
        self._ids_by_seq, self._last_datagram = {}, b""
        self._frame_ends = deque(maxlen=4)  # A frame may go at once, or with the next packet.

    def check(self, holds, broken):
        assert holds, f"{broken}, at {self.fleet.now} ms (seed {self.fleet.seed})"

    def outstanding(self):
        """What a fleet that is all in contact has yet to do."""
        if waiting := [id.hex() for id, mail in self.mail.items() if self._is_owed(mail)]:
            return f"mail has not arrived: {waiting[:3]}"
        differ = len({station.store._travelling_fingerprint(Span()) for station in self.fleet.members}) > 1
        return "the robots hold different facts" if differ else None

    # What the bench tells

    def inserted(self, who, obs):
        first = self._ids_by_seq.setdefault((obs.observer, obs.seq), obs.id)
        self.check(first == obs.id, "a sequence number was used twice")
        if obs.dest is None:
            return
        if obs.id not in self.mail:
            self._add(obs)
            if self.mail[obs.id].sender == who.name:
                self._unanswered[obs.id] = self.mail[obs.id]
                self._call_back_unanswered(who, self.mail[obs.id])
        self._touched[who.name].add(obs.id)

    def advanced(self, who, id, state):
        self._touched[who.name].add(id)
        mail = self.mail[id]
        if who.store.purging:
            self._expires(who, id)
        elif who.name == mail.to and not self.is_void(mail):
            other = mail.other and who.store.mail_state(mail.other)
            is_spent = other is MailState.CLOSED or (other and mail.is_tail)
            is_meant = who.name in mail.told_to_close or any(one.is_called_back for one in self.halves(mail))
            self.check(is_spent or is_meant, f"{mail} left the inbox unread")

    def rewritten(self, who, id):
        self._touched[who.name].add(id)

    def removed(self, who, id):
        self._facts[who.name].discard(id)
        self._removed_lately.add(id)
        if id in self.mail:
            self._touched[who.name].add(id)
            if who.store.purging:
                self._expires(who, id)

    def flushed(self, who):
        self._flushed_at[who.name] = self.fleet.now
        for id in self._touched.pop(who.name, ()):
            self._look_at(who, id)
        counted = UnreadMail(who.store).count
        self.check(counted == self._unread[who.name], "mail that expired unread was not counted once")

    def started(self, who):
        self.outcomes.note_clocks(who.machine)
        self._unread[who.name] = UnreadMail(who.store).count
        if self._boot_ids.setdefault(who.name, who.machine.boot_id) != who.machine.boot_id:
            self._boot_ids[who.name] = who.machine.boot_id
            self.uncounted_ms += self.fleet.now - self._flushed_at[who.name]
        self.check(all(map(who.store.contains, self._facts[who.name])), "a confirmed fact is gone")
        held = {record.id for record in who.store.mail_records(who.machine.now())}
        for id, mail in self.mail.items():
            if id in held or mail.copies.get(who.name) is not None:
                self._look_at(who, id)

    def died(self, who):
        self._touched.pop(who.name, None)
        self._recalls.clear()

    def lost_store(self, who):
        self._facts.pop(who.name, None)
        self._flushed_at[who.name] = 0  # A backup's clock goes back that far at most.
        for mail in self.mail.values():
            state = mail.copies.pop(who.name, None)
            mail.excused |= state is MailState.CARRIED
            if mail.to == who.name:
                mail.done, mail.may_be_forgotten = False, True
            mail.sender_lost_store |= mail.sender == who.name

    def asked(self, who, request):
        self._removed_lately.clear()
        if request["op"] == "done" and (mail := self.mail.get(bytes.fromhex(request["id"]))):
            for half in self.halves(mail):
                half.told_to_close.add(who.name)
                half.excused |= half.copies.get(who.name) is MailState.CARRIED
        elif request["op"] == "cancel":
            self._call_back(who, self._starting(str(request.get("id"))))
        elif request["op"] == "send":
            content = [str(request.get("topic")), str(request.get("value", request.get("name")))]
            self._asked_to_send |= {(who.name, to, *content) for to in self.recipients(who, request)}
            if request.get("replace"):
                self._recalls.append(request)
                self._replace(who, request)

    def answered(self, who, request, reply):
        if request in self._recalls:
            self._recalls.remove(request)
        if "error" in reply:
            return
        self.outcomes.hear(who, request, reply)
        if request["op"] == "put":
            self._facts[who.name] |= {bytes.fromhex(reply["id"])} - self._removed_lately
        elif request["op"] == "send":
            for id in (bytes.fromhex(one["id"]) for one in reply["sent"] if "id" in one):
                self._confirm(who, id, request)
        elif request["op"] == "done":
            mail = self.mail[bytes.fromhex(reply["id"])]
            mail.done |= who.name == mail.to
        elif request["op"] in ("inbox", "next_mail"):
            for item in reply["items"]:
                self._check_shown(who, self.mail[bytes.fromhex(item["id"])], item)

    def transmitted(self, who, datagram):
        self.check(not any(end in datagram for end in self._frame_ends), "a frame is readable on the air")
        self._last_datagram = datagram

    def sent(self, who, peer, frame):
        if any(frame[-16:-1]):  # A Knock has a run of zeros too.
            self.check(frame[-16:] not in self._last_datagram, "a frame is readable on the air")
            self._frame_ends.append(frame[-16:])

    def _confirm(self, who, id, request):
        mail, topic = self.mail[id], request.get("topic")
        mail.content = topic, request.get("value", request.get("name"))
        self.check(not mail.is_tail, "a message goes by the id of its tail")
        if self._unanswered.pop(id, None):
            self._unanswered.pop(mail.other, None)
            self._replaceable[who.name, mail.to, topic].append(mail)
            is_replaced = any(
                later.get("topic") == topic and mail.to in self.recipients(who, later)
                for later in self._recalls
            )
            for half in self.halves(mail):  # The promise starts with the reply.
                half.is_called_back = is_replaced
                half.excused = is_replaced or mail.to not in self.fleet.stations
        for half in self.halves(mail):
            self._check_custody(half)

    def recipients(self, who, request):
        to = request.get("to")
        names = [str(name).strip() for name in (to if isinstance(to, list) else str(to).split(","))]
        everyone = {*self.fleet.stations, *(self.fleet.boards or ())} - {who.name}
        return {*map(str.lower, names), *(everyone if "*" in names else ())}

    def _starting(self, digits):
        with suppress(ValueError, KeyError):
            return [self.mail[bytes.fromhex(digits)]]
        return [mail for id, mail in self.mail.items() if digits and id.hex().startswith(digits.lower())]

    def _replace(self, who, request):
        """Mail whose sender died before it replied may be on any topic."""
        for to in self.recipients(who, request):
            self._call_back(who, self._replaceable.pop((who.name, to, request.get("topic")), ()))
            self._call_back(who, [mail for mail in self._unanswered.values() if mail.to == to])

    def _call_back_unanswered(self, who, mail):
        """A later request of the same batch may replace it, and the replies may never come."""
        if any(mail.to in self.recipients(who, request) for request in self._recalls):
            self._call_back(who, [mail])

    def _call_back(self, who, messages):
        for half in (half for mail in messages if mail.sender == who.name for half in self.halves(mail)):
            half.is_called_back = half.excused = True

    def _add(self, obs):
        names = {
            self.fleet.node_id(name): name for name in (*self.fleet.stations, *(self.fleet.boards or ()))
        }
        sender, to = names.get(obs.observer), names.get(obs.dest.to)
        sent_at, is_sealed = self.fleet.now - obs.age_ms, envelope.is_envelope(obs)
        content = (
            None if is_sealed else (obs.topic.decode(errors="replace"), obs.payload.decode(errors="replace"))
        )
        mail = self.mail[obs.id] = Message(
            sender,
            to,
            content,
            obs.dest.lifetime_ms,
            sent_at,
            self.uncounted_ms,
            excused=True,
            is_sealed=is_sealed,
        )
        with suppress(Malformed):
            part, _, rest = envelope.read_envelope(obs)
            mail.is_tail = part == envelope.TAIL
            if part == envelope.HEAD and (tail := self.mail.get(rest[:16])) and tail.sender == sender:
                mail.other, tail.other = rest[:16], obs.id

    def halves(self, mail):
        return [mail, self.mail[mail.other]] if mail.other else [mail]

    # The checks

    def _expires(self, who, id):
        self.check(not self.is_alive(self.mail[id]), "mail expired early")
        self._unread[who.name] += who.store.mail_state(id) is MailState.INBOX

    def most_age(self, mail):
        """Its true age on the fleet's fastest clock. Each holder may round it up by a millisecond."""
        drift_ppm = max(0, *(station.machine.drift_ppm for station in self.fleet))
        age_ms = self.fleet.now - mail.sent_at
        drifts = any(station.machine.drift_ppm for station in self.fleet)
        return age_ms + age_ms * drift_ppm // PPM + (2 * len(self.fleet.stations) if drifts else 0)

    def least_age(self, mail):
        """Its true age on the slowest clock, less any time in flight or switched off."""
        drift_ppm = min(0, *(station.machine.drift_ppm for station in self.fleet))
        age_ms = self.fleet.now - mail.sent_at
        in_flight_ms = len(self.fleet.stations) * (self.fleet.network.longest_flight_ms + 2)
        uncounted_ms = self.uncounted_ms - mail.uncounted_before_ms
        return age_ms + age_ms * drift_ppm // PPM - in_flight_ms - uncounted_ms

    def is_alive(self, mail):
        return self.most_age(mail) <= mail.lifetime_ms

    def _is_owed(self, mail):
        return self.is_alive(mail) and mail.arrived_at is None and not (mail.excused or self.is_void(mail))

    def is_void(self, mail):
        return not self.fleet.removed.isdisjoint((mail.sender, mail.to))

    def _look_at(self, who, id):
        mail, record = self.mail[id], who.store.mail_record(id, who.machine.now())
        mail.copies[who.name] = record and record.state
        if record:
            self.check(who.machine.now() - record.born <= self.most_age(mail), "an age is overstated")
            if who.name == mail.to and mail.arrived_at is None:
                mail.arrived_at = self.fleet.now
            if mail.is_sealed:
                self._check_envelope(who, id, mail)
        self._check_custody(mail)

    def _check_envelope(self, who, id, mail):
        store = who.store
        if who.name == mail.to and mail.other and store.mail_state(id) is MailState.INBOX:
            is_opened = store.annex(id) is not None
            has_both = store.mail_state(mail.other) is not None
            self.check(is_opened or not has_both, f"both halves of {mail} came, and it is not shown")
        elif who.name not in (mail.sender, mail.to) and mail.to in self.fleet.stations:
            self.check(store.annex(id) is None, f"a carrier has opened {mail}")

    def _check_custody(self, mail):
        self.check(
            not self._is_owed(mail) or MailState.CARRIED in mail.copies.values(),
            f"{mail} has no custodian",
        )

    def _check_shown(self, who, mail, item):
        shown = who.name, item["sender"], item["topic"], item["value"]
        if mail.content is None:  # Its sender died before it replied.
            asked = mail.sender, mail.to, *shown[2:]
            mail.content = shown[2:] if asked in self._asked_to_send and not mail.is_tail else ()
        self.check(shown == (mail.to, mail.sender, *mail.content), f"{mail} was shown as {shown}")
        mail.was_shown = True
        self.outcomes.check_shown(mail)
        self.check(not mail.done, f"{mail} was shown again after it was done")
        self.check(self.least_age(mail) <= mail.lifetime_ms, f"{mail} was shown after it had expired")
