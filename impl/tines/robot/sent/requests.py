"""The requests of the socket protocol that send mail, call it back, and ask what became of it."""

from collections import defaultdict
from collections.abc import Callable

from tines.common.errors import TinesError
from tines.core.observation import NodeId
from tines.core.store import StoreDamaged, StoreError, StoreFull
from tines.robot.parts import Parts
from tines.robot.post.halves import Halves
from tines.robot.post.letter import MAX_NAME
from tines.robot.protocol import (
    PAGE,
    Message,
    ambiguous,
    check_content,
    failure,
    not_sent,
    read_bytes,
    read_content,
    read_cursor,
    read_flag,
    read_id,
    read_text,
)
from tines.robot.sent.entry import NO_TOKEN, Entry, token_of
from tines.robot.sent.outbox import Draft
from tines.robot.sent.outcome import GOALS, OUTCOMES, Outcome, cannot_learn
from tines.robot.store import explain
from tines.robot.views import page
from tines.robot.whereabouts import Whereabouts

MAX_LIFETIME_MS = 2**53 - 1
EVERYONE = "*"


def must_wait(request: Message, reply: Message) -> bool:
    """Whether this is an `outcome` or a `next_outcomes` that is to be asked again when there is news."""
    if request.get("op") == "next_outcomes":
        return reply.get("items") == [] and bool(request.get("after"))
    return reply.get("settled") is False


def _read_named(send: Message) -> tuple[bytes, bytes]:
    """The topic and the name of a file."""
    topic, name = read_bytes(send, "topic"), read_bytes(send, "name", b"")
    check_content(topic, b"")
    if len(name) > MAX_NAME:
        raise TinesError(
            "invalid", f"a file's name takes at most {MAX_NAME} bytes, and this one has {len(name)}"
        )
    return topic, name


class SentRequests:
    def __init__(self, robot: Parts) -> None:
        self._robot, self._office, self._ledger = robot, robot.sent, robot.sent.ledger
        self._by_token: defaultdict[bytes, dict[NodeId, Entry]] | None = None  # Read once for each batch.
        self.handlers: dict[str, Callable[[Message], Message]] = {
            "send": self._send,
            "upload": self._upload,
            "cancel": self._cancel,
            "sent": self._sent,
            "outcome": self._outcome,
            "next_outcomes": self._next_outcomes,
        }

    def most_seqs(self, send: Message) -> int:
        """How many sequence numbers it may take: two halves and a cancel for each recipient."""
        to = send.get("to")
        is_one = isinstance(to, str) and "," not in to and EVERYONE not in to
        return (3 if send.get("replace") else 2) * (1 if is_one else len(self._robot.members.names))

    def end_batch(self, *, is_kept: bool) -> None:
        """A flush has kept a batch of writes, or lost it."""
        self._by_token = None
        if not is_kept:  # The recipient might wait for the numbers that were lost.
            self._office.streams.begin_again()

    def _send(self, request: Message) -> Message:
        robot = self._robot
        robot.membership.check_may_write()
        topic, value = _read_named(request) if "upload" in request else read_content(request)
        recipients, lifetime = self._recipients(request.get("to")), request.get("lifetime_ms")
        if type(lifetime) is not int or not 0 < lifetime <= MAX_LIFETIME_MS:
            raise TinesError("invalid", "the lifetime must be a whole number of milliseconds, at least 1")
        token = token_of(
            read_text(request, "token", r"[ -~]{0,64}", "up to 64 characters of ASCII", default="")
        )
        stamp = robot.timeline.fleet_ms(robot.machine.now()) if robot.members.keys else None
        options = read_flag(request, "urgent"), read_flag(request, "replace")
        draft = Draft(topic, value, lifetime, stamp, token, *options)
        before = self._sent_with(token) if token != NO_TOKEN and request.get("retry") else {}
        if "upload" not in request:
            sent = [self._send_one(to, draft, before.get(to)) for to in recipients]
        elif before:
            sent = [self._send_again(to, draft, before.get(to)) for to in recipients]
        elif shortfall := robot.files.depot.sending.shortfall(request):
            return shortfall
        else:
            with robot.files.depot.sending.attached(request) as file:
                sent = [self._send_one(to, draft._replace(file=file), None) for to in recipients]
        for one in sent:
            if "id" in one:
                return {"id": one["id"], "sent": sent}
        raise TinesError(sent[0]["error"], sent[0]["message"])

    def _send_again(self, to: NodeId, draft: Draft, entry: Entry | None) -> Message:
        """A retry of a file, whose upload was used up by the first try."""
        if entry:
            return self._send_one(to, draft, entry)
        name = self._robot.members.name_of(to)
        return {"to": name} | failure(
            TinesError("invalid", f"the file was not sent to {name}: send it again")
        )

    def _upload(self, request: Message) -> Message:
        """With `to`, it fails as the `send` would, but before the bytes have been handed over."""
        if "to" in request:
            self._robot.membership.check_may_write()
            errors = []
            for to in (recipients := self._recipients(request["to"])):
                try:
                    self._office.sender.check_takes_files(to)
                except TinesError as error:
                    errors.append(error)
            if len(errors) == len(recipients):
                raise errors[0]
        return self._robot.files.depot.sending.upload(request)

    def _send_one(self, to: NodeId, draft: Draft, entry: Entry | None) -> Message:
        name = self._robot.members.name_of(to)
        try:
            entry, replaced = (entry, []) if entry else self._office.outbox.send(to, draft)
            if draft.file:
                self._robot.files.depot.sending.note_sent(entry.id)
        except StoreDamaged:
            raise
        except StoreFull as error:
            advice = (
                "Room returns as mail is handed on, done or expires; "
                "`tines status` shows what is held, and config.toml sets the quotas"
            )
            return {"to": name} | failure(TinesError("full", f"{error}, so this one was not sent. {advice}"))
        except StoreError as error:
            return {"to": name} | failure(explain(error))
        except TinesError as error:
            return {"to": name} | failure(error)
        if self._by_token is not None:
            self._by_token[draft.token][to] = entry
        sent: Message = {"to": name, "id": entry.id.hex(), "cannot_learn": cannot_learn(entry, name)}
        return sent | {"replaces": [one.id.hex() for one in replaced]} if replaced else sent

    def _recipients(self, to: object) -> list[NodeId]:
        """Each once, in the order named."""
        members, names = self._robot.members, to.split(",") if isinstance(to, str) else to
        if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
            raise TinesError(
                "invalid", '"to" must be a robot\'s name, several with commas or in a list, or "*"'
            )
        ids: list[NodeId] = []
        for name in map(str.strip, names):
            if name == EVERYONE:
                ids += (id for id in map(members.id_of, members.names) if id != members.me)
            else:
                ids.append(members.id_of(name))
        if not ids:
            raise TinesError(
                "unknown_name", 'this robot is the only member of its fleet, so "*" names nobody'
            )
        return list(dict.fromkeys(ids))

    def _sent_with(self, token: bytes) -> dict[NodeId, Entry]:
        if self._by_token is None:
            self._by_token = defaultdict(dict)
            for entry in self._ledger.recent():
                self._by_token[entry.token].setdefault(entry.to, entry)
        return self._by_token[token]

    def _cancel(self, request: Message) -> Message:
        entry = self._find(request)
        if not entry.is_called_back:
            self._robot.membership.check_may_write()
            self._office.outbox.cancel(entry)
        return Whereabouts(self._robot).outcome(entry)

    def _sent(self, request: Message) -> Message:
        members, whereabouts = self._robot.members, Whereabouts(self._robot)
        before = read_cursor(request, r"[0-9]{1,18}")
        wanted = read_text(
            request, "outcome", "|".join(OUTCOMES), f"one of {', '.join(OUTCOMES)}", default=""
        )
        names = read_text(request, "to", r"(?s).+", "a robot's name, or several with commas", default="")
        to = {members.id_of(name.strip(), may_be_past=True) for name in names.split(",")} if names else None

        def item(entry: Entry) -> Message | None:
            is_wanted = (not to or entry.to in to) and (not wanted or self._judge(entry).name == wanted)
            return whereabouts.outcome(entry) if is_wanted else None

        entries = self._ledger.newest_first(int(before) if before else None)
        return page((item(entry), str(entry.serial)) for entry in entries)

    def _outcome(self, request: Message) -> Message:
        goal = read_text(request, "until", "|".join(GOALS), f"one of {', '.join(GOALS)}", default="delivered")
        entry = self._find(request)
        return Whereabouts(self._robot).outcome(entry) | {"settled": self._judge(entry).has_settled(goal)}

    def _next_outcomes(self, request: Message) -> Message:
        # A wiped or restored store has another epoch, and counts its changes again.
        epoch = f"{self._robot.node.next_seq >> 32:x}"
        if not (cursor := read_cursor(request, r"[0-9a-f]{1,8}\.[0-9a-f]{1,15}")):
            return {"items": [], "after": f"{epoch}.{self._ledger.last_change:x}"}
        its_epoch, change = cursor.split(".")
        entries = self._ledger.changed_after(int(change, 16) if its_epoch == epoch else 0, PAGE)
        return {
            "items": list(map(Whereabouts(self._robot).outcome, entries)),
            "after": f"{epoch}.{entries[-1].change:x}" if entries else cursor,
        }

    def _judge(self, entry: Entry) -> Outcome:
        return Outcome(entry, self._office, self._robot.members)

    def _find(self, request: Message) -> Entry:
        start = read_id(request, "`tines sent` lists the ids")
        found = self._ledger.starting(start)
        if not found and len(start) == 32:
            found = self._ledger.starting(Halves(self._robot.store).parts_of(bytes.fromhex(start))[0].hex())
        if len(found) > 1:
            raise ambiguous(start)
        if not found:
            raise not_sent(start)
        return found[0]
