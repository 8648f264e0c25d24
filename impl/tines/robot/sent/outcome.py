"""What an entry amounts to. None of it is a guess: it takes a mark, the clock, or a copy's own fate."""

from tines.core.slip import Mark
from tines.robot.members import Members
from tines.robot.protocol import Message, bytes_field
from tines.robot.sent.entry import Entry, Way
from tines.robot.sent.office import SentOffice

OUTCOMES = "pending", "delivered", "done", "cancelled", "expired"
GOALS = "delivered", "done", "cancel"

_PLAIN = (
    "so this is plain mail: this robot hears that it arrived only if it hands it to {to} itself, and never "
    "that it was done. It is not kept in order, a cancel stops only this robot's copy, and it may not stay "
    "urgent past this robot"
)
_CANNOT_LEARN = {
    Way.SEALED_FOR_A_BOARD: "{to} is a board: its keeper reports when it has taken the message, but never "
    "that it was done. Order and cancels hold only as far as the keeper",
    Way.TO_ITS_OWN_BOARD: "{to} is a board: this robot hears when it has taken the message, but never "
    "that it was done. It is not kept in order, and cannot be cancelled once it has gone down the wire",
    Way.TO_ONE_WITHOUT_KEYS: "{to} runs 1.0 or has no keys yet, " + _PLAIN,
    Way.WITHOUT_KEYS: "this robot has no keys until `tines fleet upgrade`, " + _PLAIN,
    Way.BY_1_0: "it was sent by 1.0, " + _PLAIN,
}


class Outcome:
    """One entry's, as of when this was made."""

    def __init__(self, entry: Entry, office: SentOffice, members: Members) -> None:
        self.entry, self._ages = entry, office.ages
        self._to = members.name_of(entry.to)
        self._is_live = office.ages.left_ms(entry) >= 0
        self._cut_off = _why_cut_off(entry, office, members)

    @property
    def name(self) -> str:
        """One of `OUTCOMES`."""
        if self.entry.is_cancelled:
            return "cancelled"
        if self.entry.has_arrived:
            return "done" if self.entry.mark is Mark.DONE else "delivered"
        return "pending" if self._is_live else "expired"

    @property
    def cancel(self) -> str | None:
        """How calling it back has gone."""
        entry = self.entry
        if not (entry.is_called_back or entry.mark in (Mark.CANCELLED, Mark.WITHDRAWN)):
            return None
        if entry.is_cancelled:
            return "in_time"
        if entry.mark and not entry.has_arrived:
            return "unknown"
        if entry.mark > Mark.DELIVERED or (entry.mark and entry.way is not Way.SEALED):
            return "too_late"
        return "chasing" if entry.gets_word and self._may_hear_more() else "unknown"

    @property
    def cannot_learn(self) -> str | None:
        return self._cut_off or cannot_learn(self.entry, self._to)

    def has_settled(self, goal: str) -> bool:
        """Whether it has got as far as one of `GOALS`, or no word that it has is to be waited for."""
        entry = self.entry
        if entry.is_cancelled or entry.mark > Mark.DELIVERED or not self._may_hear_more():
            return True
        if goal == "cancel":
            return self.cancel not in (None, "chasing")
        if goal == "done":
            return entry.way not in (Way.SEALED, Way.TO_ITSELF)
        return bool(entry.mark) or (not entry.gets_word and (entry.is_called_back or entry.is_given_up))

    def fields(self, whereabouts: str | None) -> Message:
        """`whereabouts` says what holds up its copy here, if there is one."""
        entry, name, age_ms = self.entry, self.name, self._ages.likely_age_ms(self.entry)
        return {
            "id": entry.id.hex(),
            "to": self._to,
            **(bytes_field("topic", entry.topic) if entry.topic else {"topic": None}),
            "outcome": name,
            "may_have_arrived": name == "expired" and not entry.never_left,
            "expired_unread": entry.mark is Mark.UNREAD,
            "cancel": self.cancel,
            "replaced_by": entry.replaced_by and entry.replaced_by.hex(),
            "urgent": entry.is_urgent,
            "age_ms": age_ms,
            "remaining_ms": max(0, entry.lifetime_ms - age_ms),
            "cannot_learn": self.cannot_learn,
            "why": self._why(whereabouts),
        }

    def _may_hear_more(self) -> bool:
        return self._is_live and not self._cut_off

    def _why(self, whereabouts: str | None) -> str:
        entry, to, cancel = self.entry, self._to, self.cancel
        verb = "replaced" if entry.replaced_by else "cancelled"
        if entry.is_cancelled and entry.mark:
            return f"{verb} in time: no program on {to} was handed it"
        if entry.is_cancelled and self._cut_off and not entry.is_called_back:
            return f"given up here, because {self._cut_off}"
        if entry.is_cancelled:
            return f"{verb if entry.is_called_back else 'given up here'} before it left this robot"
        if entry.mark and not entry.has_arrived:
            return f"{verb} after its keeper had put it on the wire, so {to} may have it"
        if entry.mark is Mark.WITHDRAWN:
            return f"{verb} too late: it has left {to}'s inbox, but a program may have been handed it"
        story = self._story(whereabouts)
        if cancel == "chasing":
            so_far = f"; it had {story}" if entry.mark else ""
            return f"being {verb}: waiting for {to} to say if that is in time{so_far}"
        if cancel == "unknown":
            rest = f"; {story}" if entry.mark or not self._is_live else f": another copy may still reach {to}"
            return f"{verb} here, with no word whether that was in time{rest}"
        return f"{verb} too late: {story}" if cancel else story

    def _story(self, whereabouts: str | None) -> str:
        entry, to = self.entry, self._to
        if entry.mark is Mark.DONE:
            return "done" if entry.way is Way.TO_ITSELF else f"reached {to}, and was done"
        if entry.mark is Mark.UNREAD:
            return "expired unread: it reached the inbox, and was never done"
        if entry.mark and entry.way is Way.TO_ITSELF:
            return "waiting for `tines done`" if self._is_live else "it arrived here, and has expired"
        if entry.mark:
            return f"reached {to}'s inbox, where it may not have been read"
        if self._is_live:
            return whereabouts or f"no copy is left here, and there is no word from {to} yet"
        if entry.never_left:
            return "expired before it left this robot"
        return f"expired with no word from {to}: it may have arrived"


def cannot_learn(entry: Entry, to: str) -> str | None:
    """What follows from the way that it was sent."""
    sentence = _CANNOT_LEARN.get(entry.way)
    return sentence and sentence.format(to=to)


def _why_cut_off(entry: Entry, office: SentOffice, members: Members) -> str | None:
    """Why no more word of it will count, if none will."""
    if entry.way is Way.TO_ITSELF or entry.mark > Mark.DELIVERED:
        return None
    to, record = members.name_of(entry.to), members.roster.entries().get(entry.to)
    if members.roster.is_removed(entry.to):
        return f"{to} was removed from the fleet"
    if entry.stream and record and record.serial > entry.key:
        return f"{to} now goes by other keys"
    if entry.stream and office.streams.is_doubted(entry.to, entry.stream):
        return f"this robot seems to run from a restored snapshot, so {to}'s receipts may be for other mail"
    return None
