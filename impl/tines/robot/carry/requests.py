"""The steps of a `carry` request. Each is bounded and stands alone, so the service may stop between any two.

One that must wait for other work does a share of that, and replies `again`.
"""

from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2s

from tines.common.errors import TinesError
from tines.core.codec import Reader, WireError
from tines.core.consts import ID_BYTES
from tines.core.files.tree import MAX_BLOCKS
from tines.core.store import MailState, best_effort
from tines.core.wire import BOOT_BYTES, Time
from tines.robot.carry import records
from tines.robot.carry.drawer import SLACK_MS, drawer_between, read_clock
from tines.robot.carry.files import Blocks
from tines.robot.carry.giving import Giving
from tines.robot.carry.keys import DIGEST_BYTES, SALT_BYTES, SEALED_BYTES, FolderKeys
from tines.robot.carry.records import (
    COUNTER_BYTES,
    MOST_AT_ONCE,
    Clock,
    from_text,
    read_list,
    read_number,
    to_text,
)
from tines.robot.carry.taking import Taking
from tines.robot.identity.keys import SIGNATURE_BYTES
from tines.robot.identity.records import Record
from tines.robot.parts import Parts
from tines.robot.post.halves import Halves
from tines.robot.protocol import Message, read_cursor, read_text
from tines.robot.time.drawers import Drawer

_AGAIN: Message = {"again": True}
_FILE = r"[0-9a-f]{32}"
_KINDS = "facts|mail|manifests|slips", '"facts", "mail", "manifests" or "slips"'


class CarryRequests:
    """`heed_members` does what a step would after a change of the roster."""

    def __init__(self, robot: Parts, heed_members: Callable[[], None]) -> None:
        self._robot, self._heed_members = robot, heed_members
        self._keys = FolderKeys(robot.members, robot.machine)
        self._steps: dict[str, Callable[[Message], Message]] = {
            "begin": self._begin,
            "unlock": self._unlock,
            "roster": self._roster,
            "meet": self._meet,
            "take": self._take,
            "settle": self._settle,
            "list": self._list,
            "give": self._give,
            "files": self._files,
            "take_blocks": self._take_blocks,
            "give_blocks": self._give_blocks,
            "take_reports": self._take_reports,
            "give_reports": self._give_reports,
            "lock": self._lock,
            "sign": self._sign,
        }

    def answer(self, request: Message) -> Message:
        step = read_text(request, "step", "|".join(self._steps), f"one of {', '.join(self._steps)}")
        try:
            while True:
                self._robot.membership.check_may_write()
                reply = self._steps[step](request)
                if reply is not _AGAIN or self._robot.activity.running:
                    return dict(reply)
        except WireError as error:
            raise TinesError("invalid", f"the step {step} cannot be read: {error}") from error

    def _begin(self, _: Message) -> Message:
        robot, settings = self._robot, self._robot.settings
        is_limited = settings.keep_per_topic is not None or settings.max_fact_age is not None
        # Each life of a store counts its time from an origin of its own.
        life = robot.members.me + robot.host.arrivals.log.to_bytes(4, "big")
        return self._moment() | {
            "me": to_text(robot.members.me),
            "mark_key": to_text(self._keys.mark_key),
            "readers": list(map(to_text, self._keys.readers)),
            "counter": to_text(blake2s(life, digest_size=COUNTER_BYTES).digest()),
            "keeps": 0 if is_limited else settings.max_facts,
        }

    def _unlock(self, request: Message) -> Message:
        salt, sealed = (
            from_text(request.get("salt"), SALT_BYTES),
            from_text(request.get("sealed"), SEALED_BYTES),
        )
        key = self._keys.unlock(salt, sealed)
        return {"key": key and to_text(key)}

    def _roster(self, request: Message) -> Message:
        self._heed_members()  # So that what follows counts as a change.
        for text in read_list(request, "records"):
            self._keys.hear(Record.from_bytes(from_text(text)))
        self._heed_members()
        return {}

    def _meet(self, request: Message) -> Message:
        writer, fleet_ms = from_text(request.get("writer"), ID_BYTES), read_number(request, "fleet_ms")
        digest = from_text(request.get("digest"), DIGEST_BYTES)
        is_believed = self._keys.believes(
            writer, digest, from_text(request.get("signature"), SIGNATURE_BYTES)
        )
        if is_believed and writer != self._robot.members.me:
            # A folder's time has stood still since it was written, so it is behind.
            self._robot.timeline.hear(
                Time(writer, False, True, fleet_ms, bytes(BOOT_BYTES), 0, None), 0, None, None
            )
        return {"believed": is_believed}

    def _take(self, request: Message) -> Message:
        robot, brought = self._robot, records.unpack(from_text(request.get("records")))
        if len(brought) > MOST_AT_ONCE:
            raise TinesError("invalid", f'"records" must hold at most {MOST_AT_ONCE}')
        writer, (counted_ms, drawer) = from_text(request.get("writer"), ID_BYTES), self._time_since(request)
        if any(record.obs.dest is None for record in brought):
            robot.time.let_facts_go(has_taken_all=False)
            with best_effort():
                if robot.keeper.make_room_to_take():
                    return _AGAIN
        self._heed_members()
        robot.review.kept_back()  # It has to know them all.
        judgements = (taking := Taking(robot, writer, counted_ms, drawer)).take(brought)
        self._heed_members()
        return {
            "results": [result.value for result, _ in judgements],
            "fates": [fate.value for _, fate in judgements],
            "covers": [id.hex() for id in taking.covers],
        }

    def _settle(self, _: Message) -> Message:
        robot = self._robot
        if not self._is_ready_to_give():
            return _AGAIN
        with best_effort():
            if Blocks(robot).settle():
                return _AGAIN
        with best_effort():
            robot.membership.announce()
            robot.sent.catch_up()
            if robot.inbox.write_receipts():
                return _AGAIN
        withheld = robot.timeline.withholding.records(robot.machine.now())
        carried = (record for record in withheld if record.state is not MailState.INBOX)
        return {"withheld": Halves(robot.store).messages_among(carried)}

    def _list(self, request: Message) -> Message:
        kind, after = read_text(request, "kind", *_KINDS), int(read_cursor(request, r"[0-9]{1,18}") or 0)
        if not self._is_ready_to_give():
            return _AGAIN
        giving = Giving(self._robot)
        lists = {"facts": giving.list_facts, "mail": giving.list_mail, "slips": giving.list_slips}
        listed, more = lists.get(kind, giving.list_manifests)(after)
        items = [[serial, id.hex()] for serial, id in listed]
        return {"items": items, "after": None if more is None else str(more)}

    def _give(self, request: Message) -> Message:
        kind, items = read_text(request, "kind", *_KINDS), list(map(_listed, read_list(request, "items")))
        if not self._is_ready_to_give():
            return _AGAIN
        giving = Giving(self._robot)
        if kind == "facts":
            given = giving.facts([serial for serial, _ in items])
        else:
            given = (giving.manifests if kind == "manifests" else giving.mail)([id for _, id in items])
        return {"records": to_text(records.pack(given))} | self._moment()

    def _files(self, request: Message) -> Message:
        held, more = Blocks(self._robot).held(bytes.fromhex(read_cursor(request, _FILE)))
        return {"items": [[file.hex(), f"{mask:x}"] for file, mask in held], "after": more and more.hex()}

    def _take_blocks(self, request: Message) -> Message:
        file, blocks = _read_file(request), Blocks(self._robot)
        pairs = list(map(_block, read_list(request, "blocks")))
        return {"results": [blocks.take(file, *pair).value for pair in pairs]}

    def _give_blocks(self, request: Message) -> Message:
        numbers = [_block([number, ""])[0] for number in read_list(request, "blocks")]
        given = Blocks(self._robot).give(_read_file(request), numbers)
        return {"blocks": [[number, to_text(block)] for number, block in given]}

    def _take_reports(self, request: Message) -> Message:
        counted_ms, ((sure_ms, likely_ms), is_untimed) = self._time_since(request)
        is_timed = not is_untimed and likely_ms - sure_ms <= SLACK_MS
        word = from_text(request.get("word"))
        self._robot.reports.unpack(word, counted_ms + sure_ms, counted_ms + likely_ms, is_timed)
        return {}

    def _give_reports(self, _: Message) -> Message:
        return {"word": to_text(self._robot.reports.pack())} | self._moment()

    def _lock(self, _: Message) -> Message:
        robot, lock = self._robot, self._keys.lock()
        return {
            "key": to_text(lock.key),
            "salt": to_text(lock.salt),
            "slots": list(map(to_text, lock.slots)),
            "records": [to_text(record.to_bytes()) for record in self._keys.later_records()],
            "fleet_ms": robot.timeline.fleet_ms(robot.machine.now()),
        }

    def _sign(self, request: Message) -> Message:
        return {"signature": to_text(self._keys.sign(from_text(request.get("digest"), DIGEST_BYTES)))}

    def _time_since(self, request: Message) -> tuple[int, Drawer]:
        then, counted_ms = (
            Clock.read(Reader(from_text(request.get("clock")))),
            read_number(request, "counted_ms"),
        )
        return counted_ms, drawer_between(then, read_clock(self._robot.timeline), counted_ms)

    def _is_ready_to_give(self) -> bool:
        robot = self._robot
        self._heed_members()
        if robot.review.is_reviewing:
            robot.membership.advance()
            return False
        robot.review.kept_back()
        robot.time.let_facts_go(has_taken_all=True)
        return True

    def _moment(self) -> Message:
        robot = self._robot
        clock = read_clock(robot.timeline)
        return {"clock": to_text(clock.to_bytes()), "store_ms": robot.store.time_at(robot.machine.now())}


def _read_file(request: Message) -> bytes:
    return bytes.fromhex(read_text(request, "file", _FILE, "32 hex digits"))


def _block(item: object) -> tuple[int, bytes]:
    match item:
        case [int(number), str(text)] if 0 <= number < MAX_BLOCKS:
            return number, from_text(text)
    raise TinesError("invalid", f'"blocks" must be numbered from 0 to {MAX_BLOCKS - 1}')


def _listed(item: object) -> tuple[int, bytes]:
    match item:
        case [int(serial), str(id)] if 0 < serial < 2**63 and len(id) == 2 * ID_BYTES:
            with suppress(ValueError):
                return serial, bytes.fromhex(id)
    raise TinesError("invalid", '"items" must be some of those that the step list gave')
