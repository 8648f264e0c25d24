"""What a robot needs from its store, beyond what a node does."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING, Protocol

from tines.common.errors import TinesError
from tines.core.belief import last_of_life
from tines.core.boards import Boards
from tines.core.envelope import is_envelope
from tines.core.observation import NodeId, Observation, ObservationId, with_content
from tines.core.spans import Fingerprint, Span
from tines.core.store import MailRecord, MailState, Store, StoreDamaged, StoreError, StoreFull
from tines.robot.kept_back import KeptBack
from tines.robot.notes import Notes
from tines.robot.post.halves import Halves
from tines.robot.post.letter import read_letter
from tines.robot.protocol import RESERVED
from tines.robot.retention.headlines import Headlines
from tines.robot.retention.shelves import Shelves
from tines.robot.sent.rows import SentRows
from tines.robot.unread import Unread, UnreadMail

if TYPE_CHECKING:
    from tines.robot.journal.scribe import JournalScribe


class MailCounts(Protocol):
    """How much mail a store holds, in the terms of `Quota`."""

    @property
    def mail(self) -> int: ...

    @property
    def mail_records(self) -> int: ...


class MailDowntime(Protocol):
    """What `tines.robot.time.withholding` knows of mail that was stored before a reboot."""

    def why(self, record: MailRecord, now: int) -> str | None: ...

    def as_of(self, mail: Observation, now: int) -> Observation: ...


class InboxOrder(Protocol):
    """What `tines.robot.inbox` knows of the mail in the inbox, and must hear of."""

    def is_hidden(self, id: ObservationId) -> bool: ...

    def is_late(self, id: ObservationId) -> bool: ...

    def note_purge(self, records: Sequence[MailRecord]) -> None: ...


class WriteBack(Protocol):
    """Keeps some of a store's notes in memory, so that many changes cost one write."""

    def write_back(self) -> None:
        """A flush is about to be made."""

    def forget(self) -> None:
        """The store has gone back to its last flush."""


class RobotStore(Store, Notes):
    """A store with a clock of its own, and notes.

    A subclass passes each observation that `insert` is given to `_tally`, and treats a fact as known if
    `turns_away` says so. It passes what `get` finds through `_as_read`, which gives private mail in the inbox
    with its letter's topic and value once it is passed, under the envelope's id. It tells `kept_back` of
    what it removes or restamps, and of its commits and rollbacks.
    """

    turns_away: Callable[[Observation], bool] | None = None
    """Says whether a fact has been dropped here. It is None until one has."""

    on_fact: Callable[[Observation], None] | None = None
    """Is told of each fact that `insert` is given."""

    youngest_come: dict[NodeId, Observation] | None = None
    """If it is set, `insert` keeps there the youngest fact of each observer, but none of tines' own."""

    scribe: "JournalScribe | None" = None
    """Whoever moves mail tells it why. It is None unless a journal is kept."""

    good_flushes = 0
    """A subclass counts each flush that succeeds."""

    downtime: MailDowntime | None = None
    inbox: InboxOrder | None = None
    _tracked: tuple[NodeId, int] | None = None
    _highest_seq = -1
    _reserved_facts = 0

    @property
    @abstractmethod
    def clock_ms(self) -> int:
        """The store's own time at its last flush."""

    @abstractmethod
    def resume(self, now: int, downtime_ms: int = 0) -> None:
        """Declare that `now` is `downtime_ms` after the last flush. It comes before any other use."""

    @abstractmethod
    def time_at(self, now: int) -> int:
        """`now` on the store's own clock, which is what a note must hold to outlast a reboot."""

    @abstractmethod
    def counts(self) -> MailCounts:
        """How much it holds."""

    @property
    @abstractmethod
    def last_serial(self) -> int:
        """The serial of the mail that came last."""

    @abstractmethod
    def mail_records(
        self, now: int, after_serial: int = 0, state: MailState | None = None
    ) -> Iterator[MailRecord]:
        """The records by serial; optionally only those past a serial, or in one state."""

    @property
    @abstractmethod
    def last_fact_serial(self) -> int:
        """Facts are numbered 1, 2, 3… as they come. Once flushed, a serial is never given again."""

    @property
    @abstractmethod
    def flushed_fact_serial(self) -> int:
        """`last_fact_serial` as of the last flush."""

    @abstractmethod
    def facts_after(self, serial: int, now: int, limit: int) -> list[tuple[int, Observation]]:
        """The next facts in the order in which they came, each with its serial."""

    @abstractmethod
    def fact_ids_after(self, serial: int, limit: int) -> list[tuple[int, ObservationId]]:
        """The same, without reading them."""

    @abstractmethod
    def fact_serial(self, id: ObservationId) -> int | None:
        """None for mail or an unknown id."""

    @abstractmethod
    def restamp(self, serial: int, fact: Observation) -> None:
        """Store `fact`, with another stamp or signature, in place of itself. It keeps its serial and its age.

        Nothing happens unless that serial holds a fact with its id. It becomes durable with the next flush.
        """

    @abstractmethod
    def stored_mail(self, id: ObservationId, now: int) -> Observation | None:
        """Mail as it travels and is signed, with the age that this store has counted. None for a stub."""

    @abstractmethod
    def rewrite_mail(self, mail: Observation, state: MailState) -> None:
        """Store `mail`, which may have another signature, in place of itself, in any state but `CLOSED`.

        It keeps its serial, its age and its annex. Nothing happens unless mail with its id has a body here.
        It becomes durable with the next flush.
        """

    @abstractmethod
    def refile_mail(self, id: ObservationId, born: int, now: int) -> None:
        """Give open mail the next serial, as if it had just come, and this birth. It loses its annex."""

    @abstractmethod
    def annex(self, id: ObservationId, state: MailState | None = None) -> bytes | None:
        """What this robot alone knows of a message, which is its letter; optionally only in one state."""

    @abstractmethod
    def set_annex(self, id: ObservationId, annex: bytes) -> None:
        """It goes with the body, and mail without one takes none. It becomes durable with the next flush."""

    @abstractmethod
    def age_facts(self, steps: Sequence[tuple[int, int]]) -> None:
        """Make facts older than they were stored as, until the store is closed or this is called again.

        `steps` has (serial, extra_ms) by serial: a fact gets the extra age of the first step at or above its
        own serial. It changes the age of every fact that is read, but no `Rank`.
        """

    @abstractmethod
    def skip_mail_serials(self, serial: int) -> None:
        """Raise `last_serial` to at least this, until the store is closed."""

    def report_to(self, scribe: "JournalScribe") -> None:
        """A subclass that can have a journal also tells it of each change to mail, flush and rollback."""
        self.scribe = scribe
        self.on_expiry.append(scribe.explain_expiry)

    def know_boards(self, boards: Boards) -> None:
        """These members are boards from now on."""
        self._boards = boards

    def run_of(self, observer: NodeId, seq: int) -> range:
        """The seqs of the run that has this one."""
        return self._boards.run_of(observer, seq)

    def counts_boots(self, observer: NodeId) -> bool:
        """Whether a run of this observer's may have many epochs."""
        return observer in self._boards.counting_boots

    def note_headline(self, topic: bytes, observer: NodeId, seq: int) -> None:
        """A board's many runs share one place among the headlines, or they would crowd out the rest."""
        life = last_of_life(seq) if observer in self._boards.counting_boots else seq
        self.headlines.note((observer, life >> 32), topic, seq, topic.startswith(RESERVED))

    def series_page(
        self,
        topic: bytes,
        observer: NodeId,
        epoch: int,
        after_seq: int | None,
        descending: bool,
        limit: int,
        now: int,
    ) -> list[Observation]:
        """The next `limit` facts on one topic of the run that has this epoch, by seq and then id.

        They start beyond `after_seq`, or with None at the end. Facts that share the last one's seq come too.
        `_contenders` gives the last fact of each series.
        """
        seqs = seqs_beyond(self.run_of(observer, epoch << 32), after_seq, descending)
        series = (
            fact for fact in self.facts_of(topic, now) if fact.observer == observer and fact.seq in seqs
        )
        facts = sorted(series, key=lambda fact: (fact.seq, fact.id), reverse=descending)
        wanted = {fact.seq for fact in facts[:limit]}
        return [fact for fact in facts if fact.seq in wanted]

    @property
    @abstractmethod
    def shelves(self) -> Shelves:
        """What retention reads."""

    @property
    @abstractmethod
    def sent_rows(self) -> SentRows:
        """The record of what this robot has sent."""

    @cached_property
    def on_expiry(self) -> list[Callable[[MailRecord], None]]:
        """Each is told of every record that a purge is about to close or remove, and may write."""
        return []

    @cached_property
    def caches(self) -> list[WriteBack]:
        """A subclass calls them before each flush, and after each rollback."""
        return []

    @cached_property
    def headlines(self) -> Headlines:
        """The series that were written last."""
        return Headlines()

    @cached_property
    def kept_back(self) -> KeptBack:
        """The unsigned facts that do not travel."""
        return KeptBack(self._unsigned_between)

    def note_keys_after(self, prefix: str, after: str, limit: int) -> list[str]:
        """The next few of `note_keys`, in order."""
        return sorted(key for key in self.note_keys(prefix) if key > after)[:limit]

    def warm_up(self) -> bool:
        """Do a little of what a node's first poll would otherwise wait for. Returns whether more is left."""
        return False

    def tidy(self, flush: Callable[[], None]) -> bool:
        """Check a little of the store for damage, or give some space back. Returns whether more is left.

        It calls `flush`, which must flush it through its node, if it writes. Raises `StoreError`.
        """
        return False

    def tidy_at_length(self, flush: Callable[[], None]) -> None:
        """The same, for what takes too long to do while the robot is in use."""
        return

    def count_mail(self, state: MailState) -> int:
        """How many records are in this state."""
        return len(self.mail_in(state, self.clock_ms - self.time_at(0)))

    def mail_starting(self, digits: str, now: int) -> list[MailRecord]:
        """The records whose ids start with these hex digits."""
        return [record for record in self.mail_records(now) if record.id.hex().startswith(digits)]

    def purge(self, now: int) -> list[ObservationId]:
        """Also notes the mail that leaves the inbox unread.

        One call of the node may purge and flush before its `Expired` can be read. Only here is the note
        sure to share the purge's transaction, so that no crash loses it or counts the mail twice.
        """
        unread, halves, records = UnreadMail(self), Halves(self), self.purgeable(now)
        bodies = ((r, self.get(r.id, now)) for r in records if r.state is MailState.INBOX)
        expired = [Unread(r.id, m.observer, m.topic, self.time_at(r.purge_at or 0)) for r, m in bodies if m]
        if expired:
            unread.add(expired)
        if self.inbox:
            self.inbox.note_purge(records)
        for listener in self.on_expiry:
            for record in records:
                listener(record)
        purged = super().purge(now)
        for record in records:
            if self.mail_state(record.id) is None:
                halves.forget(record.id)
                if record.grace_ms:  # Only a recipient's has grace.
                    unread.drop_mark(record.id)
        return purged

    def claim(self, owner: NodeId) -> None:
        """Make it this robot's, and forget its sequence numbers, which may be stale. A new epoch follows."""
        self.set_note("owner", owner.hex())
        self.set_note("seq", None)
        self.set_note("provisional", None)
        for key in self.note_keys("bookmark/"):  # It may lack what they cover.
            self.set_note(key, None)

    def is_claimed_by(self, owner: NodeId) -> bool:
        """Whether it is this robot's."""
        return bool(self.note("owner") == owner.hex())

    def track(self, observer: NodeId, epoch: int) -> None:
        """Start `highest_seq` afresh, for one observer's epoch."""
        self._tracked, self._highest_seq = (observer, epoch), -1

    @property
    def highest_seq(self) -> int:
        """The highest `seq` in the tracked epoch that `insert` has been given, or -1."""
        return self._highest_seq

    @property
    def reserved_facts(self) -> int:
        """Goes up whenever `insert` is given one of tines' own facts, or they may have changed."""
        return self._reserved_facts

    def note_reserved_change(self) -> None:
        """One of tines' own facts may have been set aside, or have a new stamp."""
        self._reserved_facts += 1

    def _unsigned_between(self, after: int, through: int) -> list[ObservationId]:
        facts = self.facts_after(after, 0, through - after)
        return [fact.id for serial, fact in facts if serial <= through and fact.sig is None]

    def _travelling(self, ids: list[ObservationId]) -> list[ObservationId]:
        kept_back = self.kept_back
        return [id for id in ids if id not in kept_back] if kept_back.may_have_any else ids

    def _travelling_ids(self, low: bytes, high: bytes) -> Iterator[ObservationId]:
        ids, kept_back = self.fact_ids(low, high), self.kept_back
        return (id for id in ids if id not in kept_back) if kept_back.may_have_any else ids

    def _travelling_fingerprint(self, span: Span) -> Fingerprint:
        held = self.fingerprint(span)
        if not self.kept_back.may_have_any:
            return held
        kept_back = self.kept_back.fingerprint(span)
        return Fingerprint(held.facts - kept_back.facts, held.xor ^ kept_back.xor)

    def _travelling_count(self) -> int:
        return self.fact_count() - len(self.kept_back)

    def _awaits_signature(self, id: ObservationId, now: int) -> bool:
        if self.kept_back.is_in_force:  # Unsigned mail is then only in the inbox.
            return id in self.kept_back
        if (state := self.mail_state(id)) in (MailState.INBOX, MailState.CLOSED):
            return False
        held = self.get(id, now) if state is None else self.stored_mail(id, now)
        return held is not None and held.sig is None

    def _replace(self, signed: Observation) -> None:
        if state := self.mail_state(signed.id):
            self.rewrite_mail(signed, state)
        elif serial := self.fact_serial(signed.id):
            self.restamp(serial, signed)
            self._reserved_facts += signed.topic.startswith(RESERVED)

    def _as_stored(self, id: ObservationId, now: int) -> Observation | None:
        return self.stored_mail(id, now)

    def _is_outdated(self, mail: ObservationId) -> bool:
        return self.inbox is not None and self.inbox.is_late(mail)

    def _withholds(self, record: MailRecord, now: int) -> bool:
        return self.downtime is not None and self.downtime.why(record, now) is not None

    def _as_read(self, obs: Observation | None, now: int) -> Observation | None:
        if obs is None or obs.dest is None:
            return obs
        is_hidden = self.inbox and not obs.expired and self.inbox.is_hidden(obs.id)
        if is_envelope(obs) and not is_hidden and (annex := self.annex(obs.id, MailState.INBOX)):
            letter = read_letter(annex)
            obs = with_content(obs, letter.topic, letter.value)
        return self.downtime.as_of(obs, now) if self.downtime else obs

    def _tally(self, obs: Observation) -> None:
        # Reading each arrival back from the store to learn this would slow a large transfer.
        topic, seq = obs.topic, obs.seq
        if (run := (obs.observer, seq >> 32)) == self._tracked:
            self._highest_seq = max(self._highest_seq, seq)
        if obs.dest is None:
            is_record = topic.startswith(RESERVED)
            self._reserved_facts += is_record
            self.note_headline(topic, run[0], seq)
            if (come := self.youngest_come) is not None and not is_record:
                last = come.get(run[0])
                if last is None or obs.age_ms <= last.age_ms:
                    come[run[0]] = obs
            if self.on_fact:
                self.on_fact(obs)

    def _headlines(self, now: int) -> Iterator[ObservationId]:
        return filter(None, starmap(self.shelves.head_id, self.headlines.series()))


def seqs_beyond(run: range, after_seq: int | None, descending: bool) -> range:
    """Those of a run's that lie beyond `after_seq`."""
    low, end = run.start, run.stop
    if after_seq is None:
        return range(low, end)
    return range(low, min(end, after_seq)) if descending else range(max(low, after_seq + 1), end)


def explain(error: StoreError) -> TinesError:
    """An open store's error, with what to do about it."""
    if isinstance(error, StoreDamaged):
        return TinesError("damaged", f"{error}. Run `tines salvage`")
    if isinstance(error, StoreFull):
        return TinesError("full", f"{error}, so nothing was stored: try again when there is room")
    return TinesError("storage", f"{error}, so nothing was stored: check the disk, and try again")
