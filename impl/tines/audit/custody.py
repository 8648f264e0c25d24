"""The custody rule: live mail always has a custodian, or has arrived.

Custody begins when mail is written. So the rule holds if each robot that lets custody go has an excuse, or
was rightly told that another had taken the mail over or that it had arrived.
"""

from math import inf

from tines.audit.findings import Findings
from tines.audit.history import History, is_whole_between, reaches_back
from tines.audit.steps import Step
from tines.audit.trails import Trail
from tines.common.units import format_duration
from tines.core.slip import GRACE_MS

# It was called back, the robot was told to drop it, or the other half now stands for it.
_EXCUSES = "recalled", "done", "removal", "unsigned", "joined"


class CustodyRule:
    def __init__(self, history: History, findings: Findings) -> None:
        self._history, self._findings = history, findings

    def check(self, trail: Trail) -> None:
        """Of one part."""
        for step in trail.steps:
            if step.kind == "confirmed" and step.request == "send":
                self._check_confirmed(trail, step)
            elif step.was == step.now or step.age > step.life or step.kind in _EXCUSES:
                continue
            elif step.was == "carried":
                self._check_letting_go(trail, step)
            elif step.was == "inbox" and step.kind != "called_back":
                self._violate(trail, step, f"it left {step.robot}'s inbox unread, {_with_life_left(step)}")

    def _check_confirmed(self, trail: Trail, step: Step) -> None:
        def is_held(part: Trail) -> bool:
            return any(
                one.now in ("carried", "inbox") and step.follows(one) for one in part.of(step.robot, "wrote")
            )

        if not all(map(is_held, trail.parts)) and has_its_flush(step):
            self._violate(trail, step, f"{step.robot} confirmed the send of what its store had not flushed")

    def _check_letting_go(self, trail: Trail, step: Step) -> None:
        if step.kind == "acked":
            self._check_ack(trail, step)
        elif step.kind == "receipt":
            self._check_receipt(trail, step)
        elif step.kind == "arrived":
            self._check_word_of_arrival(trail, step)
        elif step.kind in ("cancel", "called_back"):
            self._check_cancel(trail, step)
        else:
            self._violate(trail, step, f"{step.robot} dropped it from custody, {_with_life_left(step)}")

    def _check_ack(self, trail: Trail, step: Step) -> None:
        peer, history = step.peer, self._history
        if peer == trail.to:
            if not trail.moves_of(peer):
                is_sure = history.is_whole_for(step, longest_remembered_ms(trail, step))
                self._settle(trail, step, is_sure, f"on the ack of {peer}, whose inbox never had it")
        # A carrier acks only the robot that gave it its first copy, so custody never goes round in a ring.
        elif not any(one.peer == step.robot and one.now == "carried" for one in trail.of(peer, "took")):
            is_sure = history.is_whole_for(step, step.age, in_that_run=True)
            self._settle(trail, step, is_sure, f"on the ack of {peer}, which had not taken custody from it")

    def _check_receipt(self, trail: Trail, step: Step) -> None:
        peer, receipt = step.peer, self._history.slip_behind(step)
        if peer == trail.to:
            grounds = trail.moves_of(peer)
        else:  # It keeps the recipient, which is a board.
            grounds = [ack for ack in trail.head.final_acks if ack.robot == peer]
            grounds += trail.of(peer, "joined", "called_back")
        if any(not (receipt and one.follows(receipt)) for one in grounds):
            return
        if step.mark == "cancelled":  # The cancel came first, and only the sender's journal can show that.
            self._check_cancel(trail, step)
            return
        is_sure = receipt is not None and (
            reaches_back(receipt, trail.true_age_at(step))
            or is_whole_between(trail.of(peer, "took"), receipt)
        )
        self._settle(trail, step, is_sure, f"on a receipt from {peer}, though it had not arrived")

    def _check_word_of_arrival(self, trail: Trail, step: Step) -> None:
        if trail.moves_of(trail.to):
            return
        has_heard = trail.of(step.peer, "arrived") or any(ack.robot == step.peer for ack in trail.final_acks)
        if not has_heard and self._history.is_whole_for(step, step.life):
            self._settle(
                trail, step, True, f"on {step.peer}'s word that it had arrived, which nobody had said"
            )
        else:
            self._findings.take_on_trust(trail.to, trail.head.id)

    def _check_cancel(self, trail: Trail, step: Step) -> None:
        if trail.was_called_back():
            return
        sender = step.peer if step.kind == "cancel" else trail.sender or step.peer or step.robot
        cancel = self._history.slip_behind(step) if step.kind == "cancel" else None
        if cancel and is_whole_between(trail.of(sender, "wrote"), cancel):
            self._settle(trail, step, True, f"on a cancel, though {sender} had not called it back")
        else:
            self._findings.take_on_trust(sender, trail.head.id)

    def _settle(self, trail: Trail, step: Step, is_sure: bool, how: str) -> None:
        """Nothing bears it out. `is_sure` says whether the peer's journal would have."""
        if is_sure:
            self._violate(trail, step, f"{step.robot} let go of custody {how}")
        else:
            self._findings.take_on_trust(step.peer, trail.head.id)

    def _violate(self, trail: Trail, step: Step, what: str) -> None:
        self._findings.violate("custody", trail.head.id, step, what)


def has_its_flush(reply: Step) -> bool:
    """Whether the journal has the steps that came just before this reply to a program."""
    first = reply.run.steps[0]
    return (first.n == 0 and first.stretch is reply.stretch) or reaches_back(reply, 0)


def longest_remembered_ms(trail: Trail, ack: Step) -> float:
    """How long before this ack the mail may have reached its recipient, which acks by a stub too."""
    stub_ms = trail.life + max(GRACE_MS, 2 * trail.life) if trail.life else inf
    return min(stub_ms, trail.true_age_at(ack))


def _with_life_left(step: Step) -> str:
    cause = {"expired": "as expired", "shed": "to make room"}.get(step.kind, "for no good cause")
    return f"{cause}, with {format_duration(step.life - step.age)} to live"
