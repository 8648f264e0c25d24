"""Entries for the mail that 1.0 sent from this store."""

from collections.abc import Iterator

from tines.core.envelope import is_envelope
from tines.core.observation import NodeId
from tines.core.slip import Mark
from tines.core.store import MailRecord, MailState
from tines.robot.handovers import Handovers
from tines.robot.sent.entry import NO_TOKEN, Entry, Way, token_of
from tines.robot.sent.ledger import Ledger
from tines.robot.store import RobotStore
from tines.robot.unread import UnreadMail

_DONE_NOTE = "ledger/adopted"
_TOKENS, _TOKEN_SLOT = "sent/", "sent"  # 1.0's ring of the latest sends.
_OPEN = MailState.CARRIED, MailState.RELEASED, MailState.INBOX


def is_adopted(store: RobotStore) -> bool:
    return bool(store.note(_DONE_NOTE))


def note_adopted(store: RobotStore) -> None:
    store.set_note(_DONE_NOTE, True)


def adopt(me: NodeId, store: RobotStore, ledger: Ledger, handovers: Handovers, now: int) -> None:
    """A stub does not say who wrote it, so closed mail is known for this robot's only by its token."""
    keys = store.note_keys(_TOKENS)
    tokens = {bytes.fromhex(id): token_of(token) for token, id in map(store.note, keys)}
    records = [record for state in _OPEN for record in store.mail_in(state, now)]
    stubs = (store.mail_record(id, now) for id in tokens)
    records += (stub for stub in stubs if stub and stub.state is MailState.CLOSED)
    for entry in list(_entries(me, store, handovers, sorted(records, key=lambda one: one.serial), now)):
        if ledger.find(entry.id) is None:
            entry.token = tokens.get(entry.id, NO_TOKEN)
            ledger.add(entry)
    for key in (*keys, _TOKEN_SLOT):
        store.set_note(key, None)


def _entries(
    me: NodeId, store: RobotStore, handovers: Handovers, records: list[MailRecord], now: int
) -> Iterator[Entry]:
    for record in records:
        mail, is_closed = store.stored_mail(record.id, now), record.state is MailState.CLOSED
        if mail and (mail.observer != me or is_envelope(mail)):
            continue
        way, born = Way.TO_ITSELF if record.to == me else Way.BY_1_0, store.time_at(record.born)
        topic = mail.topic if mail else b""
        entry = Entry(record.id, record.to, topic, way, born, record.lifetime_ms, record.serial)
        if record.to == me and is_closed and not record.expired(now):
            entry.mark = Mark.DONE
        elif record.to == me:  # 1.0 left the same stub of what was done and of what expired.
            entry.mark = Mark.UNREAD if UnreadMail(store).includes(record.id) else Mark.DELIVERED
        elif is_closed and handovers.was_given_up(record.id):
            entry.is_given_up = True
        elif is_closed:
            entry.mark = Mark.DELIVERED
        yield entry
