"""Decides which one frame goes next. Nothing else sends."""

from .consts import MAX_FRAME, MIN_MTU
from .custody import Custody
from .gossip import Gossip
from .ledger import Ledger
from .meeting import Meeting
from .outbox import Proposal
from .roster import Roster
from .sync import Sync
from .transport import Busy, SendError, Transport


class Scheduler:
    """Peers go in rotation, and each peer's lanes in a circle, so nothing starves however slow the link."""

    def __init__(
        self,
        ledger: Ledger,
        roster: Roster,
        transport: Transport,
        custody: Custody,
        gossip: Gossip,
        sync: Sync,
    ) -> None:
        self._ledger = ledger
        self._roster = roster
        self._transport = transport
        self._custody = custody
        self._gossip = gossip
        self._sync = sync
        self._lanes = (self._summary, self._mail_receipts, self._fact_receipts, self._mail, self._facts)
        self.blocked = False

    def stage(self) -> None:
        for meeting in self._roster:
            self._gossip.stage(meeting)
            self._custody.offer(meeting)

    def send_one(self) -> bool:
        """Whether a frame went."""
        self.blocked = False
        for meeting in self._roster:
            if self._serve(meeting):
                self._roster.move_to_back(meeting)
                return True
        return False

    def _serve(self, meeting: Meeting) -> bool:
        mtu = min(self._transport.mtu_for(meeting.addr), MAX_FRAME)
        if mtu < MIN_MTU:
            self.blocked = True
            return False
        for step in range(len(self._lanes)):
            lane = (meeting.lane + step) % len(self._lanes)
            if proposal := self._lanes[lane](meeting, mtu):
                break
        else:
            meeting.lane = 0
            return False
        try:
            self._transport.send(meeting.addr, proposal.frame)
        except Busy:
            self.blocked = True
            return False
        except SendError:
            pass  # As good as lost on the way, and resent like any other loss.
        proposal.commit()
        meeting.lane = (lane + 1) % len(self._lanes)
        return True

    def _summary(self, meeting: Meeting, mtu: int) -> Proposal | None:
        if meeting.summary_at > self._ledger.now:
            return None
        return self._sync.introduce(meeting) or self._gossip.summarise(
            meeting, mtu, self._sync.heard(meeting)
        )

    def _mail_receipts(self, meeting: Meeting, mtu: int) -> Proposal | None:
        return meeting.mail_acks.propose(mtu) or self._sync.propose_holding(meeting, mtu)

    def _fact_receipts(self, meeting: Meeting, mtu: int) -> Proposal | None:
        return self._sync.propose_answer(meeting) or meeting.fact_acks.propose(mtu)

    def _mail(self, meeting: Meeting, mtu: int) -> Proposal | None:
        return meeting.mail_out.propose(mtu)

    def _facts(self, meeting: Meeting, mtu: int) -> Proposal | None:
        return meeting.fact_out.propose(mtu) or self._sync.propose_request(meeting, mtu)
