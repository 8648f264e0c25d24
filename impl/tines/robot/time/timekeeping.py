"""Acting on what the clocks have shown: correcting stamps, telling peers, and telling people."""

from tines.common.units import format_duration
from tines.core.events import NodeEvent
from tines.core.store import best_effort
from tines.links.base import earliest
from tines.robot.host import NodeHost
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.post.halves import Halves
from tines.robot.store import RobotStore
from tines.robot.time.author import Author
from tines.robot.time.fleet_time import OWN_CLOCK
from tines.robot.time.peer_clocks import PeerClocks
from tines.robot.time.provisional import Provisional
from tines.robot.time.timeline import Timeline


def source_name(source: str, members: Members) -> str:
    """Whose clock a claim came from."""
    return members.invite.name if source == OWN_CLOCK else members.name_of(bytes.fromhex(source))


class Timekeeping:
    """The parts that keep time are called within a poll, where they can neither flush nor call the node."""

    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        machine: Machine,
        members: Members,
        timeline: Timeline,
        provisional: Provisional,
        peer_clocks: PeerClocks,
        author: Author,
    ) -> None:
        self._store = store
        self._host = host
        self._machine = machine
        self._members = members
        self._timeline = timeline
        self._provisional = provisional
        self._peer_clocks = peer_clocks
        self._author = author
        self._disputes_logged: set[str] = set()
        self._withheld_logged = 0
        self._is_settling = True
        self.due_at: int | None = 0
        """When `follow` has work, though nothing may have arrived."""

    def look(self, *, will_write: bool) -> None:
        """Before requests are answered, so that they go by a clock that has only just been set."""
        self._timeline.look()
        if self._timeline.has_lost_anchor:
            self._save_witnesses()
        if will_write or not self._author.has_copies:  # A backup can be read as it is.
            self._correct()
        self._is_settling, self.due_at = True, 0

    def let_facts_go(self, *, has_taken_all: bool) -> None:
        """Facts are about to come from a carried folder, or to go to it once all of those have."""
        if self._peer_clocks.holds_facts():
            self._author.settle_for_good()
            if has_taken_all:
                self._author.drop_twins()
            self._host.node._heed_timekeeper(has_let_go=True)

    def follow(self, now: int) -> list[NodeEvent]:
        """After a poll. Returns the mail that is no longer withheld."""
        timeline = self._timeline
        if not (self._is_settling or timeline.has_news):
            return []
        if (look_at := timeline.look_at) is not None and now >= look_at:
            timeline.look()
        self._correct()
        self._log_disputes()
        events: list[NodeEvent] = []
        if timeline.withholding.has_changed:
            self._log_withheld(now)
            events = timeline.withholding.take_events()
            self._host.node._heed_timekeeper(has_let_go=bool(events))
        timeline.note_followed()
        self.due_at = earliest((timeline.look_at, self._author.due_at))
        self._is_settling = self.due_at is not None or self._peer_clocks.holds_facts()
        return events

    def save(self) -> None:
        """For a checkpoint, which is also when long contacts compare their clocks again."""
        self._timeline.save()
        self._peer_clocks.save()
        self._provisional.save()
        self._host.node._heed_timekeeper(has_let_go=False)

    def _save_witnesses(self) -> None:
        """Mail must never be on disk without them: the power may go before the next checkpoint."""
        with best_effort():
            self._timeline.save()
            self._peer_clocks.save()
            if self._store.counts().mail:
                self._host.node.flush(self._machine.now())

    def _correct(self) -> None:
        if self._timeline.has_new_witness:
            self._save_witnesses()
        has_frozen = self._author.settle()
        if self._peer_clocks.take_leap() or has_frozen:
            self._host.node._heed_timekeeper(has_let_go=has_frozen)

    def _log_disputes(self) -> None:
        fleet = self._timeline.fleet
        for source in fleet.disputes.keys() - self._disputes_logged:
            name, ahead = (
                source_name(source, self._members),
                format_duration(fleet.disputes[source] - fleet.lead),
            )
            self._machine.log.warning(
                "the clock of %s is %s ahead, and is not followed: check it", name, ahead
            )
        self._disputes_logged = set(fleet.disputes)

    def _log_withheld(self, now: int) -> None:
        withholding = self._timeline.withholding
        overdue = (record for record in withholding.from_before(now) if withholding.left_ms(record, now) < 0)
        count = Halves(self._store).messages_among(overdue)
        if count > self._withheld_logged:
            self._machine.log.warning(
                "withholding %d %s that seem%s to have expired while this robot was off: see `tines status`",
                count,
                *(("message", "s") if count == 1 else ("messages", "")),
            )
        self._withheld_logged = count
