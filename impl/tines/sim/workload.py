"""What the robots' applications send, and when."""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

from ..core.consts import MAX_PAYLOAD
from .sheet import Row, Sheet
from .trace import Trace

DEFAULT_LIFETIME_MS = 24 * 3_600_000
DEFAULT_SIZE = 64
_EVERYONE = "*"
_COLUMNS = {
    "time": "t at sent timestamp",
    "from": "sender source src",
    "to": "recipient target destination dest dst",
    "lifetime": "ttl life",
    "size": "bytes sizebytes sizeb payload payloadbytes",
}


class Message(NamedTuple):
    """Mail that a node is to send."""

    at: int
    """When it is made."""
    sender: int
    """Who makes it."""
    recipient: int
    """Who it is for."""
    lifetime_ms: int = DEFAULT_LIFETIME_MS
    """How long it may take."""
    size: int = DEFAULT_SIZE
    """Bytes of payload."""

    @property
    def deadline(self) -> int:
        """The last moment at which it is alive."""
        return self.at + self.lifetime_ms


class Fact(NamedTuple):
    """A fact that a node is to observe."""

    at: int
    """When it is made."""
    observer: int
    """Who makes it."""
    size: int = DEFAULT_SIZE
    """Bytes of payload."""


@dataclass(frozen=True)
class Workload:
    """Everything that is sent in a run. Nodes and times are those of the trace."""

    messages: tuple[Message, ...] = ()
    """The mail."""
    facts: tuple[Fact, ...] = ()
    """The facts."""


def random_workload(
    trace: Trace,
    seed: int,
    messages: int,
    facts: int = 0,
    lifetime_ms: int = DEFAULT_LIFETIME_MS,
    size: int = DEFAULT_SIZE,
) -> Workload:
    """Mail between random pairs, and facts from random nodes, at random times.

    Sending stops a lifetime before the trace ends, or half way through it if that is later.
    """
    nodes = range(len(trace.names))
    last = max(trace.end - lifetime_ms, (trace.start + trace.end) // 2)
    random = Random(f"{seed}/mail")
    mail = []
    for _ in range(messages):
        sender, recipient = random.sample(nodes, 2)
        at = trace.start + int(random.random() * (last - trace.start))
        mail.append(Message(at, sender, recipient, lifetime_ms, size))
    random = Random(f"{seed}/facts")
    made = [Fact(random.randint(trace.start, last), random.choice(nodes), size) for _ in range(facts)]
    return Workload(tuple(sorted(mail)), tuple(sorted(made)))


def read_workload(
    path: str | Path, trace: Trace, lifetime_ms: int = DEFAULT_LIFETIME_MS, size: int = DEFAULT_SIZE
) -> Workload:
    """Read a table of `time,from,to` and perhaps `lifetime,size`, for which the arguments are defaults.

    A row whose `to` is `*` is a fact. A bad line raises `TinesError`.
    """
    sheet, required = Sheet(path), list(_COLUMNS)[:3]
    if not sheet.use_header(_COLUMNS, required):
        sheet.refuse_partial_header(required)
        if titles := sheet.use_bare_rows():
            raise sheet.error(f"expected the header {','.join(_COLUMNS)}, or a row of these", titles[-1])
        sheet.name_columns(*_COLUMNS)
    if not sheet.rows:
        raise sheet.error(f"it holds no messages. Give one a line: {','.join(_COLUMNS)}")

    def node(row: Row, column: str) -> int:
        try:
            return trace.node(sheet.text(row, column))
        except KeyError as error:
            raise sheet.error(error.args[0], row) from None

    messages, facts = [], []
    for row in sheet.rows:
        at, sender = sheet.time(row, "time"), node(row, "from")
        payload = sheet.count(row, "size") if sheet.has(row, "size") else size
        if payload > MAX_PAYLOAD:
            raise sheet.error(f"SIZE is {payload:,}, and a payload holds at most {MAX_PAYLOAD:,} bytes", row)
        if sheet.text(row, "to") == _EVERYONE:
            facts.append(Fact(at, sender, payload))
        else:
            lifetime = sheet.time(row, "lifetime") if sheet.has(row, "lifetime") else lifetime_ms
            messages.append(Message(at, sender, node(row, "to"), lifetime, payload))
    if not any(m.at < trace.end and m.deadline >= trace.start for m in messages) and not any(
        fact.at < trace.end for fact in facts
    ):
        period = f"{trace.start // 1000} to {trace.end // 1000} s"
        raise sheet.error(f"nothing in it is alive during the trace. Use the trace's clock: {period}")
    return Workload(tuple(sorted(messages)), tuple(sorted(facts)))
