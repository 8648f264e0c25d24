"""What an audit finds: rules that were broken, and what it could not check."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tines.audit.steps import Step

Rule = Literal["custody", "once-only", "outcome"]
RULES: tuple[Rule, ...] = "custody", "once-only", "outcome"

_OF_MAIL = {
    "no_journal": "no journal of {robot} was given (a 1.0 robot keeps none), so its word was taken on trust",
    "board": "{robot} is a board, which keeps no journal, so its word was taken on trust",
    "not_covered": "{robot}'s journal does not cover the time in question, so its word was taken on trust. "
    "It was copied too early, or that part has been rotated away or lost",
    "another_store": "{robot} has had more than one store, or its journal cannot show that it has not. "
    "One that is wiped or restored forgets what it has sent and shown",
}


class Violation(NamedTuple):
    rule: Rule
    message: str | None
    step: Step
    """The line that shows it."""
    what: str


@dataclass(slots=True)
class Unchecked:
    cause: str
    robot: str
    what: str
    messages: dict[str, None] = field(default_factory=dict)
    """Those that it is known to bear on."""


class Findings:
    """`robots` are those whose journals were given."""

    def __init__(self, robots: set[str]) -> None:
        self._robots = robots
        self._violations: dict[object, Violation] = {}
        self._unchecked: dict[tuple[str, str, str], Unchecked] = {}
        self._boards: set[str] = set()

    @property
    def violations(self) -> list[Violation]:
        return list(self._violations.values())

    @property
    def unchecked(self) -> list[Unchecked]:
        return sorted(self._unchecked.values(), key=lambda one: (one.robot, one.cause, one.what))

    def know_boards(self, boards: set[str]) -> None:
        self._boards = boards - self._robots

    def violate(self, rule: Rule, message: str | None, step: Step, what: str) -> None:
        """Both halves of a message, or many readings of it, count once."""
        self._violations.setdefault((rule, message or step, what), Violation(rule, message, step, what))

    def note_gap(self, cause: str, robot: str, what: str) -> None:
        """In a journal, whatever mail it was about."""
        self._unchecked.setdefault((cause, robot, what), Unchecked(cause, robot, what))

    def take_on_trust(self, robot: str, message: str) -> None:
        """What it did with this message is not in its journal, and need not be."""
        is_missing = robot not in self._robots
        self._doubt(
            "board" if robot in self._boards else "no_journal" if is_missing else "not_covered",
            robot,
            message,
        )

    def note_another_store(self, robot: str, message: str) -> None:
        self._doubt("another_store", robot, message)

    def _doubt(self, cause: str, robot: str, message: str) -> None:
        if (key := (cause, robot, "")) not in self._unchecked:
            self._unchecked[key] = Unchecked(cause, robot, _OF_MAIL[cause].format(robot=robot))
        self._unchecked[key].messages[message] = None
