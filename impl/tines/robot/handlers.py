"""The answer to each request. The service and the commands that find it down share these."""

from collections.abc import Callable, Sequence
from itertools import groupby

from tines.common.errors import TinesError
from tines.core.store import MailState, StoreDamaged, StoreError
from tines.robot import status
from tines.robot.identity.set_aside import PLACE
from tines.robot.inbox.cursors import PAGE_CURSOR, MailCursor, place_of_page
from tines.robot.parts import Parts
from tines.robot.protocol import (
    MAX_REQUEST_BYTES,
    VERSION,
    Message,
    ambiguous,
    check_content,
    failure,
    read_bytes,
    read_content,
    read_count,
    read_cursor,
    read_flag,
    read_id,
    read_text,
)
from tines.robot.sent.requests import SentRequests
from tines.robot.store import explain
from tines.robot.views import Views, page
from tines.robot.whereabouts import Whereabouts

_CLOSE_IT_THERE = "close it on {to}, or give its whole id to stop carrying it here"
_WHERE_IDS_ARE = "`tines inbox` and `tines status` list the ids"


def is_write(request: Message) -> bool:
    """Whether its reply must wait for a flush."""
    return request.get("op") in ("put", "delete", "keep", "send", "cancel", "done")


def needs_outcomes(request: Message) -> bool:
    """Whether its reply goes by what became of this robot's mail."""
    return request.get("op") in ("send", "cancel", "sent", "outcome", "next_outcomes", "held", "message")


class Handlers:
    """Turns requests into replies. Only `StoreDamaged` comes out as an exception."""

    def __init__(
        self, robot: Parts, views: Views, reload: Callable[[], None], heed_members: Callable[[], None]
    ) -> None:
        self._robot = robot
        self._now = robot.machine.now
        self._views = views
        self._reload_robot, self._heed_members = reload, heed_members
        self._sent = SentRequests(robot)
        self._handlers: dict[str, Callable[[Message], Message]] = {
            "hello": self._hello,
            "put": self._put,
            "delete": self._delete,
            "keep": self._keep,
            "keep_rules": self._keep_rules,
            "get": self._get,
            "export": self._export,
            "history": self._history,
            "next_facts": self._next_facts,
            **self._sent.handlers,
            "inbox": self._inbox,
            "next_mail": self._next_mail,
            "read_file": self._read_file,
            "incoming": self._incoming,
            "done": self._done,
            "status": self._status,
            "fleet": self._fleet,
            "metrics": self._metrics,
            "held": self._held,
            "message": self._message,
            "vouch": self._vouch,
            "set_aside": self._set_aside,
            "reload": self._reload,
            "carry": self._carry,
        }

    def answer(self, requests: Sequence[Message]) -> list[Message]:
        """The replies, in order. Each run of writes shares one flush, and succeeds only if that does."""
        replies: list[Message] = []
        for writes, group in groupby(requests, is_write):
            run = list(group)
            replies += self._write(run) if writes else map(self._answer_one, run)
        return replies

    def _write(self, requests: list[Message]) -> list[Message]:
        replies: list[Message] = []
        try:
            self._robot.host.reserve(sum(map(self._most_seqs, requests)))
            with self._robot.host.transaction():
                replies = [self._answer_one(request) for request in requests]
                self._robot.sent.cancels.write()
        except StoreDamaged:
            raise
        except StoreError as error:
            self._sent.end_batch(is_kept=False)
            self._robot.activity.note_storage(error)
            refusal = failure(explain(error))
            return [r if "error" in r else refusal for r in replies] or [refusal] * len(requests)
        self._sent.end_batch(is_kept=True)
        self._robot.activity.note_storage(None)
        if scribe := self._robot.store.scribe:
            for request, reply in zip(requests, replies, strict=True):
                scribe.note_reply(request, reply)
        return replies

    def _most_seqs(self, request: Message) -> int:
        return self._sent.most_seqs(request) if request["op"] == "send" else int(request["op"] != "done")

    def _answer_one(self, request: Message) -> Message:
        try:
            op = request.get("op")
            if not isinstance(op, str) or op not in self._handlers:
                raise TinesError(
                    "invalid",
                    f'a request is a line of at most {MAX_REQUEST_BYTES} bytes, a JSON object whose "op" '
                    f"is one of watch, {', '.join(self._handlers)}",
                )
            return self._handlers[op](request)
        except TinesError as error:
            return failure(error)
        except StoreDamaged:
            raise
        except StoreError as error:
            return failure(explain(error))

    def _hello(self, request: Message) -> Message:
        if request.get("protocol") != VERSION:
            raise TinesError(
                "version", f"this service speaks socket protocol {VERSION}: use a client of the same release"
            )
        return {"protocol": VERSION, "name": self._robot.members.invite.name}

    def _put(self, request: Message) -> Message:
        return self._publish(*read_content(request))

    def _delete(self, request: Message) -> Message:
        topic = read_bytes(request, "topic")
        check_content(topic, b"")
        return self._publish(topic, None)

    def _keep(self, request: Message) -> Message:
        return self._publish(*self._robot.keep_rules.fact_for(request))

    def _keep_rules(self, _: Message) -> Message:
        return {"rules": status.keep_rules(self._robot)}

    def _publish(self, topic: bytes, value: bytes | None) -> Message:
        robot = self._robot
        robot.membership.check_may_write()
        return {
            "id": robot.keeper.write(topic, value is None, lambda: robot.author.write(topic, value)).hex()
        }

    def _done(self, request: Message) -> Message:
        mail = self._find(request, MailState.INBOX)
        if not self._robot.inbox.done(mail, self._robot.quotas.close_mail):
            raise self._not_here(mail.hex())
        return {"id": mail.hex()}

    def _get(self, request: Message) -> Message:
        prefix, deletes = read_bytes(request, "prefix", b""), read_flag(request, "deletes")
        return self._views.beliefs(prefix, _hex_cursor(request), deletes=deletes)

    def _export(self, request: Message) -> Message:
        prefix, deletes = read_bytes(request, "prefix", b""), read_flag(request, "deletes")
        topic, colon, within = read_cursor(request, r"(?:[0-9a-f]{2})*:.*").partition(":")
        return self._views.facts(prefix, bytes.fromhex(topic) if colon else None, within, deletes=deletes)

    def _history(self, request: Message) -> Message:
        topic, limit = read_bytes(request, "topic"), request.get("limit")
        check_content(topic, b"")
        if limit is not None and (type(limit) is not int or not 0 < limit < 2**53):
            raise TinesError("invalid", "the limit must be a whole number, at least 1")
        return self._views.history(topic, read_cursor(request, r".*"), limit)

    def _next_facts(self, request: Message) -> Message:
        after = read_text(request, "after", r"(?s).*", 'the "cursor" of a fact', default="")
        return self._views.next_facts(read_bytes(request, "prefix", b""), after)

    def _inbox(self, request: Message) -> Message:
        return self._views.inbox(place_of_page(read_cursor(request, PAGE_CURSOR)))

    def _next_mail(self, request: Message) -> Message:
        return self._views.next_mail(MailCursor.from_bytes(_hex_cursor(request) or b""))

    def _read_file(self, request: Message) -> Message:
        mail = self._find(request, MailState.INBOX, advice="save it on {to}")
        if (part := self._views.part_of(mail, read_count(request, "offset", 0))) is None:
            raise self._not_whole(mail.hex()) or TinesError(
                "not_found", f"no message {mail.hex()} is in the inbox. `tines inbox` lists the ids"
            )
        return part

    def _incoming(self, request: Message) -> Message:
        after, depot = read_cursor(request, r"[0-9a-f]{32}"), self._robot.files.in_use
        return page(depot.views.incoming(after) if depot else ())

    def _status(self, _: Message) -> Message:
        return status.summary(self._robot)

    def _fleet(self, _: Message) -> Message:
        from tines.robot.reports import listing

        return listing.fleet(self._robot)

    def _metrics(self, request: Message) -> Message:
        from tines.robot import metrics

        return {"text": metrics.text(self._status(request), self._fleet(request))}

    def _held(self, request: Message) -> Message:
        state, serial = (read_cursor(request, r"[0-9]:[0-9]{1,18}") or "0:0").split(":")
        return page(Whereabouts(self._robot).held((int(state), int(serial))))

    def _message(self, request: Message) -> Message:
        mail = self._find(request, MailState.SPARE, MailState.CARRIED, MailState.RELEASED, MailState.INBOX)
        if (described := Whereabouts(self._robot).message(mail)) is None:
            raise self._not_here(mail.hex())
        return described

    def _vouch(self, request: Message) -> Message:
        return {
            "facts": self._robot.membership.vouch(read_text(request, "name", r"[ -~]*", "a member's name"))
        }

    def _set_aside(self, request: Message) -> Message:
        return self._views.set_aside(read_cursor(request, PLACE))

    def _reload(self, _: Message) -> Message:
        self._reload_robot()
        return {}

    def _carry(self, request: Message) -> Message:
        from tines.robot.carry.requests import CarryRequests

        return CarryRequests(self._robot, self._heed_members).answer(request)

    def _find(self, request: Message, *states: MailState, advice: str = _CLOSE_IT_THERE) -> bytes:
        """A whole id as it is, or the one in these states that starts as given."""
        start = read_id(request, _WHERE_IDS_ARE)
        if len(start) == 32:
            return bytes.fromhex(start)
        matches = self._robot.store.mail_starting(start, self._now())
        found = [record.id for record in matches if record.state in (*states, MailState.CLOSED)]
        if MailState.CARRIED in states:  # An outcome outlasts its mail.
            found = list({*found, *(entry.id for entry in self._robot.sent.ledger.starting(start))})
        if len(found) > 1:
            raise ambiguous(start)
        if matches and not found:
            to = self._robot.members.name_of(matches[0].to)
            raise TinesError(
                "not_found", f"message {start} is for {to}, not in this robot's inbox: {advice.format(to=to)}"
            )
        if not found:
            raise self._not_here(start)
        return found[0]

    def _not_here(self, start: str) -> TinesError:
        return self._not_whole(start) or TinesError(
            "not_found",
            f"there is no message {start} here: it has expired, or has not reached this robot. "
            f"{_WHERE_IDS_ARE}",
        )

    def _not_whole(self, start: str) -> TinesError | None:
        depot = self._robot.files.in_use
        return depot.views.not_whole(start) if depot else None


def _hex_cursor(request: Message) -> bytes | None:
    cursor = read_cursor(request, r"(?:[0-9a-f]{2})*")
    return None if request.get("after") is None else bytes.fromhex(cursor)
