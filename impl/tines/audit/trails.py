"""All that the journals say of one message."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import inf

from tines.audit.steps import MOVES, Run, Step

_TOLD_TO_DROP = "recalled", "done", "removal"


class Trail:
    """The steps of one id: a whole message, or one half of a long one, each of which has its own custody."""

    def __init__(self, id: str, steps: list[Step], head: "Trail | None" = None) -> None:
        self.id, self.steps = id, sorted(steps, key=lambda step: step.order)
        self.head = head or self
        """The one whose id people know the message by."""
        self.parts = [self]
        self._of: dict[tuple[str, str], list[Step]] = defaultdict(list)
        self._moves: dict[str, list[Step]] = defaultdict(list)
        self.sender = self.to = ""
        self.life = 0
        for step in self.steps:
            self._of[step.robot, step.kind].append(step)
            if step.kind in MOVES:
                self._moves[step.robot].append(step)
            self.sender = self.sender or (step.robot if step.kind == "outcome" else step.sender)
            self.to = self.to or (step.robot if step.kind == "shown" else step.to)
            self.life = self.life or step.life
        if head:
            self.sender, self.to = self.sender or head.sender, self.to or head.to
        self.final_acks = [step for step in self.steps if step.kind == "acked" and step.peer == self.to]
        """Where a robot heard the recipient's own ack."""

    def of(self, robot: str, *kinds: str) -> list[Step]:
        """Those of each kind are in order."""
        return [step for kind in kinds for step in self._of.get((robot, kind), ())]

    def moves_of(self, robot: str) -> list[Step]:
        """Any shows that it has had a copy."""
        return self._moves.get(robot, [])

    def was_called_back(self) -> bool:
        """By its sender's own journal."""
        head = self.head
        is_told = any(step.recalled for step in head.of(head.sender, "outcome"))
        return is_told or any(part.of(head.sender, *_TOLD_TO_DROP) for part in head.parts)

    def true_age_at(self, step: Step) -> float:
        """Ages are lower bounds. Only its sender knows the true one, and only until it reboots."""
        start = step.run.start
        for wrote in self.of(step.robot, "wrote"):
            if start and wrote.run.start and wrote.run.start.boot == start.boot:
                return step.run.boot_ms_at(step) - wrote.run.boot_ms_at(wrote)
        return inf


class Trails:
    """It makes each trail as it is asked for, since all of them at once would double the memory."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._steps: dict[str, list[Step]] = defaultdict(list)
        self._tails: dict[str, str] = {}
        for step in (step for run in runs for step in run.steps if step.id):
            self._steps[step.id].append(step)
            if step.tail:
                self._tails[step.id] = step.tail
        self._heads = {tail: head for head, tail in self._tails.items()}

    def __iter__(self) -> Iterator[Trail]:
        """Each message, by its head."""
        return (self[id] for id in self._steps if id not in self._heads)

    def __getitem__(self, id: str) -> Trail:
        head = Trail(id, self._steps[id])
        if tail := self._tails.get(id):
            head.parts.append(Trail(tail, self._steps.get(tail, []), head))
        return head

    def starting(self, digits: str) -> set[str]:
        """The messages of which either half has an id that starts so."""
        return {self._heads.get(id, id) for id in self._steps if id.startswith(digits)}
