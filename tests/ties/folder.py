"""A real fleet folder and the copies that its keys sign, in the terms of Roster.tla."""

from tines.robot.identity.records import Kind
from tines.robot.identity.signatures import is_signed_by

THIEF, STOLEN, AUTHORITY, NOBODY = "x", "the thief", "the authority", "nobody"


class Folder:
    """`history` is the `Authority` as founded, and after each command. The thief has x's first keys."""

    def __init__(self, history):
        self.history, founded = history, history[0]
        made = {one for then in history for one in (*then.fleet.records, *then.heirs.values())}
        self.records = sorted(made, key=lambda record: record.serial)
        assert [record.serial for record in self.records] == list(range(1, len(made) + 1))
        self._stolen = founded.invite(THIEF).record
        self.names = {founded.fleet.node_id(record.name): record.name for record in self.records}
        self.names[founded.roster.authority] = AUTHORITY
        self._keys = {one.keys.sign: self._says(one) for one in self.records if one.keys}
        self._keys[founded.fleet.authority] = AUTHORITY
        self._signers = {}

    @property
    def constant(self):
        return [(one.kind.name.capitalize(), one.name, self._says(one)) for one in self.records]

    def signature(self, obs):
        """Its version, and the key that really made it, whether or not that key may."""
        if obs.sig is None:
            return 0, NOBODY
        if obs.sig.bytes not in self._signers:
            self._signers[obs.sig.bytes] = next(
                name for key, name in self._keys.items() if is_signed_by(obs, key)
            )
        return obs.sig.version, self._signers[obs.sig.bytes]

    def _says(self, record):
        if record.kind is not Kind.ROBOT:
            return record.keeper
        return STOLEN if record == self._stolen else record.name
