"""Every trace and vector, on the host under ASan and UBSan and on a Cortex-M4F in QEMU."""

import pytest

from tests.firmware.tools import BOARD, BOARD_TINY, HOST, HOST_TINY, REPLAYER, planted
from tests.traces.driver import FOLDER, read

pytestmark = pytest.mark.system

EVERYTHING = sorted([*FOLDER.glob("*.trace"), FOLDER / "frames.vectors", FOLDER / "sync.vectors"])
TINY = [*sorted(FOLDER.glob("tiny-*.trace")), FOLDER / "frames.vectors"]

BUGS = {
    "a carrier acks every duplicate": (
        "custody.c",
        "TINES_CARRIED && tn_list_has(&contact->given, &mail->id)",
        "TINES_CARRIED",
    ),
    "mail is acked before it is flushed": (
        "arrivals.c",
        "node->changed && tn_flush(node) != TINES_OK",
        "false",
    ),
    "a node acks its own mail": ("mail.c", " && !tn_is_me(node, &mail->observer)", ""),
    "mail goes back to its giver": ("mail.c", "tn_same(&other->peer, &contact->peer)", "other == contact"),
    "unread mail expires out of order": (
        "records.c",
        "record.serial > due->serial",
        "record.serial < due->serial",
    ),
    "the inbox reserve has no end": ("quota.c", "counts->inbox < reserve", "true"),
    "born has only 64 bits": ("order.c", "left_carry != right_carry", "false"),
    "mail expires a moment early": ("records.c", "record->stored_at + 1", "record->stored_at"),
}


def name(target):
    return target.name


def replay(target, program, paths):
    """The replayer's output. Semihosting has room for only a short command line."""
    output = ""
    for first in range(0, len(paths), 6):
        names = [path.name for path in paths[first : first + 6]]
        result = target.execute(program, *names, cwd=paths[0].parent, check=False)
        output += result.stdout + result.stderr
        if result.returncode:
            return f"{output}exit status {result.returncode}"
    return output


@pytest.mark.parametrize("target", [HOST, HOST_TINY, BOARD, BOARD_TINY], ids=name)
def test_every_file_replays(target, tmp_path):
    paths = TINY if "tiny" in target.name else EVERYTHING
    assert len(paths) > 20
    output = replay(target, target.program(tmp_path / "replay", REPLAYER), paths)
    assert output == "".join(f"{path.name}: {len(read(path))} commands replayed\n" for path in paths)


@pytest.mark.parametrize("bug", BUGS)
def test_replay_fails_on_a_planted_bug(bug, tmp_path):
    for target in HOST_TINY, BOARD_TINY:
        program = target.program(tmp_path / "replay", REPLAYER, planted(tmp_path, *BUGS[bug]))
        output = replay(target, program, TINY)
        assert ": differs\n" in output and output.endswith("exit status 1")


def test_replay_notices_missing_and_extra_output(replayers, tmp_path):
    decode = "format 1\ndecode 00\n"
    for text in decode, decode + "> version 0\n> version 0\n", decode + "> version\n":
        (tmp_path / "doctored").write_text(text)
        assert "differs" in replay(HOST, replayers.program, [tmp_path / "doctored"])


@pytest.mark.parametrize(
    ("target", "vectors"),
    [(HOST_TINY, "sync"), (HOST, "company"), (HOST, "time-bookmark")],
    ids=["tiny", "sync", "time"],
)
def test_optional_frames_are_malformed_without_the_option(tmp_path, target, vectors):
    lines = read(FOLDER / f"{vectors}.vectors")
    commands = [command for _, command, _ in lines if command.startswith("decode")]
    program = target.program(tmp_path / "replay", REPLAYER)
    output = target.execute(program, input="\n".join(commands)).stdout
    assert output.split() == ["malformed"] * len(commands)
