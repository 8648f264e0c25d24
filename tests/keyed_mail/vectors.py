"""The vectors of tests/traces, as checks of a `Chip`."""

from dataclasses import replace

from tests.keyed_mail.board import Board, spell
from tests.keyed_mail.desk import Desk, authority, id_of, stream_of
from tests.traces.identity.driver import load
from tests.traces.spread.driver import FOLDER, Name, message_of
from tines.robot.identity.authority import public_keys
from tines_reference import envelope, hpke, signatures, slips, wire
from tines_reference.envelope import Follows, Label, Letter
from tines_reference.rules import Malformed
from tines_reference.slips import Mark

raw = bytes.fromhex


def commands_of(name):
    """Each with the lines that it must give."""
    commands = []
    for line in (FOLDER / name).read_text().splitlines():
        if line.startswith("> "):
            commands[-1][1].append(line[2:])
        elif line and not line.startswith(("#", "format")):
            commands.append((line, []))
    return commands


def letter_of(fields):
    follows = fields["follows"] and Follows(
        **fields["follows"] | {"stream": raw(fields["follows"]["stream"])}
    )
    return Letter(fields["flags"], follows, raw(fields["topic"]), raw(fields["value"]))


def check_letters(chip):
    for case in load("letters"):
        expected = []
        if case["out"]:
            flags, follows, topic, value = letter = letter_of(case["out"])
            words = "letter", flags, *(follows or (b"", 0, 0)), topic, value, letter.encode()
            expected = [" ".join(map(spell, words))]
        assert chip.run("letter", case["in"]["plaintext"] or "-") == expected, case["note"]


def check_sealing(chip):
    for case in load("envelopes"):
        given, parts = case["in"], [wire.decode_observation(raw(part)) for part in case["out"]["parts"]]
        key = hpke.public_key_of(signatures.private_key(raw(given["secret"]), "mail"))
        label = Label(**given["label"] | {"stream": raw(given["label"]["stream"])})
        *tail, head = (envelope.read_envelope(part).rest for part in parts)
        sealed = head[16:] + tail[0] if tail else head
        words = (
            key,
            hpke.derive_private_key(raw(given["ikm"])),
            given["observer"],
            given["to"],
            label.encode(),
        )
        assert chip.run("seal", *words, letter_of(given["letter"]).encode()) == [f"sealed {sealed.hex()}"]
    assert chip.run("seal", bytes(32), *words[1:], b"text") == [], "a key of low order"


def invite_with(secret):
    made = authority()
    return (
        replace(made, secrets={**made.secrets, "probe": secret})
        ._give_keys(["probe"], lambda _: secret, 0, ["probe"])
        .invite("probe")
    )


def opened_by_board(chip, secret, parts):
    board = Board(chip, invite := invite_with(secret))
    assert invite.record.keys == public_keys(secret, is_board=True)
    board.boot()
    if label := slips.label_of(parts[0]):
        chip.run("serial", label.key)
    for part in parts:
        if part.dest and (part.topic == envelope.TOPIC or len(parts) == 1):
            chip.run("take", wire.encode(id_of("base"), part)[18:])
    board.run("flush")
    board.run(
        "slept",
        max(part.dest.lifetime_ms for part in parts if part.dest or part) // 2 + 1 if parts[0].dest else 0,
    )
    return [(mail.id, mail.topic, mail.value, mail.is_urgent) for mail in board.inbox()]


def check_opening(chip):
    cases = [(c["note"], c["in"]["secret"], [c["in"]["tail"], c["in"]["mail"]]) for c in load("opening")]
    cases += [(c["note"], c["in"]["secret"], c["out"]["parts"]) for c in load("envelopes")]
    for note, secret, encodings in cases:
        *tail, head = parts = [wire.decode_observation(raw(one)) for one in encodings if one]
        try:
            label, letter = envelope.read(signatures.private_key(raw(secret), "mail"), head, *tail)
            # A board counts to 2^32, which takes 8,000 years at a message a minute.
            expected = [(head.id, letter.topic, letter.value, bool(label.flags & 1))] * (
                label.number < 2**32 - 512
            )
        except Malformed:
            expected = []
        if tail and tail[0].dest.to != head.dest.to:
            continue  # That tail is never handed to this board's post.
        for order in (parts, parts[::-1])[: len(parts)]:
            assert opened_by_board(chip, raw(secret), order) == expected, note


def check_slips(chip):
    for command, expected in commands_of("slips.vectors"):
        if command.startswith(("slip ", "rises ")):
            assert chip.run(command) == [line.replace(":", " ") for line in expected], command


class Scenario:
    """Runs the commands of order.scenarios. The marks are those of the board's receipts."""

    def __init__(self, chip, medium):
        self.desk, self.parts = Desk(chip, medium), {}

    def run(self, command):
        desk = self.desk
        match command.split(" "):
            case ["mail", name, *words]:
                assert desk.give(*self.parts.setdefault(name, self.parts_of(name, message_of(name, *words))))
            case [("cancel" | "lapse") as verb, *names]:
                mark = Mark.CANCELLED if verb == "cancel" else Mark.UNREAD
                for stream, page in dict.fromkeys((one[0], int(one[1:]) // slips.PAGE) for one in names):
                    numbers = (n for s, n in map(Name.of, names) if (s, n // slips.PAGE) == (stream, page))
                    assert desk.give(desk.cancel(stream, *numbers, sender=sender_of(stream), mark=mark))
            case ["wait", ms]:
                desk.wait(int(ms))
                desk.meet(desk.peer)
            case ["restart"]:
                desk.board.run("flush")
                desk.restart()
            case ["done", name]:
                desk.board.run("done", self.parts[name][-1].id)
            case ["inbox"]:
                return desk.values()
            case ["marks"]:
                desk.settle()
                marks = sorted((stream[:1].decode(), n, mark) for (_, stream, n), mark in desk.marks.items())
                return [f"{stream}{number} {mark.name.lower()}" for stream, number, mark in marks]
        return []

    def parts_of(self, name, message):
        (stream, number), follows = Name.of(name), message.follows
        return self.desk.letter(
            stream,
            number,
            message.topic,
            sender=sender_of(stream),
            follows=follows and follows._replace(stream=stream_of(follows.stream[:1].decode())),
            urgent=message.urgent,
            replaces=message.replaces,
            stamp=message.stamp,
            age=message.age_ms,
            lifetime=message.lifetime_ms,
        )


def sender_of(stream):
    return "mule" if stream >= "x" else "base"


def check_order(chip, medium="eager"):
    for command, expected in commands_of("order.scenarios"):
        if command.startswith("scenario"):
            title, scenario = command, Scenario(chip, medium)
        else:
            assert scenario.run(command) == expected, f"{title}: {command}"


CHECKS = check_letters, check_sealing, check_opening, check_slips, check_order
