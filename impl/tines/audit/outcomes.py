"""The outcome rule: a sender says nothing of its mail that is false, and nothing on a guess."""

from tines.audit.custody import longest_remembered_ms
from tines.audit.findings import Findings
from tines.audit.history import History, is_whole_between, reaches_back
from tines.audit.steps import Step
from tines.audit.trails import Trail
from tines.common.units import format_duration


class OutcomeRule:
    def __init__(self, history: History, findings: Findings) -> None:
        self._history, self._findings = history, findings

    def check(self, message: Trail) -> None:
        """A sender notes an outcome again whenever its entry changes. Only the first cites its grounds."""
        said = set()
        for told in message.of(message.sender, "outcome"):
            if (claim := (told.run.store, told.outcome, told.unread, told.never_left)) in said:
                continue
            said.add(claim)
            if told.outcome in ("delivered", "done"):
                self._check_arrival(message, told)
            elif told.outcome == "cancelled":
                self._check_cancelled(message, told)
            elif told.outcome == "expired":
                self._check_expired(message, told)

    def _check_arrival(self, message: Trail, told: Step) -> None:
        if self._is_a_guess(message, told) and told.to != told.robot:
            self._violate(message, told, "with no ack or receipt that says so")
            return
        witness, receipt = told.peer or told.to, self._history.slip_behind(told)

        def shows(steps: list[Step]) -> bool:
            return any(not (receipt and step.follows(receipt)) for step in steps)

        if any(ack.board for ack in message.final_acks) and told.outcome == "delivered":
            has_arrived = shows(message.final_acks)  # Whether the board spoke truly is for the custody rule.
        else:
            has_arrived = all(shows(part.moves_of(told.to)) for part in message.parts)
        if not has_arrived:
            why = f"though it had not reached {told.to}"
        elif told.outcome == "done" and not shows(message.of(told.to, "done")):
            why = f"though no program on {told.to} was done with it"
        elif told.unread and not shows(message.of(told.to, "expired")):
            why = f"and that it expired unread, though it had not expired in {told.to}'s inbox"
        else:
            return
        if self._would_show(message, told, has_arrived):
            self._violate(message, told, why)
        else:
            self._findings.take_on_trust(witness, message.id)

    def _would_show(self, message: Trail, told: Step, has_arrived: bool) -> bool:
        """Whether the journal of whoever gave the word is whole for all that it could have gone by."""
        if told.to == told.robot:
            return self._is_a_guess(message, told)
        if receipt := self._history.slip_behind(told):
            since_it_came = has_arrived and is_whole_between(message.moves_of(told.peer)[:1], receipt)
            return since_it_came or reaches_back(receipt, message.true_age_at(told))
        return self._history.is_whole_for(told, longest_remembered_ms(message, told))

    def _check_cancelled(self, message: Trail, told: Step) -> None:
        is_watched = is_whole_between(message.of(told.robot, "wrote"), told)
        # A letter that replaces also voids what its sender holds for expired, and so did not call back.
        if is_watched and told.age <= told.life and not message.was_called_back():
            self._violate(message, told, "though it had not called it back")
        elif self._is_a_guess(message, told) and not (told.never_left or told.to == told.robot):
            self._violate(message, told, "with no receipt that says so")
        elif shown := message.of(told.to, "shown") + [ack for ack in message.final_acks if ack.board]:
            why = f"yet it was shown on {told.to}"
            if told.never_left and not told.slip:
                self._check_never_left(message, told, why)
                return
            word = told if told.to == told.robot else self._history.slip_behind(told)
            if word is None:
                self._findings.take_on_trust(told.peer or told.robot, message.id)
            elif any(step.run.store is word.run.store for step in shown):
                self._violate(message, told, why)
            else:
                self._findings.note_another_store(word.robot, message.id)

    def _check_expired(self, message: Trail, told: Step) -> None:
        if told.age <= told.life:
            self._violate(message, told, f"with {format_duration(told.life - told.age)} to live")
        elif told.never_left and all(part.moves_of(told.to) for part in message.parts):
            self._check_never_left(message, told, f"and that it never left, yet it reached {told.to}")

    def _check_never_left(self, message: Trail, told: Step, why: str) -> None:
        """It did leave. That is no fault if it left a backup of the sender's store."""

        def has_left_that_store(part: Trail) -> bool:
            takers = (step for step in part.steps if step.kind == "took" and step.peer == told.robot)
            givers = [
                *map(self._history.run_behind, takers),
                *(one.run for one in part.of(told.robot, "acked")),
            ]
            return any(run and run.store is told.run.store for run in givers)

        if all(map(has_left_that_store, message.parts)):
            self._violate(message, told, why)
        else:
            self._findings.note_another_store(told.robot, message.id)

    def _is_a_guess(self, message: Trail, told: Step) -> bool:
        """Whether it cites no word, and no earlier line that did can have been lost."""
        return not told.peer and is_whole_between(message.of(told.robot, "wrote"), told)

    def _violate(self, message: Trail, told: Step, why: str) -> None:
        self._findings.violate("outcome", message.id, told, f"{told.robot} said `{told.outcome}` {why}")
