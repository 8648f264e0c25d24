"""Sending mail: whether it goes in an envelope, and putting it in one."""

from collections import Counter
from functools import cached_property

from tines.common.errors import TinesError
from tines.core.envelope import STREAM_BYTES, TOPIC, Envelope, Label, Part, cut, info
from tines.core.observation import NodeId, ObservationId
from tines.robot.host import NodeHost
from tines.robot.identity.records import Kind, Record
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.post.letter import Letter
from tines.robot.store import RobotStore


class Sender:
    """Each start has a stream of its own, so no rollback can repeat a number."""

    def __init__(self, store: RobotStore, members: Members, host: NodeHost, machine: Machine) -> None:
        self._store, self._members, self._host = store, members, host
        self._machine = machine
        self._numbers: Counter[NodeId] = Counter()

    def send(
        self, to: NodeId, topic: bytes, value: bytes, lifetime_ms: int, observed_at: int | None = None
    ) -> ObservationId:
        """The message's id. It takes up to two sequence numbers, and is durable after the next flush.

        Raises `StoreError` or `TinesError`, and then no part of it is sent.
        """
        members, store, letter = self._members, self._store, Letter(topic, value).to_bytes()

        def write(topic: bytes, payload: bytes, parts: int = 1) -> ObservationId:
            node, now = self._host.node, self._machine.now()
            return node._send(to, topic, payload, lifetime_ms, now, observed_at, parts=parts)

        def write_part(part: Part, rest: bytes) -> ObservationId:
            id = write(TOPIC, Envelope(part, label, rest).to_bytes(), 2 if part is Part.TAIL else 1)
            store.set_annex(id, letter)  # For the status, for as long as either part is here.
            return id

        if (reader := self._reader_for(to)) is None or reader.keys is None:
            id = write(topic, value)
            if members.keeps(to) and members.upgrade.is_ready(members.me):
                store.set_annex(id, letter)  # By this the router keeps it here, should the board be moved.
            return id
        label = Label(0, self._stream, self._numbers[to] + 1, members.roster.entries()[to].serial)
        first, last = cut(label, self._machine.seal(reader.keys.mail, info(members.me, to, label), letter))
        if last:
            id = write_part(Part.HEAD, write_part(Part.TAIL, last) + first)
        else:
            id = write_part(Part.WHOLE, first)
        self._numbers[to] = label.number
        return id

    @cached_property
    def _stream(self) -> bytes:
        return self._machine.random_bits(8 * STREAM_BYTES).to_bytes(STREAM_BYTES, "big")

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
