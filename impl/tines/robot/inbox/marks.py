"""What has become of each number of each page, and which pages their senders have yet to be told of."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tines.core.observation import ObservationId
from tines.core.slip import Mark
from tines.robot.inbox.entry import Entry, Page
from tines.robot.inbox.ledgers import Ledger, Listing
from tines.robot.store import RobotStore

OnRise = Callable[[Page, Mark, Entry | None], None]
_TO_DIGITS = bytes.maketrans(bytes(range(8)), b"01234567")
_FROM_DIGITS = bytes.maketrans(b"01234567", bytes(range(8)))


@dataclass(slots=True)
class Sheet:
    """One page's. The masks have a bit for each number."""

    ends_at: int
    marks: bytearray = field(default_factory=bytearray)
    came: int = 0
    """Those that came whole before any cancel did."""
    passed: int = 0

    @classmethod
    def from_note(cls, ends_at: int, marks: str, came: str, passed: str) -> "Sheet":
        return cls(ends_at, bytearray(marks.encode().translate(_FROM_DIGITS)), int(came, 16), int(passed, 16))

    def to_note(self) -> tuple[object, ...]:
        return self.marks.translate(_TO_DIGITS).decode(), f"{self.came:x}", f"{self.passed:x}"

    def mark(self, at: int) -> Mark:
        return Mark(self.marks[at]) if at < len(self.marks) else Mark.NONE


class _Id(NamedTuple):
    name: str


class _Gone(NamedTuple):
    """Mail that left the inbox without a `done`, which may yet come. Its stub no longer has its label."""

    ends_at: int
    page: str
    number: int

    def to_note(self) -> tuple[object, ...]:
        return self[1:]


class Marks:
    """`on_rise` is told of each mark that rises, with the message if that is here."""

    def __init__(self, store: RobotStore, on_rise: OnRise) -> None:
        self.sheets: Ledger[Page, Sheet] = Ledger(store, "marks/", Sheet.from_note)
        self.gone: Ledger[_Id, _Gone] = Ledger(store, "gone/", _Gone)
        self.owed = Listing(store, "owed/")
        """The names of the pages whose marks have risen since their last receipt."""
        self._on_rise = on_rise

    def keep_until(self, page: Page, ends_at: int) -> Sheet:
        sheet = self.sheets.get(page) or Sheet(ends_at)
        sheet.ends_at = max(sheet.ends_at, ends_at)
        self.sheets.put(page, sheet)
        return sheet

    def mark(self, page: Page, number: int) -> Mark:
        return sheet.mark(number - page.first) if (sheet := self.sheets.get(page)) else Mark.NONE

    def has_come(self, page: Page, number: int) -> bool:
        return bool((sheet := self.sheets.get(page)) and sheet.came >> number - page.first & 1)

    def is_passed(self, page: Page, number: int) -> bool:
        return bool((sheet := self.sheets.get(page)) and sheet.passed >> number - page.first & 1)

    def note_come(self, entry: Entry, ends_at: int) -> None:
        self.keep_until(entry.page, ends_at).came |= 1 << entry.number - entry.page.first

    def note_passed(self, page: Page, number: int) -> None:
        if sheet := self.sheets.get(page):
            sheet.passed |= 1 << number - page.first
            self.sheets.put(page, sheet)

    def pass_unseen(self, page: Page) -> Iterator[int]:
        """Pass, and give, those that were cancelled before they came and have no lower number to wait for."""
        while sheet := self.sheets.get(page):
            passed = sheet.passed | (page.first == 0)  # No message has the number 0.
            at = (~passed & passed + 1).bit_length() - 1
            if sheet.came >> at & 1 or sheet.mark(at) is not Mark.CANCELLED:
                return
            self.note_passed(page, page.first + at)
            yield page.first + at

    def give(self, entry: Entry, mark: Mark) -> None:
        self.rise(entry.page, entry.number, mark, entry)

    def rise(self, page: Page, number: int, mark: Mark, entry: Entry | None = None) -> None:
        """Nothing happens if it may not, or the page has been forgotten."""
        sheet, at = self.sheets.get(page), number - page.first
        if sheet and sheet.mark(at).rises_to(mark):
            if at >= len(sheet.marks):
                sheet.marks += bytes(at + 1 - len(sheet.marks))
            sheet.marks[at] = mark
            self.sheets.put(page, sheet)
            self.owed.add(page.name)
            self._on_rise(page, mark, entry)

    def note_gone(self, entry: Entry) -> None:
        if sheet := self.sheets.get(entry.page):
            self.gone.put(_Id(entry.id.hex()), _Gone(sheet.ends_at, entry.page.name, entry.number))

    def rise_if_gone(self, id: ObservationId, mark: Mark) -> None:
        if gone := self.gone.get(_Id(id.hex())):
            self.rise(Page.named(gone.page), gone.number, mark)
