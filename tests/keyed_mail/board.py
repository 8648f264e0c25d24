"""A board with keys, in C, at the other end of a pipe. c/keyed_commands.c has its commands."""

import subprocess
from enum import IntEnum
from random import Random
from typing import NamedTuple

from tests.firmware.tools import ENVIRONMENT
from tines.service.board_identity import keyed_identity

HOUR = 3_600_000
URGENT, REPLACE = 1, 2
OUTCOMES = "pending", "delivered", "done", "cancelled", "expired"
MEDIA = {"eager": "eager 24000 0 0", "lazy": "lazy 24000 0 0", "flash": "flash 65536 4096 8"}


class Status(IntEnum):
    OK = 0
    NOT_FOUND = 1
    INVALID = 2
    TOO_LARGE = 3
    STORE_FULL = 4
    STORE_FAILED = 5
    FORGED = 33
    UNKNOWN_MEMBER = 35
    REMOVED = 36
    UNREADABLE = 48
    FORGOTTEN = 49


class Kind(IntEnum):
    STORED = 1
    DELIVERED = 2
    REFUSED = 3
    DROPPED = 4
    EXPIRED = 5
    LOST = 6
    OUTCOME = 32
    WITHDRAWN = 33


class Event(NamedTuple):
    kind: Kind
    id: bytes
    peer: bytes
    detail: int


class Mail(NamedTuple):
    id: bytes
    sender: bytes
    topic: bytes
    value: bytes
    was_sealed: bool
    is_urgent: bool
    is_late: bool


class Cut(Exception):
    """The board has lost its power."""


class Refused(Exception):
    """With the `Status` of a call."""


def spell(word):
    return (word.hex() or "-") if isinstance(word, bytes) else str(word)


def octets(word):
    return b"" if word == "-" else bytes.fromhex(word)


class Chip:
    """One process, which runs one board at a time. While `trace` is a list, it gets a replayer's lines."""

    def __init__(self, program):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process, self.trace = subprocess.Popen([program], text=True, env=ENVIRONMENT, **pipes), None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def run(self, *words):
        command, lines = " ".join(map(spell, words)), []
        print(command, file=self.process.stdin, flush=True)
        while (text := self.process.stdout.readline()) != "\n":
            assert text, f"the board stopped at: {command[:100]}"
            lines.append(text.rstrip("\n"))
        if self.trace is not None:
            self.trace += [command, *(f"> {line}" for line in lines)]
        return lines


class Board:
    """`sent`, `events` and `handed` collect what it does. Any call may raise `Cut`."""

    def __init__(self, chip, invite, medium="eager", seed=0, takes_facts=False):
        self.chip, self.id, self.medium, self.takes_facts = chip, invite.node_id, medium, takes_facts
        self.random = Random(f"board {seed}")
        self.sent, self.events, self.handed = [], [], []
        self.due_at = self.stored = 0
        identity = keyed_identity(invite)
        chip.run("identity", b"")
        for at in range(0, len(identity), 1500):
            chip.run("identity", identity[at : at + 1500])
        self.wipe()

    def wipe(self):
        self.chip.run("format", MEDIA.get(self.medium, self.medium))

    def run(self, *words):
        """The words of the lines that are not collected."""
        rest = []
        for first, *fields in (line.split(" ") for line in self.chip.run(*words)):
            if first == "sent":
                self.sent.append(octets(fields[0]))
            elif first == "event":
                self.events.append(Event(Kind(int(fields[0])), *map(octets, fields[1:3]), int(fields[3])))
            elif first == "polled":
                self.stored, self.due_at = self.stored + int(fields[0]), int(fields[1])
            elif first == "mail":
                self.handed.append(Mail(*map(octets, fields[:4]), *(flag == "1" for flag in fields[4:])))
            elif first == "cut":
                raise Cut
            elif first == "status" and fields[0] != "0":
                raise Refused(Status(int(fields[0])))
            else:
                rest += fields[first == "status" :]
        return rest

    def boot(self):
        self.run("boot", self.id, self.random.randbytes(16), int(self.takes_facts))

    def read(self, *words):
        before = len(self.handed)
        self.run(*words)
        return self.handed[before:]

    def inbox(self):
        return self.read("inbox")

    def work(self):
        """Take each message, and be done with it."""
        return self.read("work")

    def send(self, to, topic, value, lifetime_ms=HOUR, options=0):
        return octets(self.run("send", to, topic, value, lifetime_ms, options)[0])

    def outcome(self, id):
        return OUTCOMES[int(self.run("outcome", id)[0])]

    def usage(self):
        names = "records", "notes", "bytes", "writes", "erases"
        return dict(zip(names, map(int, self.run("usage")), strict=True))

    def told(self, kind):
        return [event for event in self.events if event.kind is kind]
