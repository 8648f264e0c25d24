"""What the node asks of the robot as it spreads mail: whose slips to trust, and where to keep them."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterator

from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.slip import Slip
from tines.core.spread.clerk import Clerk, KeptSlip
from tines.core.store import MailRecord, MailState
from tines.robot.handovers import CANCELLED, FOR_ROOM, Handovers
from tines.robot.identity.guard import is_for_the_removed
from tines.robot.identity.signatures import BY_OBSERVER
from tines.robot.members import Members
from tines.robot.post.halves import Halves
from tines.robot.store import RobotStore

_SLIPS = "slip/"


class PostClerk(Clerk):
    """The listeners are called within a poll. What they note is flushed before the peer gets its reply."""

    def __init__(self, store: RobotStore, members: Members, handovers: Handovers) -> None:
        self._store, self._members, self._handovers = store, members, handovers
        self._boards: tuple[int | None, list[NodeId]] = None, []  # As of so many changes.
        self.on_receipt: Callable[[Slip], None] = lambda _: None
        self.on_cancel: Callable[[Slip], None] = lambda _: None
        self.on_slip: Callable[[Slip], None] = lambda _: None
        """Is told of every one that is held, trusted or not."""
        self.on_shed: Callable[[ObservationId], None] = lambda _: None
        self.may_believe: Callable[[Slip], bool] = lambda _: True
        """Has the last word on a receipt for this robot."""
        self.on_arrival: list[Callable[[MailRecord], None]] = []
        """Each is told of mail that its recipient has acked, while that still has its body."""
        self.is_awaited: Callable[[bytes, bytes, int], bool] = lambda *_: False
        self.is_half_here: Callable[[bytes, bytes, int], bool] = lambda *_: False

    def boards(self) -> Collection[NodeId]:
        members = self._members
        if self._boards[0] != members.changes:
            self._boards = members.changes, list(filter(members.keeps, members.roster.entries()))
        return self._boards[1]

    def keeper_of(self, board: NodeId) -> NodeId | None:
        keeper = self._members.roster.keeper(board)
        return self._members.invite.fleet.node_id(keeper.name) if keeper else None

    def trusts(self, slip: Slip) -> bool:
        members, sig = self._members, slip.mail.sig
        if members.keys is None or sig is None or sig.version != BY_OBSERVER:
            return False
        is_proper = slip.board is None or self.keeper_of(slip.board) == slip.opener
        if not is_proper or members.roster.voucher(slip.mail) is None:
            return False
        return slip.is_cancel or slip.to != members.me or self.may_believe(slip)

    def may_carry(self, slip: Slip) -> bool:
        roster = self._members.roster
        return not (roster.was_expelled(slip.mail.observer) and roster.voucher(slip.mail) is None) and not (
            is_for_the_removed(slip.mail, roster)
        )

    def hear(self, slip: Slip) -> None:
        (self.on_cancel if slip.is_cancel else self.on_receipt)(slip)

    def note_slip(self, slip: Slip) -> None:
        self.on_slip(slip)

    def awaits(self, sender_mark: bytes, stream: bytes, number: int) -> bool:
        return self.is_awaited(sender_mark, stream, number)

    def has_half(self, sender_mark: bytes, stream: bytes, number: int) -> bool:
        return self.is_half_here(sender_mark, stream, number)

    def note_arrival(self, record: MailRecord) -> None:
        for listener in self.on_arrival:
            listener(record)

    def note_cancelled(self, id: ObservationId) -> None:
        if self._store.mail_state(id) is not MailState.SPARE:
            self._handovers.note_given_up(id, CANCELLED)

    def note_shed(self, id: ObservationId, state: MailState) -> None:
        self.on_shed(id)
        if state is MailState.SPARE:
            Halves(self._store).forget(id)
        else:
            self._handovers.note_given_up(id, FOR_ROOM)

    def was_shed(self, id: ObservationId) -> bool:
        return self._handovers.cause(id) == FOR_ROOM

    def has_arrived(self, stub: MailRecord) -> bool:
        return not self._handovers.was_given_up(stub.id)

    def note_held_again(self, id: ObservationId) -> None:
        self._handovers.note_held_again(id)

    def kept_slips(self, now: int) -> Iterator[KeptSlip]:
        store = self._store
        notes = sorted((store.note(key) for key in store.note_keys(_SLIPS)), key=lambda note: note[0])
        for born, rests, body in notes:
            yield KeptSlip(Observation.from_bytes(b64decode(body)).with_age(store.time_at(now) - born), rests)

    def keep_slip(self, id: ObservationId, slip: KeptSlip | None, now: int) -> None:
        store = self._store
        note = slip and (
            store.time_at(now) - slip.mail.age_ms,
            slip.rests,
            b64encode(slip.mail.to_bytes()).decode(),
        )
        store.set_note(_SLIPS + id.hex(), note)
