"""What the fleet's folder holds: the key that signs records, and each robot's secret."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tines.core.backports import Self
from tines.robot.identity.keys import KEY_BYTES, Keys, PublicKeys
from tines.robot.identity.records import Kind, Record
from tines.robot.identity.roster import AUTHORITY, Roster
from tines.robot.invite import Fleet, Invite

_MOST_SETTLED = 256
_RECORDS_IN_ALL_INVITES = 2**18
"""Every record in every invite would be gigabytes in the largest fleet. The rest spread as facts."""

RandomBytes = Callable[[int], bytes]


def public_keys(secret: bytes, is_board: bool) -> PublicKeys:
    """Those that a member's record gives."""
    keys = Keys(secret).public
    return keys.of_a_board() if is_board else keys


@dataclass(frozen=True)
class Authority:
    """Each change gives a new one. Names are as the fleet spells them, and the caller has checked them.

    The serials of a change start no lower than its `clock`. If that is the time in seconds, a folder that is
    restored from a backup uses none twice.
    """

    fleet: Fleet
    secret: bytes = field(repr=False)
    secrets: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Each present robot's and keyed board's, by name."""
    heirs: Mapping[str, Record] = field(default_factory=dict)
    """By robot. Only its own invite has one."""
    serial: int = 0
    """The last that was used."""

    @classmethod
    def over(
        cls,
        fleet: Fleet,
        random_bytes: RandomBytes,
        keepers: Mapping[str, str],
        *,
        is_new: bool,
        keyed_boards: Sequence[str] = (),
    ) -> Self:
        """Give keys to a fleet that has none. Unless it is new, that begins its upgrade from 1.0."""
        secret, robots = random_bytes(KEY_BYTES), [name for name in fleet.members if name not in fleet.boards]
        fleet = replace(fleet, authority=Keys(secret).public.sign, awaited=() if is_new else tuple(robots))
        made = cls(fleet, secret)._give_keys(robots, random_bytes, 0, keyed_boards)
        made = made._issue([Record(Kind.BOARD, 0, board, keeper=keepers[board]) for board in fleet.boards], 0)
        if fleet.removed:
            made = made._issue([Record(Kind.REMOVAL, 0, name, is_early=True) for name in fleet.removed], 0)
        settled = made.serial if len(robots) <= _MOST_SETTLED else 0
        made = replace(made, fleet=replace(made.fleet, settled=settled))
        return made._name_heirs() if fleet.removed else made

    @cached_property
    def roster(self) -> Roster:
        """Its records, but for those of heirs."""
        return Roster(self.fleet, self.fleet.records)

    def with_robots(
        self, names: Sequence[str], random_bytes: RandomBytes, clock: int, *, as_boards: bool = False
    ) -> Self:
        """Add robots, or boards with keys. A name that was removed comes back with new keys."""
        made = replace(self, fleet=self.fleet.with_added(names))
        return made._give_keys(names, random_bytes, clock, names if as_boards else ())

    def with_boards(self, keepers: Mapping[str, str], clock: int) -> Self:
        """Add boards, or give them other keepers."""
        new = [board for board in keepers if board not in self.fleet.boards]
        records = [Record(Kind.BOARD, 0, board, keeper=keeper) for board, keeper in keepers.items()]
        return replace(self, fleet=self.fleet.with_added(new, as_boards=True))._issue(records, clock)

    def boards_of(self, robots: Sequence[str]) -> list[str]:
        """Those that are wired to any of these."""
        return [entry.name for entry in self.roster.entries().values() if entry.keeper in robots]

    def without(self, names: Sequence[str], clock: int) -> Self:
        """Remove members, and the boards that are wired to them."""
        leaving = list(dict.fromkeys((*names, *self.boards_of(names))))
        secrets = {name: secret for name, secret in self.secrets.items() if name not in leaving}
        made = replace(self, fleet=self.fleet.without(leaving), secrets=secrets)
        return made._issue([Record(Kind.REMOVAL, 0, name) for name in leaving], clock)._name_heirs()

    def with_upgrade_ended(self, clock: int) -> Self:
        """Wait no longer for the robots that have yet to get their keys."""
        return self._issue([Record(Kind.END, 0)], clock)

    def invite(self, name: str) -> Invite:
        """A present robot's, or what a keyed board's identity is made from."""
        fleet, spreading = self.fleet, self._spreading_robots
        if len(spreading) > (room := _RECORDS_IN_ALL_INVITES // len(self.secrets)):
            own = self.roster.robot(fleet.node_id(name))
            left_out = {record.serial for record in spreading[room:] if record != own}
            fleet = replace(fleet, records=tuple(r for r in fleet.records if r.serial not in left_out))
        return Invite(name, fleet, self.secrets[name], self.heirs.get(name))

    @cached_property
    def _spreading_robots(self) -> list[Record]:
        return [r for r in self.fleet.records if r.kind is Kind.ROBOT and r.serial > self.fleet.settled]

    def _give_keys(
        self, names: Sequence[str], random_bytes: RandomBytes, clock: int, boards: Sequence[str]
    ) -> Self:
        secrets = {name: random_bytes(KEY_BYTES) for name in names}
        records = [Record(Kind.ROBOT, 0, name, public_keys(secrets[name], name in boards)) for name in names]
        return replace(self, secrets={**self.secrets, **secrets})._issue(records, clock)

    def _name_heirs(self) -> Self:
        records = self._numbered([Record(Kind.HEIR, 0, name) for name in self.fleet.robots], 0)
        heirs = {record.name: record for record in records}
        return replace(self, heirs=heirs, serial=self.serial + len(records))

    def _issue(self, drafts: Sequence[Record], clock: int) -> Self:
        if not (records := self._numbered(drafts, clock)):
            return self
        roster = Roster(self.fleet, (*self.fleet.records, *records))
        entries = {entry.serial for entry in roster.entries().values()}
        kept = tuple(r for r in roster if r.kind not in (Kind.ROBOT, Kind.BOARD) or r.serial in entries)
        return replace(self, fleet=replace(self.fleet, records=kept), serial=records[-1].serial)

    def _numbered(self, drafts: Sequence[Record], clock: int) -> list[Record]:
        me, keys = self.fleet.node_id(AUTHORITY), Keys(self.secret)
        numbered = enumerate(drafts, start=max(self.serial + 1, clock))
        return [replace(draft, serial=serial).signed(me, keys) for serial, draft in numbered]
