"""`tines audit` takes journals as people bring them, and names the cause when it cannot."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.audit.bench import causes
from tines.cli import main
from tines.core.scribe import Cause
from tines.robot.journal import lines

FORMAT_1 = Path(__file__).with_name("format-1")
"""Real services wrote these. Never make them again."""
ROBOTS = "drone", "mule", "rover"


def tines_audit(*args, status=0):
    result = CliRunner().invoke(main, ["audit", *map(str, args)], catch_exceptions=False, color=True)
    assert result.exit_code == status, result.output
    return result.output


def report(*args, status=0):
    return json.loads(tines_audit(*args, "--json", status=status))


def rewritten(path, change):
    """With each line's fields changed, and its checksum made good."""
    fields = [json.loads(line) for line in path.read_bytes().splitlines()]
    path.write_bytes(
        b"".join(lines.encode(change({k: v for k, v in one.items() if k != "crc"})) for one in fields)
    )


@pytest.fixture
def files(tmp_path):
    return [Path(shutil.copy(FORMAT_1 / f"{name}.jsonl", tmp_path)) for name in ROBOTS]


@pytest.fixture(scope="module")
def expected():
    return report(*(FORMAT_1 / f"{name}.jsonl" for name in ROBOTS))


def test_format_1_still_opens(expected):
    assert (expected["verdict"], expected["fleet"]) == ("sound", "barn")
    assert [one["robot"] for one in expected["journals"]] == list(ROBOTS)
    fates = {fate: count for fate, count in expected["messages"].items() if count}
    assert fates == {"arrived": 3, "called_back": 1, "expired": 1, "held": 1}


def test_the_text(files):
    assert tines_audit(*files).splitlines()[-4:] == [
        "6 messages: 3 arrived, 1 called back, 1 expired, 1 in custody",
        "custody rule    holds",
        "once-only rule  holds",
        "outcome rule    holds",
    ]


def test_the_manual_has_every_step_and_field(files):
    page = (Path(__file__).parents[2] / "docs/audit.md").read_text()
    fields = [json.loads(line) for path in files for line in path.read_bytes().splitlines()]
    words = {*(cause.value for cause in Cause), *(word for one in fields for word in (*one, one["step"]))}
    assert [word for word in words if f"`{word}`" not in page] == []
    assert lines.decode(page.partition("```json\n")[2].partition("\n")[0].encode())


def test_any_order_any_overlap_and_homes_give_the_same(files, expected, tmp_path):
    drone, mule, rover = files
    heading, *rest = mule.read_bytes().splitlines(keepends=True)
    (older := tmp_path / "older copy").write_bytes(b"".join([heading, *rest[:5]]) + rest[5][:40])
    (home := tmp_path / "mule").mkdir()
    (home / lines.OLDER_FILE).write_bytes(b"".join([heading, *rest[:7]]))
    (home / lines.FILE).write_bytes(b"".join([heading, *rest[7:]]))
    (joined := tmp_path / "all").write_bytes(b"".join(path.read_bytes() for path in files))
    (tail := tmp_path / "tail").write_bytes(b"".join(rest[-3:]))

    assert report(rover, mule, drone, mule) == report(rover, home, drone) == report(joined) == expected
    assert report(tail, *files) == expected
    assert report(older, *files) == expected | {"unreadable_lines": [f"{older}:7"]}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\n", b"\n\n") + bytes(500),
    ],
    ids=["CRLF", "a byte order mark", "no last line end", "blank lines and zeros"],
)
def test_what_a_copy_does_to_it_changes_nothing(files, expected, change):
    for path in files:
        path.write_bytes(change(path.read_bytes()))
    assert report(*files) == expected


def test_a_torn_last_line_is_reported(files):
    files[1].write_bytes(files[1].read_bytes()[:-20])
    assert causes(report(*files, status=4)) == {("damaged", "mule")}
    assert "NOT CHECKED: mule's journal ends in a line that is torn" in tines_audit(*files, status=4)


def test_a_torn_end_is_reported_though_another_robots_journal_follows_it(files, tmp_path):
    drone, mule, rover = (path.read_bytes() for path in files)
    (joined := tmp_path / "all").write_bytes(drone + mule[:-20] + b"\n" + rover)
    assert causes(report(joined, status=4)) == {("damaged", "mule")}


def test_no_changed_byte_makes_a_violation_or_goes_unnoticed(files):
    text = files[2].read_bytes()
    for at in range(5, len(text), 211):
        files[2].write_bytes(text[:at] + bytes([text[at] ^ 1]) + text[at + 1 :])
        result = CliRunner().invoke(main, ["audit", *map(str, files)], catch_exceptions=False)
        assert result.exit_code in (1, 4) or "could not be read" in result.output, at
        assert "VIOLATION" not in result.output


def test_two_lines_with_one_number_are_both_doubted(files, tmp_path):
    other = Path(shutil.copy(files[1], tmp_path / "other"))
    rewritten(other, lambda line: line | {"at": 0} if line["step"] == "took" else line)
    assert ("gap", "mule") in causes(report(*files, other, status=4))


def test_a_violation_has_its_own_status_and_names_its_line(files):
    rewritten(files[1], lambda line: line | {"now": "spare"} if line["step"] == "took" else line)
    first = report(*files, status=3)["violations"][0]
    assert f'"run":"{first["run"]}","n":{first["n"]},' in files[0].read_text()
    text = tines_audit(*files, "--message", first["message"][:4], status=3)
    assert f"VIOLATION (custody): {first['message']}: drone let go of custody on the ack of mule" in text
    assert "custody rule    1 violation" in text


def test_what_a_journal_says_stays_text(files):
    nasty = "\x1b[2J\nmule\u202e"

    def rename(line):
        return {key: nasty if value in ("mule", "barn") else value for key, value in line.items()}

    for path in files:
        rewritten(path, rename)
    id = json.loads(files[1].read_bytes().splitlines()[1])["id"]
    outputs = [
        tines_audit(*files),
        tines_audit(*files, "--message", id),
        tines_audit(*files, "--message", id, "--json"),
        tines_audit(files[0], files[2], status=4),
    ]
    for output in outputs:
        assert "[2J" in output and output.replace("\n", "").isprintable() and "\nmule" not in output


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: b"", "is empty"),
        (lambda text: b'{"topic": "door/3"}\n' * 500, "is not a tines journal"),
        (lambda text: bytes(range(256)) * 1000, "is not a tines journal"),
        (lambda text: b"SQLite format 3\0" + bytes(100), "is a store, not a journal"),
        (gzip.compress, "is compressed: unpack it first"),
        (lambda text: text.decode().encode("utf-16"), "has been saved as UTF-16"),
        (lambda text: text.replace(b'":', b'": '), "has been reformatted or damaged"),
        (lambda text: b"[\n" + text.replace(b"\n", b",\n") + b"]", "has been reformatted or damaged"),
        (lambda text: text.replace(b'"journal":1', b'"journal":2'), "has format 2, and this release reads 1"),
        (lambda text: text.splitlines(keepends=True)[-2], "lacks its first line"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(files, change, cause):
    files[1].write_bytes(change(files[1].read_bytes()))
    assert f"Error: {files[1]} {cause}" in tines_audit(*files, status=1)


@pytest.mark.parametrize(
    ("name", "cause"), [("orchard", "of orchard"), ("barn", "of another fleet of that name")]
)
def test_another_fleets_journal_is_refused(files, name, cause):
    rewritten(files[1], lambda line: line | {"fleet": name, "fleet_mark": "00"} if "fleet" in line else line)
    assert f"{files[0]} is of the fleet barn, and {files[1]} {cause}" in tines_audit(*files, status=1)


def test_what_is_not_there(files, tmp_path):
    assert "nowhere: No such file" in tines_audit(tmp_path / "nowhere", status=1)
    assert "is no robot's home" in tines_audit(tmp_path, status=1)
    (tmp_path / "identity.json").touch()
    assert "has no journal: a robot keeps one with `tines run --journal`" in tines_audit(tmp_path, status=1)
    assert "Missing argument" in tines_audit(status=2)


def test_a_message_is_named_as_other_commands_name_it(files):
    assert "is not a message's id, or 4 or more" in tines_audit(*files, "--message", "9d", status=1)
    assert "these journals have no message 0000" in tines_audit(*files, "--message", "0000", status=1)
    rewritten(files[0], lambda line: line | {"id": "abcd" + line["id"][4:]} if "id" in line else line)
    assert "several messages start with abcd" in tines_audit(files[0], "--message", "ABCD", status=1)
