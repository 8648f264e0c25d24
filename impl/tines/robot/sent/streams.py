"""The stream and the numbers of this robot's envelopes."""

from collections import Counter

from tines.core.envelope import STREAM_BYTES
from tines.core.observation import NodeId
from tines.core.slip import PAGE, Slip
from tines.core.store import best_effort
from tines.robot.machine import Machine
from tines.robot.notes import Notes

_NOTE = "ledger/doubted"
_DOUBTED_KEPT = 64


def random_stream(machine: Machine) -> bytes:
    return machine.random_bits(8 * STREAM_BYTES).to_bytes(STREAM_BYTES, "big")


class Streams:
    """Each start has a stream of its own, so no restored disk can repeat a number.

    A machine that is restored with its memory can. A receipt for a number that is yet to be used shows that.
    The numbers of that stream then mean two messages each, so no receipt for it counts from then on.

    Files have a stream apart, since a message may have to wait for the lower numbers of its own.
    """

    def __init__(self, notes: Notes, machine: Machine) -> None:
        self._notes, self._machine = notes, machine
        self._streams: dict[bool, bytes] = {}  # By whether it is that of files.
        self._numbers: Counter[tuple[bytes, NodeId]] = Counter()
        self._doubted: list[str] = notes.note(_NOTE) or []

    def next_for(self, to: NodeId, *, is_file: bool) -> tuple[bytes, int]:
        stream = self._streams.get(is_file) or self._streams.setdefault(is_file, random_stream(self._machine))
        return stream, self._numbers[stream, to] + 1

    def spend(self, stream: bytes, to: NodeId) -> None:
        self._numbers[stream, to] += 1

    def begin_again(self) -> None:
        self._streams, self._numbers = {}, Counter()

    def is_doubted(self, to: NodeId, stream: bytes) -> bool:
        return bool(self._doubted) and (to + stream).hex() in self._doubted

    def may_believe(self, receipt: Slip) -> bool:
        """Of one for this robot that is rightly signed."""
        to, marked = receipt.recipient, len(receipt.marks.rstrip(b"\0"))
        is_ahead = marked and PAGE * receipt.page + marked - 1 > self._numbers[receipt.stream, to]
        if is_ahead and receipt.stream in self._streams.values():
            self._machine.log.warning(
                "a receipt has come for mail that this robot has yet to send: it may have been restored from "
                "a snapshot. What became of its latest mail to that recipient cannot be learnt"
            )
            self._doubted = [*self._doubted, (to + receipt.stream).hex()][-_DOUBTED_KEPT:]
            self.begin_again()
            with best_effort():
                self._notes.set_note(_NOTE, self._doubted)
        return not self.is_doubted(to, receipt.stream)
