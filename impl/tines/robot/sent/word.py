"""Taking in what is heard of this robot's mail: receipts, the acks of plain mail, and its own inbox."""

from tines.core.slip import PAGE, Mark, Slip
from tines.core.store import MailRecord
from tines.robot.sent.ages import Ages
from tines.robot.sent.entry import Entry
from tines.robot.sent.ledger import Ledger

_PAGES_KEPT = 256


class Word:
    def __init__(self, ledger: Ledger, ages: Ages) -> None:
        self._ledger, self._ages = ledger, ages
        # The marks of each page's last receipt. The next mostly repeats them, and only the rest need be read.
        self._heard: dict[tuple[bytes, bytes, int], bytes] = {}
        self._rollbacks = ledger.rollbacks

    def hear_receipt(self, slip: Slip) -> None:
        """It is trusted, and for this robot."""
        if self._rollbacks != self._ledger.rollbacks or len(self._heard) >= _PAGES_KEPT:
            self._heard, self._rollbacks = {}, self._ledger.rollbacks
        page = slip.recipient, slip.stream, slip.page
        before = self._heard.get(page, b"").ljust(len(slip.marks), b"\0")
        news = [at for at, (new, old) in enumerate(zip(slip.marks, before, strict=False)) if new != old]
        for first, last in _runs(news):
            start = PAGE * slip.page
            for entry in self._ledger.numbered(slip.recipient, slip.stream, start + first, start + last):
                mark = slip.mark(entry.number)
                if mark is not Mark.CANCELLED or not self._ages.may_be_forgotten(entry):
                    self.give(entry, mark)
        self._heard[page] = slip.marks

    def hear_ack(self, record: MailRecord) -> None:
        """From the recipient. Of an envelope that says little: it also acks a half, and what it drops."""
        if entry := self._ledger.find_plain(record.id):
            self.give(entry, Mark.DELIVERED)

    def give(self, entry: Entry, mark: Mark) -> None:
        """Unless it has a higher one."""
        if entry.mark.rises_to(mark):
            entry.mark = mark
            self._ledger.save(entry)


def _runs(numbers: list[int]) -> list[list[int]]:
    """The first and the last of each stretch with no gap."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return runs
