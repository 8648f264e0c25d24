"""The data that a node takes and gives."""

import _tines

from . import checks


class Value:
    """Compares and prints by its fields, as a dataclass does."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(tuple(value for _, value in sorted(self.__dict__.items())))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in sorted(self.__dict__.items()))
        return f"{type(self).__name__}({fields})"


class Forwarding:
    """Whose ack ends the offers of mail: any carrier's, or only the recipient's."""

    CUSTODY = "custody"
    EPIDEMIC = "epidemic"


class MailState:
    """Where a copy of mail stands."""

    CARRIED = 1
    RELEASED = 2
    INBOX = 3
    CLOSED = 4


class LatestWins:
    """Believe the newest: each observer's highest `seq`, and among those the smallest age."""


class SelfFirst(LatestWins):
    """Believe my own newest observation, and others only when I have none."""


class Dest(Value):
    """What makes an observation mail."""

    def __init__(self, to: bytes, lifetime_ms: int) -> None:
        self.to, self.lifetime_ms = to, lifetime_ms


class Signature(Value):
    """Carried untouched. Only a `KeyedNode` checks it."""

    def __init__(self, version: int, algo: int, bytes: bytes) -> None:
        self.version, self.algo, self.bytes = version, algo, bytes


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _sized(data: bytes) -> bytes:
    return _varint(len(data)) + data


class Observation(Value):
    """A fact, or mail if it has a `dest`. Only a node makes these, and only one with keys sets a flag."""

    sealed = urgent = late = False

    def __init__(self, found: "_tines.Found") -> None:
        self.id, self.observer, self.seq, self.age_ms, self.observed_at, self.topic, self.payload = found[:7]
        to, lifetime_ms, version, algo, signature = found[7:12]
        self.dest = None if to is None else Dest(to, lifetime_ms)
        self.sig = Signature(version, algo, signature) if version else None
        if found[12]:
            self.sealed, self.urgent, self.late = (
                bool(found[12] & 1),
                bool(found[12] & 2),
                bool(found[12] & 4),
            )

    def to_bytes(self) -> bytes:
        """The wire encoding."""
        dest, sig = self.dest, self.sig
        return b"".join(
            (
                self.observer,
                _varint(self.seq),
                _varint(self.age_ms),
                b"\0" if self.observed_at is None else b"\1" + _varint(self.observed_at),
                _sized(self.topic),
                _sized(self.payload),
                b"\0" if dest is None else b"\1" + dest.to + _varint(dest.lifetime_ms),
                b"\0" if sig is None else bytes((1, sig.version, sig.algo)) + _sized(sig.bytes),
            )
        )


class MailRecord(Value):
    """All that a store knows of mail besides its body."""

    def __init__(self, id: bytes, serial: int, state: int, to: bytes, born: int, lifetime_ms: int) -> None:
        self.id, self.serial, self.state, self.to = id, serial, state, to
        self.born, self.lifetime_ms = born, lifetime_ms


class Peer(Value):
    """A contact that is being served. Its `id` is None until its first frame."""

    def __init__(self, addr: object, id: bytes | None, heard_at: int) -> None:
        self.addr, self.id, self.heard_at = addr, id, heard_at


class Rest(Value):
    """Leave to sleep. Unless `all_done`, something waits for the next wake; any mail expires in `due_ms`."""

    def __init__(self, all_done: bool, due_ms: int | None) -> None:
        self.all_done, self.due_ms = all_done, due_ms


class Quota(Value):
    """Where a store starts to refuse. Facts and mail are counted apart; None is no limit."""

    def __init__(self, facts: int | None = None, mail: int | None = None, mail_records: int | None = None):
        self.facts = checks.optional("Quota.facts", facts)
        self.mail = checks.optional("Quota.mail", mail)
        self.mail_records = checks.optional("Quota.mail_records", mail_records)

    @property
    def inbox_reserve(self) -> int:
        """While its inbox holds fewer messages than this, a node takes its own mail past the mail quotas."""
        base = self.mail_records if self.mail is None else self.mail
        return max(1, base // 10) if base else 0


class TrimPolicy(Value):
    """What to keep. The limits apply in the order listed; None is no limit."""

    def __init__(
        self,
        keep_per_topic: int | None = None,
        max_age_ms: int | None = None,
        max_facts: int | None = None,
        max_count: int | None = None,
    ) -> None:
        self.keep_per_topic = checks.optional("TrimPolicy.keep_per_topic", keep_per_topic)
        self.max_age_ms = checks.optional("TrimPolicy.max_age_ms", max_age_ms)
        self.max_facts = checks.optional("TrimPolicy.max_facts", max_facts)
        self.max_count = checks.optional("TrimPolicy.max_count", max_count)


_TABLES = ("peers", "table", "outbox", "reassemblies", "events", "intake")
LIMIT_NAMES = _TABLES + (  # noqa: RUF005 (MicroPython has no * in a tuple)
    "scan",
    "quick_tries",
    "summary_ms",
    "idle_ms",
    "turn_ms",
    "reassembly_ms",
    "retry_ms",
    "max_backoff_ms",
    "drop_report_ms",
    "digest_ms",
    "retention_ms",
    "stub_grace_ms",
)


class Limits(Value):
    """Capacities and timers. A table defaults to its size in this build, and can only be made smaller."""

    def __init__(self, **limits: int) -> None:
        defaults = _tines.defaults()[0]
        for index, name in enumerate(LIMIT_NAMES):
            most = checks.U64_MAX if name == "stub_grace_ms" else checks.U32_MAX
            value = checks.number(f"Limits.{name}", limits.pop(name, defaults[index]), most, 1)
            if name in _TABLES and value > defaults[index]:
                raise ValueError(
                    f"Limits.{name} is at most {defaults[index]} unless built with -DTINES_MAX_{name.upper()}"
                )
            setattr(self, name, value)
        if limits:
            raise TypeError(f"Limits has no {', '.join(limits)}")
