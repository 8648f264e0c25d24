"""Who is in the fleet: what the invite says, and what has been heard since."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from tines.common.errors import TinesError
from tines.core.boards import Boards
from tines.core.observation import NodeId, Observation
from tines.core.store import best_effort
from tines.robot.identity.records import TOPICS, Kind, Record
from tines.robot.identity.roster import AUTHORITY, Roster
from tines.robot.identity.upgrade import Upgrade
from tines.robot.invite import Fleet, Invite
from tines.robot.later_names import LaterNames
from tines.robot.machine import Machine
from tines.robot.store import RobotStore

_NOTES = "roster/"


class _Directory(NamedTuple):
    present: Mapping[str, str]
    """By their names in lower case."""
    by_id: Mapping[NodeId, str]
    """Past members too."""


def heard_records(store: RobotStore) -> dict[str, Record]:
    """By their notes. They were checked as they came, and are believed from then on."""
    return {key: Record.from_bytes(bytes.fromhex(store.note(key))) for key in store.note_keys(_NOTES)}


def recover_records(store: RobotStore, fleet: Fleet) -> None:
    """For a salvage, which may save a record's fact and lose its note. No peer would send it again."""
    roster = Roster(fleet, (*fleet.records, *heard_records(store).values()))
    for fact in [fact for topic in list(store.topics(TOPICS, 0)) for fact in store.facts_of(topic, 0)]:
        if (record := Record.in_fact(fact)) and roster.is_authentic(record) and roster.add(record):
            _note(store, record)


def _key(record: Record) -> str:
    return f"{_NOTES}{record.kind:d}/{record.name.lower()}"


def _note(store: RobotStore, record: Record) -> None:
    if store.note(key := _key(record)) != (text := record.to_bytes().hex()):
        store.set_note(key, text)


class Members:
    """A new invite replaces `roster`, `upgrade` and `keys`, so keep none of them.

    Records that the invite lacks are kept in notes, beyond the reach of trimming.
    """

    def __init__(self, invite: Invite, store: RobotStore, machine: Machine) -> None:
        self._store = store
        self._machine, self._now = machine, machine.now
        self._heard = heard_records(store)
        self._earlier_changes = 0
        self._take_up(invite)

    def accept(self, invite: Invite) -> None:
        """Go by this invite from now on."""
        with best_effort():
            self.save()
        self._earlier_changes = self.changes + 1
        self._take_up(invite)

    @property
    def changes(self) -> int:
        """Goes up whenever the invite, the roster or the upgrade does."""
        return self._earlier_changes + self.roster.changes + self.upgrade.changes

    @property
    def names(self) -> list[str]:
        """The present members."""
        return sorted(self._directory().present.values(), key=str.lower)

    @property
    def is_shut_out(self) -> bool:
        """Whether this robot has heard of its own removal."""
        return self.keys is not None and self.roster.robot(self.me) != self.invite.record

    def name_of(self, node: NodeId) -> str:
        """A member's name, past or present, or else the id in hex."""
        return self._directory().by_id.get(node) or node.hex()

    def id_of(self, name: str, *, may_be_past: bool = False) -> NodeId:
        """The id of a member."""
        directory = self._directory()
        if name.lower() in directory.present:
            return self.invite.fleet.node_id(name)
        gone = name != AUTHORITY and name.lower() in map(str.lower, directory.by_id.values())
        if gone and may_be_past:
            return self.invite.fleet.node_id(name)
        problem = f"{name} has been removed from the fleet" if gone else f"no robot is called {name[:40]!r}"
        raise TinesError("unknown_name", f"{problem}. The known ones are {', '.join(self.names)}")

    def keeps(self, board: NodeId) -> bool:
        """Whether it is a board that is wired to this robot."""
        keeper = self.roster.keeper(board)
        return keeper is not None and keeper == self.invite.record

    def is_board(self, member: NodeId) -> bool:
        """With keys or without."""
        return member in self._boards.keyless or member in self._boards.keyed

    def was_told_by_invite(self, record: Record | None) -> bool:
        """Whether its invite has this record, and it had not heard of it before."""
        return record in self.invite.fleet.records and record not in self._heard.values()

    def hear(self, fact: Observation) -> None:
        """Take in one of tines' own facts, which is rightly signed."""
        if fact.observer != self.roster.authority:
            self.upgrade.hear(fact)
            with best_effort():
                self.upgrade.save()
        elif record := Record.in_fact(fact):
            self.add(record)
            # A failed flush may have taken its note back, and a fact that is stored is never heard again.
            if self._heard.get(_key(record)) == record:
                with best_effort():
                    _note(self._store, record)

    def add(self, record: Record) -> None:
        """Take in a record that is known to be authentic."""
        if self.roster.add(record):
            member = self.invite.fleet.node_id(record.name)
            if (
                record.kind is not Kind.ROBOT
                or record.is_keyed_board
                or any(member in some for some in self._boards)
            ):
                self._list_boards()
            self._heard[_key(record)] = record
            with best_effort():
                _note(self._store, record)

    def learn(self) -> None:
        """Take in the names that robots without keys have listed."""
        if not self.upgrade.has_ended:
            self._later.learn()

    def save(self) -> None:
        """Note what has been heard, for the next flush. A failed one may have taken it back."""
        self._later.save()
        self.upgrade.save()
        for record in self._heard.values():
            _note(self._store, record)

    def unlisted_names(self, max_age_ms: int | None) -> list[tuple[bytes, bytes]]:
        """The topics and values to publish, so that robots without keys learn of later members."""
        return [] if self.upgrade.has_ended else self._later.unannounced(max_age_ms)

    def _take_up(self, invite: Invite) -> None:
        fleet = invite.fleet
        self.invite, self.me = invite, invite.node_id
        self.keys = None if invite.secret is None else self._machine.keys_of(invite.secret)
        records = (*fleet.records, *self._heard.values()) if fleet.authority else ()
        self.roster = Roster(fleet, records, self._machine.verifies)
        self.upgrade = Upgrade(fleet, self.roster, self._store)
        self._later = LaterNames(fleet, self._store, self._now)
        self._indexed: tuple[object, _Directory] | None = None
        self._list_boards()

    def _list_boards(self) -> None:
        fleet, entries = self.invite.fleet, self.roster.entries()

        def listed(names: Iterable[str], kind: Kind) -> frozenset[NodeId]:
            by_invite = {*map(fleet.node_id, names)} - entries.keys()
            return frozenset(by_invite | {member for member, entry in entries.items() if entry.kind is kind})

        keyless = listed(fleet.boards, Kind.BOARD)
        keyed = frozenset(member for member, entry in entries.items() if entry.is_keyed_board)
        self._boards = Boards(keyless, keyed, keyless | listed(fleet.removed, Kind.REMOVAL))
        self._store.know_boards(self._boards)

    def _directory(self) -> _Directory:
        fleet = self.invite.fleet
        if fleet.authority is None:
            self._later.learn()
        version = self.roster.changes if fleet.authority else self._later.names
        if self._indexed is None or self._indexed[0] != version:
            made = self._by_roster() if fleet.authority else _by_lists(fleet, self._later.names)
            self._indexed = version, made
        return self._indexed[1]

    def _by_roster(self) -> _Directory:
        listed = _by_lists(self.invite.fleet, frozenset(self.invite.fleet.added))
        present, by_id = dict(listed.present), {**listed.by_id, self.roster.authority: AUTHORITY}
        for member, entry in self.roster.entries().items():
            by_id[member] = present[entry.name.lower()] = entry.name
            if entry.kind is Kind.REMOVAL:
                del present[entry.name.lower()]
        return _Directory(present, by_id)


@lru_cache(maxsize=2)  # All the robots of a simulated fleet share one.
def _by_lists(fleet: Fleet, later: frozenset[str]) -> _Directory:
    present = (*fleet.founders, *sorted(later))
    by_id = {fleet.node_id(name): name for name in (*fleet.removed, *present)}
    return _Directory({name.lower(): name for name in present}, by_id)
