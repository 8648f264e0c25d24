"""Sending mail: whether it goes in an envelope, and putting it in one."""

from tines.common.errors import TinesError
from tines.core.codec import varint
from tines.core.envelope import TOPIC, URGENT, Envelope, Label, Part, cut, info
from tines.core.observation import NodeId, ObservationId
from tines.core.slip import Mark
from tines.core.stamps import LAST_STAMP, marked
from tines.robot.host import NodeHost
from tines.robot.identity.records import Kind, Record
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.post.letter import Attachment, Letter
from tines.robot.sent.entry import Entry, SentFile, Way
from tines.robot.sent.streams import Streams
from tines.robot.store import RobotStore


class Sender:
    def __init__(
        self, store: RobotStore, members: Members, host: NodeHost, streams: Streams, machine: Machine
    ) -> None:
        self._store, self._members, self._host = store, members, host
        self._streams, self._machine = streams, machine

    def send(
        self,
        to: NodeId,
        letter: Letter,
        lifetime_ms: int,
        stamp: int | None,
        last: Entry | None,
        *,
        is_urgent: bool,
        freed: int,
        file: Attachment | None = None,
    ) -> Entry:
        """It takes up to two sequence numbers, and is durable after the next flush.

        `last` went before it on its topic, and `freed` is how many bodies it replaces.
        After a `StoreError` or a `TinesError`, no part of it is sent.
        """
        members, store, now, text = self._members, self._store, self._machine.now(), letter.to_bytes()
        keys = (reader := self._reader_for(to)) and reader.keys
        if file:
            self.check_takes_files(to)
        stream, number = self._streams.next_for(to, is_file=file is not None) if keys else (None, 0)
        if stamp is not None and last:  # Between two streams, only the stamps tell which came first.
            stamp = min(max(stamp, last.stamp + (last.stream != stream)), LAST_STAMP)
        observed_at = None if stamp is None else marked(stamp)

        def write(topic: bytes, payload: bytes, parts: int = 1) -> ObservationId:
            node = self._host.node
            return node._send(
                to,
                topic,
                payload,
                lifetime_ms,
                now,
                observed_at,
                is_urgent=is_urgent,
                parts=parts,
                freed=freed,
            )

        def write_part(part: Part, rest: bytes) -> ObservationId:
            id = write(TOPIC, Envelope(part, label, rest).to_bytes(), 2 if part is Part.TAIL else 1)
            store.set_annex(id, text)  # For the status, for as long as either part is here.
            return id

        if keys and stream:
            label = Label(URGENT * is_urgent, stream, number, key := members.roster.entries()[to].serial)
            first, rest = cut(label, self._machine.seal(keys.mail, info(members.me, to, label), text))
            if file:
                id = write_part(Part.FILE, varint(file.size) + file.root + first)
            elif rest:
                id = write_part(Part.HEAD, write_part(Part.TAIL, rest) + first)
            else:
                id = write_part(Part.WHOLE, first)
            self._streams.spend(stream, to)
            way = Way.SEALED if members.roster.robot(to) else Way.SEALED_FOR_A_BOARD
        else:
            id, key, way = write(letter.topic, letter.value), 0, self._plain_way(to)
            if members.keeps(to) and members.upgrade.is_ready(members.me):
                store.set_annex(id, text)  # By this the router keeps it here, should the board be moved.
        times = store.time_at(now), lifetime_ms, store.last_serial, stamp or 0
        mark = Mark.DELIVERED if way is Way.TO_ITSELF else Mark.NONE
        entry = Entry(id, to, letter.topic, way, *times, stream, number, key, is_urgent=is_urgent, mark=mark)
        entry.file = file and SentFile(letter.value, file.size)
        return entry

    def check_takes_files(self, to: NodeId) -> None:
        """Raise unless it is another robot, and both have keys."""
        members, name = self._members, self._members.name_of(to)
        if to == members.me:
            why = "it is this robot"
        elif members.keys is None:
            why = "files need keys, and this robot has none. See `tines fleet upgrade --help`"
        elif (robot := members.roster.robot(to)) and robot.is_keyed_board:
            why = "it is a board"
        elif (reader := self._reader_for(to)) and reader is robot:
            return
        elif robot:
            why = "it may still run 1.0. It needs this version and its new invite, and word of that must come"
        else:
            why = "it is a board"
        raise TinesError("invalid", f"a file cannot be sent to {name}: {why}")

    def _plain_way(self, to: NodeId) -> Way:
        members = self._members
        if to == members.me:
            return Way.TO_ITSELF
        if members.keys is None:
            return Way.WITHOUT_KEYS
        return Way.TO_ITS_OWN_BOARD if members.keeps(to) else Way.TO_ONE_WITHOUT_KEYS

    def _reader_for(self, to: NodeId) -> Record | None:
        """The robot to which mail for this member is sealed. None if it goes plain."""
        members = self._members
        roster, upgrade = members.roster, members.upgrade
        if members.keys is None or to == members.me or members.keeps(to):
            return None
        if (entry := roster.entries().get(to)) is None:
            raise self._no_key(to, "its record has not reached this robot. Try again after meeting the fleet")
        if entry.kind is Kind.ROBOT:
            return entry if upgrade.has_keys(to) else None
        keeper_id = members.invite.fleet.node_id(entry.keeper or "")
        if keeper := roster.keeper(to):
            return keeper if upgrade.is_ready(keeper_id) else None
        if upgrade.has_ended or keeper_id not in roster.entries():
            raise self._no_key(
                to,
                f"it was wired to {entry.keeper}, whose keys from then this robot does not have. "
                "If that robot has been removed or replaced, run `tines fleet wire`",
            )
        return None

    def _no_key(self, to: NodeId, why: str) -> TinesError:
        name = self._members.name_of(to)
        return TinesError(
            "unknown_name", f"mail for {name} cannot be made private, so it was not sent: {why}"
        )
