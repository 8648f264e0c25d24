"""Cutting an observation to fit an MTU, and putting it together again."""

from dataclasses import dataclass, field

from .ages import age_at
from .codec import WireError, varint
from .consts import ID_BYTES, MAX_OBSERVATION
from .doubt import Doubt
from .limits import Limits
from .observation import NodeId, Observation, ObservationId
from .wire import HEADER, Doubted, Frag, Obs, Spare, SpareFrag, encode, header

# The id, index, count and a one-byte length.
_OVERHEAD = HEADER + ID_BYTES + 3


def plan(rest: int, mtu: int) -> tuple[int, int]:
    """The fragment count and slice size for the `rest` bytes that follow the age."""
    room = mtu - _OVERHEAD - 1 if mtu - _OVERHEAD - 1 >= 128 else min(mtu - _OVERHEAD, 127)
    slices = (rest + room - 1) // room
    return 1 + slices, (rest + slices - 1) // slices


def frame_of(
    sender: NodeId, obs: Observation, mtu: int, index: int, as_spare: bool = False, doubt: Doubt | None = None
) -> tuple[bytes, int]:
    """Frame `index` of those that carry `obs`, and the next frame's index: 0 after the last."""
    encoded = obs.to_bytes()
    if doubt:
        if len(whole := encode(Doubted(sender, doubt, (Spare if as_spare else Obs)(sender, obs)))) <= mtu:
            return whole, 0
    elif HEADER + len(encoded) <= mtu:
        return header(Spare if as_spare else Obs, sender) + encoded, 0
    # The age changes between resends, so it stays in fragment 0, where it shifts no other slice.
    head = ID_BYTES + len(varint(obs.seq)) + len(varint(obs.age_ms))
    count, size = plan(len(encoded) - head, mtu)
    if index >= count:
        index = 0
    data = encoded[:head] if index == 0 else encoded[head + (index - 1) * size : head + index * size]
    frag = (SpareFrag if as_spare else Frag)(sender, obs.id, index, count, data)
    return encode(Doubted(sender, doubt, frag) if doubt and index == 0 else frag), (index + 1) % count


@dataclass(slots=True)
class _Partial:
    count: int
    last: int = 0
    head_at: int = 0
    doubt: Doubt | None = None
    pieces: dict[int, bytes] = field(default_factory=dict)


class Reassembler:
    """One contact's fragments, which add up across resends."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._partials: dict[ObservationId, _Partial] = {}

    def forget(self, id: ObservationId) -> None:
        self._partials.pop(id, None)

    def add(
        self, frag: Frag, now: int, held_ms: int = 0, doubt: Doubt | None = None
    ) -> tuple[Observation, Doubt | None] | None:
        """The observation once it is whole, with its doubt. Raises `WireError` if the pieces are not one."""
        partial = self._partials.get(frag.id)
        if partial is None or partial.count != frag.count:
            self.forget(frag.id)
            if not self._make_room(now):
                return None
            partial = self._partials[frag.id] = _Partial(frag.count)
        partial.last = now
        if frag.index not in partial.pieces:
            partial.pieces[frag.index] = frag.data
            if frag.index == 0:
                partial.head_at, partial.doubt = now - held_ms, doubt
        if sum(map(len, partial.pieces.values())) > MAX_OBSERVATION:
            self.forget(frag.id)
            raise WireError("the fragments add up to more than an observation")
        if len(partial.pieces) < partial.count:
            return None
        self.forget(frag.id)
        obs = Observation.from_bytes(b"".join(partial.pieces[index] for index in range(partial.count)))
        if obs.id != frag.id:
            raise WireError("the fragments belong to another observation")
        return obs.with_age(age_at(partial.head_at - obs.age_ms, now)), partial.doubt

    def _make_room(self, now: int) -> bool:
        # A stale partial goes only when its place is needed: on a slow, shared link the gap
        # between two fragments can exceed any fixed timeout.
        if len(self._partials) < self._limits.reassemblies:
            return True
        last, id = min((partial.last, id) for id, partial in self._partials.items())
        if now - last <= self._limits.reassembly_ms:
            return False
        self.forget(id)
        return True
