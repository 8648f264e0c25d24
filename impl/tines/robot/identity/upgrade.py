"""How far a fleet that 1.0 made has got with its upgrade, by what each of its robots has said."""

from tines.core.observation import NodeId, Observation
from tines.robot.identity.records import Record
from tines.robot.identity.roster import Roster
from tines.robot.identity.signatures import BY_OBSERVER
from tines.robot.invite import Fleet
from tines.robot.notes import Notes
from tines.robot.protocol import RESERVED

TOPICS = RESERVED + b"upgrade/"
_FORMAT = 1
_NOTE, _BOARDS_NOTE = "upgrade", "upgrade/boards"


def statement(name: str, *, is_ready: bool) -> tuple[bytes, bytes]:
    """The topic and the value by which a robot says that it has its keys."""
    return TOPICS + name.lower().encode(), bytes((_FORMAT, is_ready))


class Upgrade:
    """Without an authority it has not begun, and so has not ended."""

    def __init__(self, fleet: Fleet, roster: Roster, notes: Notes) -> None:
        self._roster, self._notes = roster, notes
        self._has_begun = fleet.authority is not None
        self._awaited = {fleet.node_id(name): name for name in fleet.awaited}
        self._said: dict[str, bool] = dict(notes.note(_NOTE) or {})  # By name, whether it is ready.
        self._is_all_ready = not self._waiting_for()
        self._met = set(notes.note(_BOARDS_NOTE) or ())
        self.statements: dict[NodeId, Observation] = {}
        """The last of each robot's that has been heard since this was made, as it is passed on."""
        self._signers: dict[NodeId, Record | None] = {}  # Of those.
        self.changes = 0
        """Goes up with each statement that is news."""

    @property
    def has_ended(self) -> bool:
        """Whether everything must now be signed, and every peer named."""
        return self._has_begun and (self._is_all_ready or self._roster.ends_upgrade)

    @property
    def waiting_for(self) -> list[str]:
        """The robots that are not known to be ready."""
        return [] if self.has_ended else self._waiting_for()

    def standing_statements(self) -> list[Observation]:
        """Those whose robots still have the keys that signed them."""
        return [
            fact for who, fact in self.statements.items() if self._roster.robot(who) == self._signers[who]
        ]

    def awaits(self, member: NodeId) -> bool:
        """Whether it is a robot that has its part to say."""
        return member in self._awaited

    def meet(self, board: NodeId) -> None:
        """A board that this robot keeps has spoken on its wire."""
        if not self.has_ended:
            self._met.add(board.hex())

    def has_met(self, board: NodeId) -> bool:
        """Whether it has since this robot got its keys."""
        return board.hex() in self._met

    def has_keys(self, member: NodeId) -> bool:
        """Whether a robot is known to have joined with its keys."""
        name = self._awaited.get(member)
        if name is None or self.has_ended:
            return self._roster.robot(member) is not None
        return name in self._said

    def is_ready(self, member: NodeId) -> bool:
        """Whether it is also known to have met its boards."""
        name = self._awaited.get(member)
        return self.has_keys(member) and (name is None or self.has_ended or self._said[name])

    def hear(self, fact: Observation) -> None:
        """Take in a fact that its observer has signed, in case it is a statement."""
        if (
            (name := self._awaited.get(fact.observer)) is None
            or not fact.sig
            or fact.sig.version != BY_OBSERVER
        ):
            return
        last = self.statements.get(fact.observer)
        for is_ready in (False, True):
            is_news = last is None or fact.payload > last.payload
            if is_news and (fact.topic, fact.payload) == statement(name, is_ready=is_ready):
                self.statements[fact.observer] = fact.with_age(0)
                self._signers[fact.observer] = self._roster.robot(fact.observer)
                self._said[name] = self._said.get(name) or is_ready
                self._is_all_ready = not self._waiting_for()
                self.changes += 1

    def save(self) -> None:
        """Note what has been said, for the next flush."""
        if self._said and self._notes.note(_NOTE) != self._said:
            self._notes.set_note(_NOTE, dict(self._said))
        if self._met:
            self._notes.set_note(_BOARDS_NOTE, sorted(self._met))

    def _waiting_for(self) -> list[str]:
        return [name for name in self._awaited.values() if not self._said.get(name)]
