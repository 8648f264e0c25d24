"""One contact's exchange of reports.

Two robots list what they hold once, and from then on each remembers what the other has. So a report crosses a
link once, and a meeting with nothing new costs nothing. If a Word may have been lost, they list again.

News goes at once. Routine reports wait to share a Digest's packet, so they wake nobody. Both are paid for out
of the peer's account. A robot that meets a member itself says so, and is then not sent that member's reports.
"""

from collections import deque
from collections.abc import Callable
from typing import Protocol

from tines.core import wire
from tines.core.contact.outbox import Proposal
from tines.core.observation import NodeId
from tines.core.transport import MeasuredPath
from tines.core.wire import HEADER
from tines.robot.reports.account import BATCH, FOR_NEWS, Account
from tines.robot.reports.latest import Held, Latest
from tines.robot.reports.moments import Moments
from tines.robot.reports.own import OwnReport
from tines.robot.reports.wire import Age, Flags, Line, Report, Stand, Word, tag_of

# What things take on the air, at most, beyond the reports themselves.
_FRAME, _PACKET, _NOTICES, _LINE, _AGE = 26, 125, 150, 12, 10
_FRAME_BYTES = 480  # One small packet, so that mail waits for little.
_CROWD = 4
_ACK_MS = 10_000
_LASTING_MS = 50_000


class Desk(Protocol):
    """What the talks share."""

    me: NodeId
    latest: Latest
    own: OwnReport
    moments: Moments
    talks: dict[bytes, list["Talk"]]
    now: Callable[[], int]

    def take(self, report: Report, age: Age, peer: NodeId) -> bool: ...

    def end(self, talk: "Talk") -> None: ...


class Talk:
    """It is the node's `Talk`."""

    def __init__(
        self, desk: Desk, peer: NodeId, account: Account, path: MeasuredPath | None, wake: Callable[[], None]
    ) -> None:
        self._desk, self._latest, self._path, self._wake = desk, desk.latest, path, wake
        self.peer, self.account = peer, account
        self.is_stirred = True
        self._is_routine_due = True
        self._began_at = desk.now()
        self._beacon_at: int | None = None
        self._has_asked = False
        self._flags = 0
        self._lines: deque[tuple[bytes, Stand]] = deque()
        self._tags: deque[bytes] = deque()  # Of the reports that have been paid for.
        self._sent_at: int | None = None  # Of the last Word, unless it has been acked.

    def stir(self) -> None:
        self.is_stirred = True
        self._wake()

    def note_beacon(self) -> None:
        now = self._beacon_at = self._desk.now()
        self.is_stirred = self._is_routine_due = True
        self._desk.own.renew_in_turn()
        if self._path is None and self._sent_at is not None and now - self._sent_at >= _ACK_MS:
            self._sent_at, self._has_asked, self.account.has_list = None, False, False
        elif self._path is None and self._sent_at is None and not self._lines:
            self._has_asked = False  # The list that it was waiting for has been lost.

    def wants_notice(self) -> bool:
        """Only 1.1 measures a path. Elsewhere, the ask for the time finds out who has the feature."""
        if not (self._path or self.account.has_spoken):
            return False
        self._plan(_NOTICES)
        return self._has_more()

    def propose(self, mtu: int) -> Proposal | None:
        is_free = self._path is not None or self._sent_at is None
        if is_free and not self._tags:
            self._plan(0)
        if not (self._flags & Flags.ACKS or (is_free and self._has_more())):
            self.is_stirred = False
            return None
        word, tags = self._fill(mtu) if is_free else (Word(Flags.ACKS, [], []), 0)
        word = word._replace(flags=word.flags | Flags.ALONE * (len(self._desk.talks) == 1))

        def commit() -> None:
            self._flags &= ~int(word.flags)
            for _ in word.lines:
                self._lines.popleft()
            for _ in range(tags):
                self._tags.popleft()
            for report, _ in word.reports:
                self.account.note_holds(report.tag, report.serial)
            if _needs_ack(word):
                self._sent_at = self._desk.now()

        return Proposal(wire.encode(wire.Word(self._desk.me, word.to_bytes())), commit)

    def hear(self, body: bytes, held_ms: int) -> None:
        word, account = Word.from_bytes(body), self.account
        # The peer's first list may have crossed this robot's first report.
        own = self._desk.own.tag
        given = 0 if account.has_spoken or not self._has_asked else account.holds.get(own, 0)
        self.is_stirred = account.has_spoken = True
        account.is_alone = bool(word.flags & Flags.ALONE)
        if self._path is None:
            self._sent_at = None if word.flags & Flags.ACKS else self._sent_at
            self._flags |= Flags.ACKS * _needs_ack(word)
        if word.flags & Flags.LISTS:
            self._hear_list(asks=bool(word.flags & Flags.ASKS))
        for line in word.lines:
            if self._latest.member(line.tag):
                self._hear_line(line)
        if given > account.holds.get(own, 0):
            account.holds[own] = given
        if any(line.stand is Stand.ASKS for line in word.lines):
            for tag in self._untold():  # It would soon ask about these too.
                self._reply(tag)
        for report, age in word.reports:
            if not self._desk.take(report, age.plus(Age(held_ms)), self.peer):
                account.was_refused = True
            elif self._latest.member(report.tag):
                account.holds[report.tag] = report.serial
                if self._meets(report.tag):
                    self._reply(report.tag)

    def end(self) -> None:
        if self._is_unsure() or self._lines:
            self.account.has_list = False
        self._desk.end(self)

    def _is_unsure(self) -> bool:
        """Whether a Word may not have arrived yet."""
        since = self._path.unconfirmed_since if self._path else self._sent_at
        return since is not None and self._sent_at is not None and since <= self._sent_at

    def _has_more(self) -> bool:
        return bool(self._flags or self._lines or self._tags)

    def _meets(self, tag: bytes) -> bool:
        """Whether that member, who is not the peer, gives its reports to this robot itself."""
        talks = self._desk.talks.get(tag)
        return talks is not None and talks[0].peer != self.peer and talks[0].account.has_spoken

    def _untold(self) -> list[bytes]:
        """The members that this robot meets, and has not told the peer so."""
        untold = (tag for tag in self._desk.talks if tag not in self.account.told_near)
        return [tag for tag in untold if self._meets(tag) and self._latest.member(tag)][:BATCH]

    def _hear_list(self, *, asks: bool) -> None:
        account = self.account
        account.holds.clear()
        account.stands.clear()
        if asks and not self._has_asked:  # Two asks that cross answer each other.
            account.pay_for_reply(self._list_cost())
            self._list(Flags.LISTS)
        account.has_list, self._has_asked, self._is_routine_due = True, False, True

    def _hear_line(self, line: Line) -> None:
        self.account.holds[line.tag] = line.serial
        if line.stand is Stand.ASKS:
            self._reply(line.tag)
        elif line.stand is not Stand.HOLDS:
            self.account.stands[line.tag] = line.stand

    def _reply(self, tag: bytes) -> None:
        if len(self._lines) < 2 * self._latest.fleet_size:
            self.account.pay_for_reply(_LINE)
            self._say(tag, Stand.NEAR if self._meets(tag) else Stand.FAR)

    def _say(self, tag: bytes, stand: Stand) -> None:
        self._lines.append((tag, stand))
        if stand is Stand.ASKS:
            self.account.stands[tag] = stand
        elif stand is Stand.NEAR:
            self.account.told_near.add(tag)
        else:
            self.account.told_near.discard(tag)

    def _list_cost(self) -> int:
        return _FRAME + _PACKET + _LINE * min(len(self._latest.by_tag), BATCH)

    def _list(self, flags: int) -> None:
        self._flags |= flags
        self._lines.clear()
        self.account.told_near.clear()
        for tag in self._latest.by_tag:
            self._say(tag, Stand.NEAR if self._meets(tag) else Stand.HOLDS)

    def _plan(self, extra: int) -> None:
        """Queue what is due, as far as the account pays for it."""
        account, now = self.account, self._desk.now()
        account.fill(now)
        if account.has_list:
            shares_packet = now == self._beacon_at or self._has_more()
            self._plan_reports(now, extra + _FRAME + (0 if shares_packet else _PACKET))
            self._is_routine_due = False
        elif not self._has_asked and account.balance >= (cost := extra + self._list_cost()):
            account.balance -= cost
            self._has_asked = True
            self._list(Flags.LISTS | Flags.ASKS)
            if not account.has_spoken and (own := self._desk.own.tag, Stand.HOLDS) in self._lines:
                self._lines.remove((own, Stand.HOLDS))
                self._tags.append(own)  # A peer that is new to this run surely lacks it.

    def _plan_reports(self, now: int, overhead: int) -> None:
        account, holds = self.account, self.account.holds
        lacked, doubtful = self._lacked()
        # In a small fleet a member's first report is free, so that all are soon seen: there is one of each.
        is_small = self._latest.fleet_size <= BATCH
        chosen = [held for held in lacked if is_small and not holds.get(held.report.tag)]
        later = [held for held in lacked if not is_small or holds.get(held.report.tag)]
        left = account.balance - (0 if chosen else overhead)
        lines = [(tag, Stand.ASKS) for tag in doubtful[: max(0, min(BATCH, int(left // _LINE)))]]
        left -= _LINE * len(lines)

        urgent = [held for held in later if self._is_news(held)]
        if urgent and self._is_routine_due and now - account.caught_up_at > self._desk.own.period_ms:
            urgent = later  # One robot that always has news must not keep the others' reports back.
        for held in urgent:
            if left >= _cost(held):
                left -= _cost(held)
                chosen.append(held)

        # All or none: one at a time, the overhead would take most of what there is to spend.
        rest = [held for held in later if held not in chosen] if self._is_routine_due else []
        rest, has_more = rest[:BATCH], len(rest) > BATCH
        changes = self._changes()[: BATCH - len(rest) + BATCH // 4] if self._is_routine_due else []
        cost = sum(map(_cost, rest)) + _LINE * len(changes)
        if is_paid := self._is_routine_due and (not cost or left - cost >= FOR_NEWS):
            left -= cost
            chosen += rest
            lines += changes

        if chosen or lines:
            account.balance = left
        if is_paid and not (has_more or len(doubtful) > BATCH):
            account.note_caught_up(now)
        self._tags += (held.report.tag for held in chosen)
        for line in lines:
            self._say(*line)

    def _changes(self) -> list[tuple[bytes, Stand]]:
        """Whom this robot no longer meets, and if the peer meets others too, whom it has come to meet."""
        if self._is_unsure():
            return []  # One of these could overtake the stand that it replaces.
        gone = [(tag, Stand.FAR) for tag in sorted(self.account.told_near) if not self._meets(tag)]
        # Where contacts are short, each of these would soon have to be taken back.
        has_lasted = self._desk.now() - self._began_at >= _LASTING_MS
        come = self._untold() if has_lasted and Stand.NEAR in self.account.stands.values() else []
        return gone + [(tag, Stand.NEAR) for tag in come]

    def _lacked(self) -> tuple[list[Held], list[bytes]]:
        """The reports that the peer lacks and wants, and the members whom it may meet itself."""
        holds, stands, by_tag = self.account.holds, self.account.stands, self._latest.by_tag
        is_crowded = len(self._desk.talks) > _CROWD and not self.account.is_alone
        lacked, doubtful = [], []
        for tag in (*(tag for tag in by_tag if tag not in holds), *holds):
            if (held := by_tag.get(tag)) is None:
                continue
            is_lacked, stand = held.report.serial > holds.get(tag, 0), stands.get(tag)
            if stand is None and is_crowded and self._meets(tag):
                if is_lacked and (self._is_routine_due or self._is_news(held)):
                    doubtful.append(tag)
            elif is_lacked and (stand is None or stand is Stand.FAR):
                lacked.append(held)
        return lacked, doubtful

    def _is_news(self, held: Held) -> bool:
        """So is one of the peer's own that it has forgotten, since it must go past that serial."""
        tag = held.report.tag
        return held.news_serial > self.account.holds.get(tag, 0) or tag == tag_of(self.peer)

    def _fill(self, mtu: int) -> tuple[Word, int]:
        """The next Word, and how many of the queued reports it deals with."""
        word, room, tags = Word(self._flags, [], []), mtu - HEADER - 3, 0
        for tag, stand in self._lines:
            line = Line(tag, stand, self._latest.serial(tag))
            if (room := room - len(line.to_bytes())) < 0:
                return word, 0
            word.lines.append(line)
        room -= max(0, mtu - _FRAME_BYTES)
        for tag in self._tags:
            held = self._latest.by_tag.get(tag)
            if held and (size := len(held.report.to_bytes()) + _AGE) <= mtu - HEADER - 3:
                if (room := room - size) < 0:
                    break
                word.reports.append((held.report, self._desk.moments.age_of(held.made)))
            elif held:
                self.account.note_holds(tag, held.report.serial)  # It can never cross this link.
            tags += 1
        return word, tags


def _needs_ack(word: Word) -> bool:
    return bool(word.flags & Flags.LISTS or word.lines or word.reports)


def _cost(held: Held) -> int:
    """With its share of a further frame and packet, where several go together."""
    return (len(held.report.to_bytes()) + 3) * 9 // 8
