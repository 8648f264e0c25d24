"""Notes what the robots on the bench do with their mail, in the terms of CustodyTrace.tla.

It sees their stores and their unsealed frames, and knows none of the custody rules. Mail goes by the
topic that it was sent on.
The model's ages never go back, so the clocks must be right and synchronised.
"""

from collections import defaultdict

from tests.stack.taps import Watcher
from tines import MailState, Received
from tines.core import wire
from tines.core.envelope import envelope_of
from tines.core.slip import slip_of

UNSEEN = -1  # the age of mail that is only named


def _is_word(frame):
    return isinstance(frame, wire.Arrived) or (isinstance(frame, wire.Obs) and slip_of(frame.observation))


class Recorder(Watcher):
    def __init__(self):
        self.events, self._mail, self._now = [], {}, 0
        self._to, self._labels = {}, {}  # by mail
        self._tenders = {}  # the ids that each names, by its print
        self._frame = {}  # by robot: the peer and the frame that its node is handling
        self._unconfirmed = defaultdict(list)  # The model sends, and is done, in one step with the flush.
        self._copies = defaultdict(dict)  # the mail heard since the last flush, as (peer, mail)
        self._new = defaultdict(set)  # those of them that were first copies,
        self._parted = defaultdict(set)  # and of those, the ones whose contact has ended already
        self._held = {}
        self._last_topic, self._cancelled = None, set()

    def _note(self, who, *event):
        if (now := who.fleet.now) > self._now:
            self.events.append(("Tick", now - self._now, set()))
            self._now = now
        self.events.append(event)

    def asked(self, who, request):
        self._last_topic = request.get("topic")
        if request["op"] == "cancel":
            self._cancelled.add(mail := self._mail[bytes.fromhex(request["id"])])
            self._note(who, "WriteCancel", mail)

    def polled(self, who, event, peer):
        frame = wire.decode(event.frame) if isinstance(event, Received) else None
        self._frame[who.name] = peer, frame
        for mail in self._offered_in(frame, who.name):
            self._copies[who.name][peer, mail] = None
            self._note(who, "Arrived", peer, who.name, mail)
        if event is not None and frame is None:
            self._note(who, "Part", who.name, peer)
            self._parted[who.name] |= {copy for copy in self._new[who.name] if copy[0] == peer}

    def _offered_in(self, frame, to):
        """The mail that it offers as custody, or to its recipient, by its body or by its id."""
        if type(frame) is wire.Obs:
            return self._known([frame.observation.id])
        return [
            mail
            for group in (frame.groups if isinstance(frame, wire.Tender) else ())
            for mail in self._known(group.ids)
            if group.has_custody or self._to[mail] == to
        ]

    def _known(self, ids):
        return [self._mail[id] for id in ids if id in self._mail]

    def inserted(self, who, obs):
        if obs.dest is None:
            return
        peer, frame = self._frame.get(who.name, (None, None))
        if obs.id not in self._mail:
            self._name(who, obs)
        mail, state = self._mail[obs.id], who.store.mail_state(obs.id)
        # A store changes a copy by taking it out first.
        is_changed = self.events[-1:] == [("Evict", who.name, mail)]
        if is_changed:
            self.events.pop()
        if is_changed and state is MailState.CARRIED and mail not in self._offered_in(frame, who.name):
            self._note(who, "Adopt", who.name, mail)
        elif isinstance(frame, wire.Spare) and state is MailState.CARRIED:  # Its taker keeps no spares.
            self._note(who, "KeepSpare", peer, who.name, mail, obs.age_ms)
            self._note(who, "Adopt", who.name, mail)
        elif frame is None:
            self._unconfirmed[who.name].append(("Send", mail))
        else:
            self._note_taken(who, peer, obs, state, is_changed)

    def _note_taken(self, who, peer, obs, state, is_changed):
        mail = self._mail[obs.id]
        if is_changed:
            action = "HoldAgain" if state is MailState.RELEASED else "Promote"
        else:
            action = "KeepSpare" if state is MailState.SPARE else "Receive"
        if action in ("Receive", "Promote"):
            self._new[who.name].add((peer, mail))
        self._note(who, action, peer, who.name, mail, obs.age_ms)

    def _name(self, who, obs):
        mail = self._mail[obs.id] = self._last_topic
        (self._to[mail],) = (one.name for one in who.fleet if who.fleet.node_id(one.name) == obs.dest.to)
        if envelope := envelope_of(obs):
            self._labels[mail] = obs.dest.to, envelope.label

    def advanced(self, who, id, state):
        peer, frame = self._frame.get(who.name, (None, None))
        mail, before = self._mail[id], who.store.mail_state(id)
        if who.store.purging:
            self._note(who, "Expire", who.name, mail)
        elif isinstance(frame, wire.Ack | wire.Choice):
            self._note(who, "Acked", peer, who.name, mail)
        elif before is MailState.INBOX:
            is_new = any(copy[1] == mail for copy in self._new[who.name])  # It was cancelled before it came.
            self._unconfirmed[who.name] += [("Flush", who.name)] * is_new + [("Done", who.name, mail)]
        elif isinstance(frame, wire.Arrived) and state is MailState.RELEASED:
            self._note(who, "HearArrived", who.name, mail)
        elif mail in self._cancelled or _is_word(frame):
            self._note(who, "Clear", who.name, mail)
        else:
            self._note(who, "Evict", who.name, mail)

    def removed(self, who, id):
        if id in self._mail:
            self._note(who, "Expire" if who.store.purging else "Evict", who.name, self._mail[id])

    def flushed(self, who):
        for event in self._unconfirmed.pop(who.name, ()):
            self._note(who, *event)
        self._note(who, "Flush", who.name)
        self._new.pop(who.name, None)
        for peer, mail in sorted(self._parted.pop(who.name, ())):
            self._note(who, "Forget", who.name, peer, mail)
        for peer, mail in self._copies.pop(who.name, ()):
            self._note(who, "Arrived", peer, who.name, mail)

    def sent(self, who, peer, data):
        """A Holding is left out. It only ends an offer, which the model may forget at any time."""
        frame = wire.decode(data)
        age = frame.observation.age_ms if isinstance(frame, wire.Obs) else UNSEEN
        for mail in self._offered_in(frame, peer):
            self._note(who, "Offer", who.name, peer, mail, age)
        if isinstance(frame, wire.Spare):
            self._note(who, "GiveSpare", who.name, peer, self._mail[frame.observation.id], age)
        elif isinstance(frame, wire.Obs) and (slip := slip_of(frame.observation)):
            self._note_receipt(who, slip)
        elif isinstance(frame, wire.Tender):
            self._tenders[frame.print()] = [id for group in frame.groups for id in group.ids]
        elif isinstance(frame, wire.Choice):
            verdicts = zip(self._tenders[frame.tender], frame.verdicts, strict=True)
            self._note_acks(who, peer, [id for id, verdict in verdicts if verdict == wire.Verdict.ACK])
        elif isinstance(frame, wire.Ack):
            self._note_acks(who, peer, frame.ids)

    def _note_acks(self, who, peer, ids):
        for mail in self._known(ids):
            self._note(who, "Reply", "ack", who.name, peer, mail)
            if self._to[mail] == who.name and mail not in self._labels:  # Arrived frames pass this on.
                self._note(who, "WriteReceipt", mail)

    def _note_receipt(self, who, slip):
        if not slip.is_cancel and slip.mail.observer == who.fleet.node_id(who.name):
            for mail, (to, label) in self._labels.items():
                if (to, label.stream) == (slip.recipient, slip.stream) and slip.mark(label.number):
                    self._note(who, "WriteReceipt", mail)

    def stepped(self, who, events):
        now = who.machine.now()
        records = list(who.store.mail_records(now))
        inbox = {self._mail[mail.id] for mail in who.robot.node.inbox(now)}
        held = [(record.id, record.state) for record in records], inbox, who.machine.boot_id
        if held != self._held.get(who.name):
            self._held[who.name] = held
            copies = {(self._mail[record.id], record.state.name, now - record.born) for record in records}
            self._note(who, "Holds", who.name, copies, inbox)

    def died(self, who):
        for unflushed in (self._frame, self._unconfirmed, self._copies, self._new, self._parted):
            unflushed.pop(who.name, None)
        self._note(who, "Crash", who.name)

    def lost_store(self, who):
        self._note(who, "Wipe", who.name)
        for name, copies in self._copies.items():
            self._copies[name] = {copy: None for copy in copies if copy[0] != who.name}
        self._copies.pop(who.name, None)
