"""The radio in C, held to tests/traces/radio on the host and on a Cortex-M4F.

A board has no broadcast and no anonymous sessions, so it greets otherwise than most nodes of the scenes do.
Each is therefore replayed as a board, beside the reference set up as one, which says what must come out.
"""

import pytest

from tests.board.radio_builds import SHELL, STRICT, planted
from tests.board.tools import HERE
from tests.firmware.tools import BOARD_KEYED, HOST_KEYED
from tests.traces.driver import line, octets, read
from tests.traces.radio.driver import FOLDER, RadioDriver
from tines_reference import radio_line, radio_wire
from tines_reference.introduction import judge, read_introduction
from tines_reference.radio_stream import frame_of
from tines_reference.signatures import private_key

pytestmark = pytest.mark.system

VERDICTS = [None, "version", "foreign", "removed", "echo", "twin"]
NOBODY = bytes(16)


def on_the_line(packet, room=512):
    return b"".join(map(radio_line.line_of, radio_line.segments_of(packet, room)))


def layers():
    """The vectors of each layer that a board has, as (command, output)."""
    for _, command, expected in read(FOLDER / "line.vectors"):
        name, *words = command.split()
        if name in ("reset", "feed"):
            yield command, expected
        elif name == "write" and len(packet := octets(words[1])) <= 299:
            written = "".join(one.removeprefix("line ") for one in expected)
            yield line(name, len(expected), packet), [f"line {written}"]
    for _, command, expected in read(FOLDER / "packets.vectors"):
        if command.split()[0] in ("seal", "open"):
            yield command, expected
    yield from streams()


def streams():
    next_index = None
    for _, command, expected in read(FOLDER / "streams.vectors"):
        name, *words = command.split()
        if name == "stream":
            next_index = int(words[1]) if words[0] == "session" else None
            yield name, []
        elif name == "chunk" and next_index is not None:
            if int(words[0]) != next_index:
                next_index = None  # The scenes have those that come out of turn.
                continue
            next_index = (next_index + 1) % 256
            bodies = [octets(one.split()[1]) for one in expected if one.startswith("item")]
            frames = [line("frame", frame_of(body, NOBODY)) for body in bodies if body[0] < 0x80]
            yield f"items {words[2]}", frames + ["ends"] * ("ends" in expected)


class AsBoard:
    """One node of a scene. Each method gives commands for the board, with what the reference has them say."""

    def __init__(self, name, fill, flags, secret, introduction):
        self.name, self.reference, self.judged = name, RadioDriver(), []
        self.reference.run(
            line("boot", name, fill, int(flags) & radio_wire.LEAF, "ended", secret, introduction)
        )
        self.station = station = self.reference.stations[name]
        self.proofs, admit = set(), station.admit

        def noting(payload, link_key):
            self.judged.append((payload, link_key))
            return admit(payload, link_key)

        station.admit = noting
        is_leaf = int(flags) & radio_wire.LEAF > 0
        self.boot = line("boot", fill, int(is_leaf), private_key(octets(secret), "link"), introduction), []

    def run(self, command):
        name, _, *words = command.split()
        if name == "send" and radio_wire.kind_of(octets(words[1])) == radio_wire.BYE:
            self.station.sessions.pop(int.from_bytes(octets(words[0]), "little"), None)
            yield f"bye {words[0]}", []
        elif name in ("fill", "hello"):
            yield line(name, *words), self.reference.run(command)
        elif name in ("hear", "learn"):
            yield from self._hear(command, on_the_line(octets(words[0])) if name == "hear" else b"")

    def _hear(self, command, data):
        self.judged.clear()
        before, said = self.station.upgrade.roster, self.reference.run(command)
        for proof in self.judged:
            cause = judge(before, self.station.me, *proof)[0]
            yield (
                line("verdict", VERDICTS.index(cause), *(self._member(proof) if not cause else (NOBODY, 0))),
                [],
            )
            self.proofs |= set() if cause else {proof}
        for proof in sorted(self.proofs):
            if judge(self.station.upgrade.roster, self.station.me, *proof)[0]:
                self.proofs.remove(proof)
                yield line("refuse", *self._member(proof)), []
        if (
            len(said) >= 2
            and said[-2].split()[:2] == ["contact", *said[-1].split()[1:]]
            and "lost" in said[-1]
        ):
            said = said[:-2]  # A node is not told of a session that a Bye begins.
        said.sort(key=lambda one: ["sent", "dropped"].index(one.split()[0]) if one[0] in "sd" else -1)
        yield line("hear", data), [line("judged", key, payload) for payload, key in self.judged] + said

    def _member(self, proof):
        introduction = read_introduction(proof[0])
        return self.station.id_of(introduction), introduction.serial


def scenes():
    for path in sorted(FOLDER.glob("scene-*.vectors")):
        lives, present = [], {}
        for _, command, expected in read(path):
            name, *words = command.split()
            if name == "reset":
                present.clear()
            elif name == "boot" and words[4] != "-":
                node = AsBoard(*words[:3], *words[4:])
                lives.append([node.boot])
                present[words[0]] = node, lives[-1], words[2:4] == ["2", "ended"]
            elif name == "boot":
                present.pop(words[0], None)
            elif words and words[0] in present:
                node, steps, is_board = present[words[0]]
                steps += node.run(command)
                if is_board and name in ("hello", "hear"):
                    assert sorted(one for one in steps[-1][1] if "judged" not in one) == sorted(expected)
        for steps in lives:
            yield from steps


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    steps = [*layers(), *scenes()]
    said = {one.split()[0] for _, output in steps for one in output}
    assert said >= {"line", "packet", "noise", "record", "opened", "frame", "ends", "sent", "contact", "lost"}
    path = tmp_path_factory.mktemp("radio") / "radio.trace"
    path.write_text(
        "".join(
            f"{text}\n" for command, output in steps for text in [command, *(f"> {one}" for one in output)]
        )
    )
    return path


def replay(target, folder, trace, *bug):
    program = target.program(folder / "replay", SHELL, *STRICT, HERE / "c/radio_commands.c", *bug)
    return target.execute(program, trace, check=False)


@pytest.mark.parametrize("target", [HOST_KEYED, BOARD_KEYED], ids=lambda target: target.name)
def test_a_board_does_as_the_reference_does(target, trace, tmp_path):
    result = replay(target, tmp_path, trace)
    assert result.returncode == 0 and "commands replayed" in result.stdout, result.stdout + result.stderr


BUGS = {
    "a record opens twice": ("radio_sessions.c", "key->number = number + 1;", "key->number = number;"),
    "an old Open is answered": (
        "radio_greetings.c",
        "radio->nonces[i] == nonce",
        "radio->nonces[i] != nonce + 1",
    ),
    "a removal ends nothing": (
        "radio.c",
        "slot->phase >= TR_ACCEPTED && !tn_still",
        "slot->phase > TR_LIVE && !tn_still",
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, trace, tmp_path):
    name, right, wrong = BUGS[bug]
    assert (
        "differs"
        in replay(HOST_KEYED, tmp_path, trace, *planted(tmp_path, f"radio/{name}", right, wrong)).stdout
    )
