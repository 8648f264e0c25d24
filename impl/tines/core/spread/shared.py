"""What all the contacts of a node that spreads mail have in common."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import reduce
from operator import xor

from ..contact.table import ContactTable
from ..context import Context
from ..custody import Custody
from ..wire import LOT_PRINT
from ..writer import Writer
from .clerk import Clerk
from .flow import Flow, Role
from .placing import Placing
from .room import Room
from .slips import Slips
from .stock import Item, Stock
from .waits import Waits


@dataclass(frozen=True, slots=True)
class Shared:
    context: Context
    writer: Writer
    contacts: ContactTable
    custody: Custody
    clerk: Clerk
    waits: Waits
    stock: Stock
    slips: Slips
    room: Room
    placing: Placing

    def is_awaited(self, flow: Flow, stream: bytes | None, number: int) -> bool:
        """Of mail for this node: whether its inbox is held up for want of it."""
        return stream is not None and self.clerk.awaits(flow.by, stream, number)

    def lots(self, recipients: Collection[bytes]) -> dict[bytes, list[Item]]:
        """What is held for each of these marks, in the order in which it came."""
        lots: dict[bytes, list[Item]] = {to: [] for to in recipients}
        for item in self.stock.items.values():
            is_listed = item.role is not Role.INBOX and not item.is_manifest
            if is_listed and (lot := lots.get(item.flow.to)) is not None:
                lot.append(item)
        return lots


def print_of(items: Iterable[Item]) -> bytes:
    numbers = (int.from_bytes(item.id[:LOT_PRINT], "big") for item in items)
    return reduce(xor, numbers, 0).to_bytes(LOT_PRINT, "big")
