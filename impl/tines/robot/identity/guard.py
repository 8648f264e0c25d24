"""What a robot with keys takes, and from whom. The tables of docs/identity.md are its two main methods."""

from tines.core.envelope import envelope_of, is_envelope
from tines.core.guard import Source, Standing
from tines.core.observation import NodeId, Observation
from tines.robot.identity.keys import Keys
from tines.robot.identity.roster import Roster
from tines.robot.identity.signatures import BY_OBSERVER, VOUCHED, signed
from tines.robot.identity.upgrade import TOPICS as STATEMENTS
from tines.robot.identity.witnesses import Witnesses
from tines.robot.members import Members
from tines.robot.protocol import RESERVED

CAUSES = {
    "forged": "a fact or message in a name that its signer may not use, or changed since it was signed",
    "unsigned": "a fact or message that nobody vouches for, as from a robot or a board that is not set up",
    "unknown": "from a member whose record has not come yet, or vouched for by a robot that is not known to "
    "be its keeper or heir. That is usual while word of a change spreads, and it is then fetched again",
    "removed": "from or for a robot that has been removed from the fleet",
    "unreadable": "private mail for this robot or its board that does not open: it was made by a later "
    "release, or for keys that this robot does not have",
    "stale_mail": "a message that has outlived its lifetime, though its carrier says that it has not",
    "impostor": "a frame in a name that its sender has not proved. If a board on this robot's wire "
    "sent it, run `tines fleet wire`",
}
"""What each cause of distrust means."""


def is_for_the_removed(mail: Observation, roster: Roster) -> bool:
    """Whether its recipient is out, or has other keys than it was sealed to. Give it `stored_mail`."""
    if mail.dest is None or (entry := roster.entries().get(mail.dest.to)) is None:
        return False
    envelope = envelope_of(mail)
    return roster.is_removed(mail.dest.to) or (envelope is not None and envelope.label.key < entry.serial)


class RosterGuard:
    """It is the node's `Guard`."""

    def __init__(self, members: Members, keys: Keys, witnesses: Witnesses) -> None:
        self._members, self._keys, self._witnesses = members, keys, witnesses

    def sign(self, obs: Observation) -> Observation:
        return signed(obs, self._keys)

    def standing(self, peer: NodeId, *, is_wired: bool) -> Standing:
        members = self._members
        roster, upgrade = members.roster, members.upgrade
        if is_wired and members.keeps(peer):
            upgrade.meet(peer)
            return Standing.OWN_BOARD
        if not (upgrade.has_ended or roster.is_removed(peer) or upgrade.has_keys(peer)):
            return Standing.BELIEVED
        return Standing.CARRIER if is_wired and roster.robot(peer) else Standing.IMPOSTOR

    def check(self, obs: Observation, encoding: bytes | None, source: Source) -> Observation | str:
        members = self._members
        if obs.dest and is_for_the_removed(obs, members.roster):
            return "removed"
        if obs.sig is not None and members.roster.voucher(obs, encoding):
            return self._heed(obs, is_by_observer=obs.sig.version == BY_OBSERVER)
        if obs.sig is None and source.standing is Standing.OWN_BOARD and source.peer == obs.observer:
            return signed(obs, self._keys, VOUCHED)
        return self._objection(obs) or obs

    def _heed(self, obs: Observation, *, is_by_observer: bool) -> Observation | str:
        """Learn from one that is rightly signed. What an heir signs says nothing of its observer."""
        members, witnesses = self._members, self._witnesses
        ends_here = obs.dest is not None and (obs.dest.to == members.me or members.keeps(obs.dest.to))
        if ends_here and witnesses.is_stale(obs):
            return "stale_mail"
        if is_by_observer:
            witnesses.note(obs)
            if ends_here:
                witnesses.save_with(obs)
            elif obs.dest is None and obs.topic.startswith(RESERVED):
                members.hear(obs)
        return obs

    def _objection(self, obs: Observation) -> str | None:
        """To an observation for which nobody vouches."""
        roster = self._members.roster
        if obs.observer == roster.authority:
            return "forged"
        if roster.was_expelled(obs.observer):
            return "removed"
        if obs.sig is not None:
            is_present = obs.observer in roster.entries() and not roster.is_removed(obs.observer)
            # Only records say who may vouch, and an honest peer may have heard more or fewer of them.
            return "forged" if is_present and obs.sig.version != VOUCHED else "unknown"
        if is_envelope(obs) or (obs.dest is None and obs.topic.startswith(STATEMENTS)):
            return "forged"
        return "unsigned" if self._members.upgrade.has_ended else None
