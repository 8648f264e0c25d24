"""Finding out whether a peer speaks sync, and routing the optional frames."""

from collections.abc import Collection, Container, Iterator
from itertools import compress

from ..bloom import FACTS_PER_BYTE
from ..consts import SUMMARY_BYTES
from ..ledger import Ledger
from ..meeting import Meeting
from ..observation import ObservationId
from ..outbox import Proposal, Receipts
from ..recent import Recent
from ..roster import Roster
from ..wire import Ack, Answer, Digest, Frame, Holding, Offer, Pack, Probe, Summary, encode
from .answers import answer, to_bits
from .asker import Asker
from .feeders import Feeders
from .retention import Retention

_HELLO = b"\xff"
_DIGEST_TRIES = 3
_FIRST_REPEATED_HELLO = 16
# Odd and large, so that contacts' runs of tokens lie far apart.
_TOKEN_STEP = 0x9E3779B1


class _Dialogue:
    """One contact's sync state. The peer speaks sync exactly while there is an `asker`."""

    def __init__(self, ledger: Ledger, nonce: int) -> None:
        self.nonce = nonce
        self.asker: Asker | None = None
        self.plain = False
        self.spoke_at = 0
        self.generation = 0
        self.digests_to_try = 0
        self.echoes_left = _DIGEST_TRIES
        self.digest_heard_at: int | None = None
        self.thinks_us_empty = self.has_packed = False
        self.next_hello = _FIRST_REPEATED_HELLO
        # By token, so that a request repeated while its answer waits for a slow link gets only one.
        self.answers: Recent[int, bytes] = Recent(ledger.limits.table)
        self.holding = Receipts(Holding, ledger.me, ledger.limits.table)
        self.heard: Recent[ObservationId, None] = Recent(FACTS_PER_BYTE * SUMMARY_BYTES)


class Sync:
    """When not `enabled` it keeps no dialogues, and every method does nothing."""

    def __init__(self, ledger: Ledger, roster: Roster, enabled: bool) -> None:
        self._ledger = ledger
        self._limits = ledger.limits
        self._roster = roster
        self.enabled = enabled
        self.retention = Retention(ledger)
        self._dialogues: dict[Meeting, _Dialogue] = {}
        self._feeders = Feeders(ledger, roster)
        self._nonce = ledger.salt
        self._unanswered: list[tuple[Meeting, Probe | Offer | Pack]] = []

    def replaces(self, meeting: Meeting, summary: Summary) -> bool:
        """Whether sync makes it pointless to compare this summary with the store."""
        return self.enabled and (summary.bits == _HELLO or self._asker(meeting) is not None)

    def hear(self, meeting: Meeting, frame: Frame) -> bool:
        """Note any valid frame. Returns whether the peer has started again."""
        if not self.enabled:
            return False
        dialogue = self._dialogue(meeting)
        if isinstance(frame, Summary):
            return self._hear_summary(meeting, dialogue, frame)
        if isinstance(frame, Ack) and any(map(meeting.fact_out.was_sent, frame.ids)):
            meeting.fact_out.capacity = self._limits.outbox
        if frame.TAG <= Ack.TAG:
            return False
        dialogue.spoke_at = self._ledger.now
        asker = dialogue.asker or self._confirm(meeting, dialogue)
        if isinstance(frame, Digest):
            self._echo(meeting, dialogue)
            return asker.hear_digest(frame, self.retention.digest(dialogue.nonce))
        if isinstance(frame, Answer):
            asker.hear_answer(frame)
        elif isinstance(frame, Holding):
            for id in filter(meeting.mail_out.was_sent, frame.ids):
                meeting.mail_out.remove(id)
        elif isinstance(frame, Probe | Offer | Pack):
            self._unanswered.append((meeting, frame))
            if isinstance(frame, Pack):
                asker.note_fed()
                dialogue.has_packed = True
                self._stop_double_feeding()
        return False

    def answer(self, kept: Container[ObservationId]) -> None:
        """Answer this poll's requests, now that the store has flushed."""
        unanswered, self._unanswered = self._unanswered, []
        for meeting, request in unanswered:
            flags = answer(self._ledger.store, request, kept)
            if isinstance(request, Offer) and len(self._dialogues) > 1:
                lacking = list(compress(request.shorts, flags))
                if not self._feeders.order(meeting.addr, lacking):
                    continue  # As good as lost: by the time it is repeated, they will be here.
            self._dialogues[meeting].answers.put(request.token, to_bits(flags))

    def refresh(self) -> None:
        if not self.enabled:
            return
        for meeting in [meeting for meeting in self._dialogues if meeting.ended]:
            del self._dialogues[meeting]
        has_news = self.retention.refresh()
        for meeting, dialogue in self._dialogues.items():
            if has_news and dialogue.asker:
                meeting.summary_at = self._ledger.now
            if dialogue.generation != self.retention.generation:
                dialogue.generation = self.retention.generation
                dialogue.heard.clear()  # It may hold trimmed facts, which are now wanted back.
            if dialogue.plain and meeting.gave_up_a_fact:
                # It cannot say that it is full, so it gets one fact at a time until it acks again.
                meeting.gave_up_a_fact, meeting.fact_out.capacity = False, 1

    def announce(self, meeting: Meeting, id: ObservationId, own: bool) -> bool:
        """False if the fact has to go by the basic frames."""
        if asker := self._asker(meeting):
            asker.announce(id, own)
        return asker is not None

    def hold(self, meeting: Meeting, id: ObservationId) -> None:
        if self._asker(meeting):
            self._dialogues[meeting].holding.add(id)

    def wake(self, meeting: Meeting) -> None:
        if asker := self._asker(meeting):
            asker.wake()

    def note_heard(self, meeting: Meeting, id: ObservationId) -> None:
        if (dialogue := self._dialogues.get(meeting)) and dialogue.plain:
            dialogue.heard.put(id, None)

    def heard(self, meeting: Meeting) -> Collection[ObservationId]:
        """The facts that a peer without sync has lately sent."""
        return dialogue.heard if (dialogue := self._dialogues.get(meeting)) else ()

    def introduce(self, meeting: Meeting) -> Proposal | None:
        """The Digest or hello that goes in place of a due summary; None where a real one should."""
        if not self.enabled:
            return None
        dialogue, ledger = self._dialogue(meeting), self._ledger
        is_digest = dialogue.asker is not None or dialogue.digests_to_try > 0
        if not is_digest and dialogue.plain and meeting.summaries_sent + 1 < dialogue.next_hello:
            return None

        frame = self.retention.digest(dialogue.nonce) if is_digest else Summary(ledger.me, 0, _HELLO)

        def commit() -> None:
            dialogue.thinks_us_empty |= isinstance(frame, Digest) and frame.count == 0
            if dialogue.asker is not None:
                meeting.summary_at = ledger.now + self._limits.digest_ms
            elif is_digest:
                dialogue.digests_to_try -= 1
                dialogue.plain |= dialogue.digests_to_try == 0
                meeting.summary_at = ledger.now + self._limits.retry_ms
            else:
                meeting.summaries_sent += 1
                while dialogue.next_hello <= meeting.summaries_sent:
                    dialogue.next_hello *= 2
                meeting.summary_at = ledger.now + self._limits.summary_ms

        return Proposal(encode(frame), commit)

    def propose_holding(self, meeting: Meeting, mtu: int) -> Proposal | None:
        return dialogue.holding.propose(mtu) if (dialogue := self._dialogues.get(meeting)) else None

    def propose_answer(self, meeting: Meeting) -> Proposal | None:
        dialogue = self._dialogues.get(meeting)
        if dialogue is None or not dialogue.answers:
            return None
        token, bits = next(iter(dialogue.answers.items()))
        return Proposal(encode(Answer(self._ledger.me, token, bits)), lambda: dialogue.answers.pop(token))

    def propose_request(self, meeting: Meeting, mtu: int) -> Proposal | None:
        return asker.propose(mtu) if (asker := self._asker(meeting)) else None

    def is_searching(self) -> bool:
        """Whether the last poll made progress that sent nothing, so that the next should follow at once."""
        askers = [dialogue.asker for dialogue in self._dialogues.values() if dialogue.asker]
        searching = any(asker.has_more_at_once for asker in askers)
        for asker in askers:
            asker.has_more_at_once = False
        return searching

    def timers(self) -> Iterator[int]:
        for dialogue in self._dialogues.values():
            if dialogue.asker:
                yield from self.retention.timers()
                yield from dialogue.asker.timers()

    def _asker(self, meeting: Meeting) -> Asker | None:
        return dialogue.asker if (dialogue := self._dialogues.get(meeting)) else None

    def _dialogue(self, meeting: Meeting) -> _Dialogue:
        if meeting not in self._dialogues:
            self._dialogues[meeting] = _Dialogue(self._ledger, self._fresh_number())
        return self._dialogues[meeting]

    def _fresh_number(self) -> int:
        # The time is mixed in because a node that restarts may come back with the same seed.
        self._nonce = (self._nonce + _TOKEN_STEP + self._ledger.now) % 2**32
        return self._nonce

    def _confirm(self, meeting: Meeting, dialogue: _Dialogue) -> Asker:
        dialogue.asker = Asker(self._ledger, meeting, self._fresh_number())
        # A Digest that is already on its way need not be repeated: `_echo` covers its loss.
        on_its_way = 0 < dialogue.digests_to_try < _DIGEST_TRIES
        meeting.summary_at = self._ledger.now + (self._limits.digest_ms if on_its_way else 0)
        dialogue.plain, dialogue.digests_to_try = False, 0
        dialogue.heard.clear()
        meeting.fact_out.capacity = self._limits.outbox
        meeting.queue.clear()  # The first round covers these, in fewer bytes.
        return dialogue.asker

    def _stop_double_feeding(self) -> None:
        """A peer that takes us for empty packs without offering. If it is not alone, it must start again."""
        feeders = [item for item in self._dialogues.items() if item[1].has_packed and not item[0].ended]
        for meeting, dialogue in feeders if len(feeders) > 1 else ():
            if dialogue.thinks_us_empty:
                dialogue.thinks_us_empty = False
                dialogue.nonce = self._fresh_number()
                meeting.summary_at = self._ledger.now

    def _echo(self, meeting: Meeting, dialogue: _Dialogue) -> None:
        """A peer that repeats its Digest early has not heard ours."""
        now, last = self._ledger.now, dialogue.digest_heard_at
        if last is not None and now - last < self._limits.summary_ms and dialogue.echoes_left:
            dialogue.echoes_left -= 1
            meeting.summary_at = now
        dialogue.digest_heard_at = now

    def _hear_summary(self, meeting: Meeting, dialogue: _Dialogue, summary: Summary) -> bool:
        if summary.bits != _HELLO:
            # On a slow link a peer falls back before our Digest reaches it. Following it there would flap.
            if dialogue.asker and self._ledger.now - dialogue.spoke_at <= 2 * self._limits.digest_ms:
                return False
            if not dialogue.plain:
                meeting.summary_at = self._ledger.now
            dialogue.asker, dialogue.plain, dialogue.digests_to_try = None, True, 0
            return False
        if dialogue.asker is not None:
            dialogue.asker.restart()
            meeting.summary_at = self._ledger.now
            return True
        if dialogue.digests_to_try == 0:
            dialogue.digests_to_try = 1 if dialogue.plain else _DIGEST_TRIES
            meeting.summary_at = self._ledger.now
        return False
