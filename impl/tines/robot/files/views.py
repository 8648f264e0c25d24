"""Files as a program reads them: their contents, their progress, and what holds them up."""

from collections.abc import Iterator

from tines.common.errors import TinesError
from tines.common.units import format_size
from tines.core.files import tree
from tines.core.files.wire import Standing
from tines.core.marks import mark_of
from tines.core.observation import ObservationId
from tines.core.post import Unreadable
from tines.robot.files.blob import Damaged
from tines.robot.files.cipher import crypt
from tines.robot.files.exchange import Exchange
from tines.robot.files.offering import Offer
from tines.robot.files.parcel import Parcel
from tines.robot.files.shared import Shared
from tines.robot.post.letter import Letter, read_letter
from tines.robot.protocol import CHUNK, Message, bytes_field

_REFUSALS_LISTED = 20
_ROBOTS_NAMED = 3


class FileViews:
    def __init__(self, shared: Shared, exchange: Exchange) -> None:
        self._shared, self._robot, self._shelf, self._exchange = shared, shared.robot, shared.shelf, exchange

    def describe(self, id: ObservationId) -> Message:
        """A carrier knows no name."""
        if (parcel := self._shelf.parcels.get(id)) is None:
            return {}
        name = bytes_field("name", letter.value) if (letter := self._letter(id)) else {"name": None}
        return {"file": name | {"size": parcel.blob.size}}

    def read(self, id: ObservationId, offset: int) -> tuple[bytes, int] | None:
        """Some bytes of a file in the inbox, and its size. None if it is no file."""
        if not ((parcel := self._shelf.parcels.get(id)) and (letter := self._letter(id)) and letter.key):
            return None
        blob = parcel.blob
        if offset % tree.BLOCK or offset > blob.size:
            raise TinesError("invalid", f'"offset" must be a multiple of {tree.BLOCK}, within the file')
        numbers = map(tree.data_number, range(offset, min(offset + CHUNK, blob.size), tree.BLOCK))
        try:
            if not blob.has_all:
                raise Damaged
            sealed = b"".join(self._shelf.read(blob, number) for number in numbers)
        except Damaged as damage:
            raise TinesError("storage", f"{damage}: have it sent again") from None
        return crypt(letter.key, offset, sealed), blob.size

    def incoming(self, after: str) -> Iterator[tuple[Message | None, str]]:
        """The files for this robot that are not in its inbox yet, by id."""
        parcels, me = self._shelf.parcels, self._shared.me
        for id in sorted(id for id, parcel in parcels.items() if parcel.to == me and id.hex() > after):
            yield self._incoming(parcels[id]), id.hex()

    def not_whole(self, start: str) -> TinesError | None:
        """For a request about a file that `incoming` lists, given its id or the start of it."""
        for id, parcel in self._shelf.parcels.items():
            if id.hex().startswith(start) and (item := self._incoming(parcel)):
                here, size = (format_size(item["file"][key]) for key in ("received", "size"))
                return TinesError("not_found", f"file {start} is still on its way: {here} of {size} is here")
        return None

    def progress(self, id: ObservationId) -> Message:
        """Of a file that this robot has sent."""
        if (parcel := self._shelf.parcels.get(id)) is None:
            return {}
        size = parcel.blob.size
        return {
            "arrived": tree.bytes_in(parcel.arrived, size),
            "carried": tree.bytes_in(parcel.carried, size),
        }

    def why(self, id: ObservationId) -> str | None:
        """What is happening to a file for another robot, if that is more than its manifest's state says."""
        if (parcel := self._shelf.parcels.get(id)) is None:
            return None
        name_of, activity = self._robot.members.name_of, self._robot.activity
        to, offers = name_of(parcel.to), self._exchange.offers_of(id)
        is_promised = self._shared.fates.is_promised(parcel)
        if not parcel.blob.has_all:
            remedy = "It needs another copy of the lost part, or to be sent again"
            return f"stuck: {Damaged()}. {remedy}" if is_promised else None
        if parcel.to in offers and self._exchange.is_too_large_for(parcel.to, parcel):
            return f"waiting for a faster link: the radio could not get it to {to} within its lifetime"
        if parcel.to in offers:
            return _why_not_there(to, offers[parcel.to], parcel.blob.size)
        if takers := [
            name_of(peer) for peer, one in offers.items() if one and one.standing is Standing.TAKING
        ]:
            return f"on its way to {to}, by {', '.join(takers[:_ROBOTS_NAMED])}"
        if parcel.to in activity.in_contact:
            return f"waiting: {to} takes no files, or is in contact only by a wire, which carries none"
        if not (is_promised and activity.running):
            return None
        holders = ", ".join(sorted(map(name_of, parcel.settled_with))[:_ROBOTS_NAMED])
        held = f"; {holders} took a copy, and this robot keeps custody" if holders else ""
        return f"waiting to meet {to}, or a robot with room for the file{held}"

    def quota(self) -> Message:
        room = self._shared.room
        return {"used": self._shelf.used, "limit": room.limit, "spares": room.spare_bytes()}

    def refused(self) -> list[Message]:
        members = self._robot.members
        names = {mark_of(id): members.name_of(id) for id in members.roster.entries()}
        put_off = [one for one in self._exchange.put_off() if one.by in names][:_REFUSALS_LISTED]
        return [{"from": names[one.by], "size": one.size} for one in put_off]

    def _incoming(self, parcel: Parcel) -> Message | None:
        is_awaited = parcel.to == self._shared.me and not self._robot.store.knows(parcel.id)
        if not (is_awaited and self._shared.fates.is_live(parcel)):
            return None
        try:
            letter, blob = self._robot.sorter.open(parcel.mail), parcel.blob
        except Unreadable:
            return None
        sizes = {"size": blob.size, "received": blob.size - blob.missing_bytes}
        return {
            "id": parcel.id.hex(),
            "from": self._robot.members.name_of(parcel.mail.observer),
            **bytes_field("topic", letter.topic),
            "file": bytes_field("name", letter.value) | sizes,
            "remaining_ms": self._shared.fates.left_ms(parcel),
        }

    def _letter(self, id: ObservationId) -> Letter | None:
        return read_letter(annex) if (annex := self._robot.store.annex(id)) else None


def _why_not_there(to: str, offer: Offer | None, size: int) -> str:
    standing, held = (offer.standing, offer.held) if offer else (None, 0)
    if standing is Standing.LATER:
        advice = "It may need `tines done`, a larger max_file_disk or more free disk"
        return f"waiting: {to} has no room for {format_size(size)}. {advice}"
    if standing is Standing.NO:
        return f"{to} has turned it down: `tines status` there may say why"
    if standing is Standing.TAKING and held == tree.block_count(size):
        return f"{to} has all of it, and has yet to take it into its inbox, which may be full"
    return f"on its way to {to}"
