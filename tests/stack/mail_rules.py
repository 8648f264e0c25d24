"""The wire rules of docs/spread.md and docs/receipts.md.

It reads frames with the reference's codec, and asks the reference's rules whether each may be sent, given
what the robot's store holds. The fleet's members must not change.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.stack.stand_in import roster_of
from tests.stack.taps import Watcher
from tests.stack.wire_rules import decoded
from tines import MailState, Received
from tines.robot.post.clerk import PostClerk
from tines_reference import slips, spread_rules, spread_wire, wire
from tines_reference.rules import State
from tines_reference.slips import RECEIPT, Mark, label_of, read_slip
from tines_reference.spread_rules import BODIES, Copy, Peer
from tines_reference.spread_wire import (
    ASKS,
    CUSTODY,
    SLIPS,
    SPREAD,
    URGENT,
    Arrived,
    Choice,
    Lots,
    Room,
    Spare,
    SpareFrag,
    Tender,
    Verdict,
)
from tines_reference.sync_features import Notice, read_notice
from tines_reference.sync_wire import mark_of
from tines_reference.wire import Ack, Frag, Observation


@dataclass
class Talk:
    """What one robot has heard and said in its present contact with one peer."""

    notice: Notice = field(default_factory=lambda: Notice(False, 0, True))
    has_spread: bool = False  # the peer has sent a frame of the feature
    tenders_sent: dict = field(default_factory=dict)  # by name
    tenders_heard: dict = field(default_factory=dict)  # by name, each with the views of its ids since then
    unanswered: Counter = field(default_factory=Counter)  # by name, as the same Tender may come again
    lots_asked: dict = field(default_factory=dict)  # by mark: the count, and the robot's lots since then
    offered: dict = field(default_factory=dict)  # as custody, each to the peer as it was then known
    first_offers: set = field(default_factory=set)  # of custody by the peer, when the robot had none


@dataclass
class Ledger:
    """What one robot has done, over all its lives."""

    talks: dict = field(default_factory=lambda: defaultdict(Talk))  # by peer
    unflushed: set = field(default_factory=set)  # mail that is new, or newly promoted
    taken: set = field(default_factory=set)  # mail that it has flushed as more than a spare
    released: set = field(default_factory=set)
    may_release: set = field(default_factory=set)
    acked_in: dict = field(default_factory=dict)  # the talk in which it acked each as a carrier
    shown: set = field(default_factory=set)  # since it last lost its store
    told_done: set = field(default_factory=set)


class MailRules(Watcher):
    """`census` counts what was checked, so that a test can show it was not idle."""

    def __init__(self):
        self.ledgers, self.census = defaultdict(Ledger), Counter()
        self.mail, self.halves = {}, defaultdict(list)  # by id; and ids by sender, recipient, stream, number
        self.slips, self.trusted, self.series = {}, set(), defaultdict(list)
        self.sent_slips = set()

    # What the bench tells

    def inserted(self, who, obs):
        if obs.dest is None:
            return
        self.ledgers[who.name].unflushed.add(obs.id)
        if obs.id not in self.mail:
            mail = self.mail[obs.id] = wire.decode_observation(obs.to_bytes())
            if label := label_of(mail):
                self.halves[mail.observer, mail.dest.to, label.stream, label.number].append(obs.id)

    def advanced(self, who, id, state):
        ledger = self.ledgers[who.name]
        if state is MailState.CARRIED:
            ledger.unflushed.add(id)
        elif state is MailState.RELEASED:
            _check(who, id in ledger.may_release, "released mail with no ack that counts")
            ledger.released.add(id)
            self.census["released"] += 1

    def flushed(self, who):
        ledger = self.ledgers[who.name]
        ledger.taken |= {id for id in ledger.unflushed if _state(who, id) not in (None, State.SPARE)}
        ledger.unflushed.clear()
        self._look(who)

    def rolled_back(self, who):
        self.ledgers[who.name].unflushed.clear()

    def died(self, who):
        ledger = self.ledgers[who.name]
        for forgotten in ledger.talks, ledger.unflushed, ledger.may_release, ledger.acked_in:
            forgotten.clear()

    def lost_store(self, who):
        self.ledgers[who.name].shown.clear()

    def asked(self, who, request):
        if request["op"] == "done":
            self.ledgers[who.name].told_done.add(bytes.fromhex(request["id"]))

    def answered(self, who, request, reply):
        if request["op"] in ("inbox", "next_mail"):
            self.ledgers[who.name].shown |= {bytes.fromhex(item["id"]) for item in reply.get("items", ())}

    def polled(self, who, event, peer):
        ledger = self.ledgers[who.name]
        if not isinstance(event, Received):
            ledger.talks.pop(peer, None)  # A contact has begun or ended.
            return
        talk, frame = ledger.talks[peer], decoded(event.frame)
        talk.has_spread |= isinstance(frame, spread_wire.Frame)
        match frame:
            case Observation() | Frag():
                self._note_offer(who, talk, frame.id)
            case Tender(groups):
                for id in (id for group in groups if group.flags & CUSTODY for id, _ in group.items):
                    self._note_offer(who, talk, id)
                talk.tenders_heard.setdefault(
                    name := spread_wire.name_of(event.frame), (frame, defaultdict(set))
                )
                talk.unanswered[name] += 1
            case Choice(name, _, verdicts) if name in talk.tenders_sent:
                for (_, id, _), verdict in zip(_named(talk.tenders_sent[name]), verdicts, strict=False):
                    if verdict == Verdict.ACK:
                        self._note_ack(who, peer, id)
            case Lots(flags, lots) if flags & ASKS:
                talk.lots_asked |= {lot.to: (lot.size, []) for lot in lots}
            case Arrived(ids):
                for id in ids:
                    copy = self._copy(who, talk, id, {})._replace(state=State.CARRIED)
                    if spread_rules.after_arrived(copy, bool(label_of(self.mail[id]))) is State.RELEASED:
                        ledger.may_release.add(id)
            case Ack(ids):
                talk.notice = read_notice(frame) or talk.notice
                for id in ids:
                    self._note_ack(who, peer, id)
        self._look(who)

    def sent(self, who, peer, data):
        talk, frame = self.ledgers[who.name].talks[peer], decoded(data)
        self._look(who)
        if isinstance(frame, spread_wire.Frame):
            self.census[type(frame).__name__] += 1
            is_reply = talk.has_spread and not isinstance(frame, Tender | Spare | SpareFrag)
            is_listed = talk.notice.features >> SPREAD & 1
            _check(who, is_listed or is_reply, f"used feature 4 before {peer} had listed it")
        match frame:
            case Spare(body) | SpareFrag(body):
                self._check_body(who, peer, body.id, as_spare=True)
            case Frag() | Observation(dest=wire.Dest()):
                self._check_body(who, peer, frame.id, as_spare=False)
            case Tender():
                talk.tenders_sent[spread_wire.name_of(data)] = frame
                for group, id, number in _named(frame):
                    self._check_named(who, peer, group, id, number)
            case Choice():
                self._check_choice(who, talk, frame)
            case Lots(flags, lots):
                for lot in lots:
                    self._check_lot(who, talk, lot, asks=flags & ASKS)
            case Room(_, marks):
                own = {mark_of(id) for id in (_id(who), *_boards(who.fleet, who.name))}
                _check(who, who.settings.carry or own >= set(marks), "has room for what it does not carry")
            case Arrived(ids):
                for id in ids:
                    self._check_arrived(who, id)
            case Ack() if notice := read_notice(frame):
                _check(who, notice.carries == who.settings.carry, "misstated whether it carries")
            case Ack(ids):
                for id in filter(self.mail.__contains__, ids):
                    self._check_ack(who, talk, id)

    # What a robot holds

    def _held_slips(self, who):
        """Whether each rests, by id."""
        held = {}
        for obs, rests in PostClerk(who.store, None, None).kept_slips(who.machine.now()):
            held[obs.id] = rests
            if obs.id not in self.slips:
                mail = wire.decode_observation(obs.to_bytes())
                self.slips[obs.id] = read_slip(mail)
                self.trusted |= {obs.id} if slips.is_trusted(roster_of(who.machine.invite), mail) else set()
        return held

    def _is_covered(self, held, id):
        return any(slips.covers(self.slips[it], self.mail[id]) for it in self.trusted.intersection(held))

    def _copy(self, who, talk, id, held):
        ledger, mail, state = self.ledgers[who.name], self.mail[id], _state(who, id)
        return Copy(
            state,
            mine=mail.dest.to == _id(who),
            kept=mail.dest.to in _boards(who.fleet, who.name),
            wrote=mail.observer == _id(who),
            covered=self._is_covered(held, id),
            evicted=state is State.CLOSED and id in ledger.released,
            peer_gave=id in talk.first_offers and ledger.acked_in.get(id, talk) is talk,
        )

    def _peer(self, who, peer, to):
        notice = self.ledgers[who.name].talks[peer].notice
        spreads, is_keeper = notice.features >> SPREAD & 1 == 1, to in _boards(who.fleet, peer)
        return Peer(spreads, notice.carries, who.fleet.node_id(peer) == to, is_keeper)

    def _look(self, who):
        """A reply is made at some time before it is sent, so note each state from its question on."""
        talks = [
            talk for talk in self.ledgers[who.name].talks.values() if talk.tenders_heard or talk.lots_asked
        ]
        held = self._held_slips(who) if talks else {}
        for talk in talks:
            for tender, views in talk.tenders_heard.values():
                for group, id, number in _named(tender):
                    if group.flags & SLIPS:
                        same = [held[it] for it in held if slips.answers_for(self.slips[it], group, number)]
                        views[id].add((bool(same), any(same)))
                    elif id in self.mail:
                        views[id].add(self._copy(who, talk, id, held))
            for mark, (_, lots) in talk.lots_asked.items():
                lots.append(self._lot(who, mark, held))

    def _lot(self, who, mark, held):
        """The states of its members, by id. A slip has none."""
        states = {id: _state(who, id) for id, mail in self.mail.items() if mark_of(mail.dest.to) == mark}
        moving = [id for id, rests in held.items() if not rests and mark_of(self.slips[id].to) == mark]
        return {id: state for id, state in states.items() if state in BODIES} | dict.fromkeys(moving)

    def _note_offer(self, who, talk, id):
        if _state(who, id) in (None, State.SPARE):
            talk.first_offers.add(id)
            self.ledgers[who.name].acked_in.pop(id, None)

    def _note_ack(self, who, peer, id):
        ledger = self.ledgers[who.name]
        if (other := ledger.talks[peer].offered.get(id)) is None:
            return
        if spread_rules.after_ack(State.CARRIED, other, True, who.settings.forwarding) is State.RELEASED:
            ledger.may_release.add(id)

    # The checks

    def _check_body(self, who, peer, id, as_spare):
        if id in self.mail:
            may_send = spread_rules.may_send_spare if as_spare else spread_rules.may_send_obs
            self._check_offer(who, peer, id, may_send, as_custody=not as_spare)
        elif id in self._held_slips(who):
            _check(who, not as_spare, "sent a slip as a spare")
            self._check_slip(who, peer, id)

    def _check_named(self, who, peer, group, id, number):
        if group.flags & SLIPS:
            _check(who, self._held_slips(who).get(id) is False, "named a slip that rests, or that it lacks")
            self._check_slip(who, peer, id)
            by, to, label = self.slips[id].writer, self.slips[id].to, self.slips[id].label
        else:
            _check(who, id in self.mail, "named mail that it may not give")
            self._check_offer(
                who, peer, id, lambda *it: spread_rules.may_name(*it, group.flags), group.flags & CUSTODY
            )
            by, to, label = self.mail[id].observer, self.mail[id].dest.to, label_of(self.mail[id])
        truth = (
            (label.stream, label.number, label.flags & URGENT)
            if label
            else (None, None, group.flags & URGENT)
        )
        told = group.by, group.to, group.stream, number, group.flags & URGENT
        _check(who, told == (mark_of(by), mark_of(to), *truth), "misdescribed what it named")

    def _check_offer(self, who, peer, id, may_go, as_custody):
        ledger, state = self.ledgers[who.name], _state(who, id)
        other = self._peer(who, peer, self.mail[id].dest.to)
        _check(
            who,
            other.carries or other.is_recipient or other.is_keeper,
            "gave mail to one that does not carry",
        )
        _check(who, may_go(state, other), f"offered {state} mail in a way that it may not")
        _check(who, id not in ledger.unflushed or state is State.RELEASED, "offered mail before its flush")
        is_kept = self.mail[id].dest.to in _boards(who.fleet, who.name)
        _check(
            who, is_kept or not self._is_covered(self._held_slips(who), id), "offered mail that is covered"
        )
        if as_custody:
            ledger.talks[peer].offered[id] = other

    def _check_choice(self, who, talk, choice):
        tender, views = talk.tenders_heard.get(choice.tender, (None, None))
        talk.unanswered[choice.tender] -= 1
        if not talk.unanswered[choice.tender]:
            del talk.tenders_heard[choice.tender]
        _check(who, tender and spread_wire.fits(choice, tender), "sent a Choice that fits no Tender")
        waits = [wait for group, wait in zip(tender.groups, choice.waits, strict=True) for _ in group.items]
        for (group, id, _), wait, code in zip(_named(tender), waits, choice.verdicts, strict=True):
            verdict, carries = Verdict(code), who.settings.carry
            if group.flags & SLIPS:
                mine = group.to == mark_of(_id(who))
                allowed = [spread_rules.slip_verdicts(mine, carries, *view) for view in views[id]]
            else:
                closer = spread_rules.is_closer(wait, group.wait)
                allowed = [spread_rules.verdicts(copy, group.flags, carries, closer) for copy in views[id]]
            _check(
                who, any(verdict in some for some in allowed), f"said `{verdict.name.lower()}` of {views[id]}"
            )
            self.census[verdict.name.lower()] += 1
            if verdict is Verdict.ACK and id in self.mail:
                self.census["promoted"] += any(copy.state is State.SPARE for copy in views[id])
                self._check_ack(who, talk, id)

    def _check_ack(self, who, talk, id):
        ledger, copy = self.ledgers[who.name], self._copy(who, talk, id, {})
        _check(who, copy.state is not State.SPARE, "acked a spare")
        _check(who, id in ledger.taken and id not in ledger.unflushed, "acked mail that it has not flushed")
        _check(
            who, copy.mine or (copy.peer_gave and not copy.wrote), "acked one that did not give it custody"
        )
        ledger.acked_in[id] = talk

    def _check_lot(self, who, talk, lot, asks):
        if asks:
            _check(who, (lot.takes, lot.print) == (0, bytes(4)), "asked of a lot with more than zeros")
            return
        asked, lots = talk.lots_asked.pop(lot.to, (0, []))
        lots = [held for held in lots if lot.size == min(asked, len(held))]
        _check(who, lots, "miscounted a lot")
        if whole := [held for held in lots if len(held) == lot.size]:
            prints = {spread_wire.print_of(list(held), lot.size) for held in whole}
            _check(who, lot.print in prints or len(whole) < len(lots), "gave the wrong print of a lot")
            self.census["prints"] += lot.size > 0
        has_spares = any(State.SPARE in held.values() for held in lots)
        _check(who, has_spares or not lot.takes, "would promote spares that it lacks")

    def _check_arrived(self, who, id):
        mail = self.mail[id]
        _check(who, label_of(mail) is None, "sent Arrived for mail with a label")
        robots = [one.name for one in who.fleet if _id(one) == mail.dest.to]
        _check(who, all(id in self.ledgers[name].taken for name in robots), "said that mail has arrived")

    def _check_slip(self, who, peer, id):
        slip, other = self.slips[id], self._peer(who, peer, self.slips[id].to)
        is_concerned = who.fleet.node_id(peer) in (slip.to, slip.writer)
        _check(who, other.carries or is_concerned, "gave a slip to one that does not carry")
        if id in self.sent_slips:
            return
        self.sent_slips.add(id)
        self.census["receipts" if slip.part == RECEIPT else "cancels"] += 1
        _check(who, id in self.trusted and slip.label.flags == 0, "wrote a slip that is not to be trusted")
        for old in self.series[slips.series(slip)]:
            pair = (slip, old) if slips.replaces(slip, old) else (old, slip)
            _check(who, slips.replaces(*pair) and slips.says_all_of(*pair), "took back what a slip had said")
        self.series[slips.series(slip)].append(slip)
        if slip.part == RECEIPT:
            for number, mark in slip.marks.items():
                self._check_mark(who, self.halves[slip.sender, slip.recipient, slip.stream, number], mark)

    def _check_mark(self, who, halves, mark):
        ledger = self.ledgers[who.name]
        self.census[f"marked {mark.name.lower()}"] += 1
        if mark is Mark.CANCELLED:
            _check(who, ledger.shown.isdisjoint(halves), "marked as cancelled what it had shown")
            return
        is_flushed = halves and ledger.taken.issuperset(halves)
        _check(who, is_flushed, "marked mail that it has not flushed whole")
        _check(
            who, mark is not Mark.DONE or ledger.told_done & set(halves), "marked as done what nobody closed"
        )


def _named(tender):
    return [(group, *item) for group in tender.groups for item in group.items]


def _id(who):
    return who.machine.invite.node_id


def _boards(fleet, keeper):
    return [fleet.node_id(board) for board, name in (fleet.boards or {}).items() if name == keeper]


def _state(who, id):
    state = who.store.mail_state(id)
    return None if state is None else State[state.name]


def _check(who, holds, broken):
    who.fleet.promises.check(holds, f"{who.name} {broken}")
