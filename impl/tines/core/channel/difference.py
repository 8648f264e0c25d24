"""Reads from a Digest alone which of the youngest facts a peer lacks.

On a slow channel some fact is nearly always on its way, so Digests seldom match. But a Digest has the XOR of
all ids. If the two differ only in young facts, the XOR of ours and theirs is that of those facts' ids, and
Gaussian elimination finds which they are. With 64 ids of 128 bits, a false answer has a chance of 2⁻⁶⁴.
"""

from collections.abc import Sequence

from ..observation import ObservationId

MOST_IDS = 64


def ids_that_give(xor: int, ids: Sequence[ObservationId]) -> list[ObservationId] | None:
    """Those of `ids` whose XOR it is, or None if there are none such."""
    rows: dict[int, tuple[int, int]] = {}  # By top bit: an XOR, and a bit for each id that is in it.

    def reduce(value: int, members: int) -> tuple[int, int]:
        while row := rows.get(value.bit_length()):
            value, members = value ^ row[0], members ^ row[1]
        return value, members

    for place, id in enumerate(ids):
        value, members = reduce(int.from_bytes(id, "big"), 1 << place)
        if value:
            rows[value.bit_length()] = value, members
    rest, members = reduce(xor, 0)
    return None if rest else [id for place, id in enumerate(ids) if members >> place & 1]
