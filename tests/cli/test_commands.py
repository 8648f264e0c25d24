"""Each command's arguments and output."""

import json
import re
import signal
import subprocess

import pytest

from tests.service.harness import TINES, wait_for
from tines import Observation
from tines.cli import main
from tines.core import wire

NASTY = "\x1b]0;title\x07\x1b[2J\r\n\x9b\u202e\x7f"


def test_json_has_the_documented_fields(tines):
    fact = tines("put", "door/3", "open").stdout.strip()
    tines("put", "door/4", "-", input=b"\xff\n")
    first, second = json.loads(tines("get", "door/", "--json").stdout)
    assert first | {"age_ms": 0, "seq": 0, "stamp": 0} == {
        "topic": "door/3",
        "value": "open",
        "observer": "drone",
        "age_ms": 0,
        "id": fact,
        "seq": 0,
        "stamp": 0,
        "deleted": False,
        "vouched_by": "drone",
    }
    assert second["value_base64"] == "/wo=" and "value" not in second

    mail = tines("send", "drone", "task", "inspect", "--lifetime", "2h").stdout.strip()
    (shown,) = json.loads(tines("inbox", "--json").stdout)
    assert shown.pop("remaining_ms") + shown.pop("age_ms") == 7_200_000
    assert shown == {
        "id": mail,
        "sender": "drone",
        "topic": "task",
        "value": "inspect",
        "vouched_by": "drone",
        "urgent": False,
        "late": False,
    }
    assert json.loads(tines("status", mail[:6], "--json").stdout)["state"] == "inbox"
    tines("done", mail)
    assert tines("inbox", "--json").stdout == tines("get", "none", "--json").stdout == "[]\n"
    assert json.loads(tines("status", "--json").stdout)["running"] is False


def test_values_come_from_arguments_files_and_standard_input(tines, tmp_path):
    (tmp_path / "tile").write_bytes(bytes(range(256)) * 4)
    tines("put", "tile", "--file", tmp_path / "tile")
    tines("put", "tiles", "other")
    assert tines("get", "tile", "--raw").stdout_bytes == bytes(range(256)) * 4
    assert "no topic 'til'" in tines("get", "til", "--raw", status=1).stderr
    for value in (["-12.5"], ["-.5,3"], [""], ["--", "--flag"]):
        tines("put", "temperature", *value)
        assert tines("get", "temperature", "--raw").stdout == value[-1]

    assert "over the limit of 1024" in tines("put", "endless", "--file", "/dev/zero", status=1).stderr
    assert "--lifetime" in tines("send", "rover", "t", "v", "--lifetme", "2h", status=2).stderr
    assert "with its unit" in tines("send", "rover", "t", "v", "--lifetime", "60", status=2).stderr
    for incomplete in (["put"], ["put", "a"], ["put", "a", "b", "--file", "-"], ["put", "a", "--jsonl", "-"]):
        tines(*incomplete, status=2)


def test_an_export_put_elsewhere_gives_the_same_beliefs(tines, rover):
    lines = '\ufeff{"topic": "a", "value": "1"}\r\n\r\n{"topic": "a", "value": {"x": 2}}\n'
    tines("put", "--jsonl", "-", input=lines + '{"topic_base64": "/w==", "value_base64": "/g=="}')
    exported = tines("export").stdout
    assert len(exported.splitlines()) == 3
    tines("--home", rover.home, "put", "--jsonl", "-", input=exported)
    assert [fact.value for fact in rover.client.get()] == [b'{"x":2}', b"\xfe"]


@pytest.mark.parametrize(
    "line", ["topic,value", "[]", '{"topic": "a"}', '{"topic": "$tines/x", "value": ""}', "[" * 7000]
)
def test_one_bad_line_refuses_a_whole_bulk_put(tines, drone, line):
    error = tines("put", "--jsonl", "-", input='{"topic": "a", "value": "b"}\n' + line, status=1).stderr
    assert "line 2: " in error and drone.values() == {}


def test_other_robots_text_sends_no_control_codes_to_a_terminal(tines, drone):
    drone.client.put(NASTY, NASTY.encode() + b"\xff")
    drone.client.send("drone", NASTY, NASTY)
    drone.client.put("x" + NASTY, NASTY.encode() + b"\xff")
    frame = wire.encode(
        wire.Obs(bytes(16), Observation.broadcast(bytes(16), 1, NASTY.encode(), NASTY.encode()))
    )
    for command in (
        ["get"],
        ["history", NASTY],
        ["keep", NASTY, "1"],
        ["inbox"],
        ["status"],
        ["decode", frame.hex()],
    ):
        text = re.sub(r"\x1b\[[01]m", "", tines(*command).stdout)
        assert r"\x1b]0;title\x07\x1b[2J\r\n\x9b\u202e\x7f" in text and text.replace("\n", "").isprintable()
        assert tines(*command, "--json").stdout.strip().isprintable()
    assert r"\x7f\xff" in tines("get").stdout
    assert tines("send", NASTY, "t", "v", status=1).stderr.strip().isprintable()


def test_watch_prints_a_line_for_each_change_as_it_happens(drone):
    drone.client.put("door/3", "open")
    command = [*TINES, "watch", "door/", "--json", "--home", drone.home]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        try:
            assert "waiting for `tines run`" in watch.stderr.readline()
            drone.start()
            assert json.loads(watch.stdout.readline())["value"] == "open"
            drone.client.delete("door/3")
            drone.client.put("door/3", "closed")
            assert json.loads(watch.stdout.readline())["value"] == "closed"
            watch.send_signal(signal.SIGINT)
            assert watch.wait(30) == 0
        finally:
            watch.kill()


def test_delete_says_when_it_may_have_been_a_mistake(tines, drone):
    drone.client.put_many([("hazard/1", "oil"), ("hazard/2", "ice")])
    assert "no prefix" in tines("delete", "hazard/").stderr
    assert "no fact on 'hazrad/1'" in tines("delete", "hazrad/1").stderr
    assert tines("delete", "hazard/1").stderr == "" and drone.values() == {"hazard/2": "ice"}
    assert "belong to tines" in tines("delete", "$tines/x", status=1).stderr


def test_history_is_one_array_the_newest_first(tines, drone):
    values = [str(n) for n in range(300)]
    drone.client.put_many(("soil", value) for value in values)
    assert [fact["value"] for fact in json.loads(tines("history", "soil", "--json").stdout)] == values[::-1]
    assert [line.split()[1] for line in tines("history", "soil", "-n", 2).stdout.splitlines()] == [
        "299",
        "298",
    ]
    assert tines("history", "soi", "--json").stdout == "[]\n" and "no fact" in tines("history", "soi").stderr
    assert "at least 1" in tines("history", "soil", "-n", 0, status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--deletes"]])
def test_an_export_put_elsewhere_brings_no_deleted_topic_back(tines, drone, rover, flags):
    drone.client.put_many([("gone", "old"), ("empty", "")])
    drone.client.delete("gone")
    lines = tines("export", *flags).stdout + '{"topic": "row", "value": "7", "deleted": true}'
    tines("--home", rover.home, "put", "--jsonl", "-", input=lines)
    assert rover.values() == {"empty": "", "row": "7"}


def test_keep_shows_how_it_read_the_rule(tines):
    for rule, shown in [("10k", "the newest 10,000"), ("10m", "the last 10m"), ("ALL", "  all  ")]:
        assert shown in tines("keep", "pose/", rule).stdout
    tines("keep", "", "2 days")
    assert [rule["duration_ms"] for rule in json.loads(tines("keep", "--json").stdout)] == [172_800_000, None]
    assert "knew of no rule" in tines("keep", "pose", "--clear").stderr
    assert tines("keep", "pose/", "--clear").output == tines("keep", "", "--clear").output == ""
    assert "no rules" in tines("keep").stderr


@pytest.mark.parametrize(
    ("args", "why"),
    [
        (["pose/", "0"], "would keep nothing"),
        (["pose/", "0s"], "would keep nothing"),
        (["pose/", "10M"], "millions, minutes or months"),
        (["pose/", "-1"], "not a count"),
        (["pose/", "1.5"], "not a count"),
        (["pose/"], "RULE or --clear"),
        (["pose/", "1", "--clear"], "RULE or --clear"),
        (["--clear"], "RULE or --clear"),
    ],
)
def test_keep_refuses_what_is_unclear(tines, args, why):
    assert why in tines("keep", *args, status=2).stderr


def test_help_and_suggestions(tines):
    listing = tines("--help").stdout
    for name in main.commands:
        assert re.search(rf"^  {name} +\S", listing, re.MULTILINE), name
        assert "Usage:" in tines(name, "-h").stdout
    assert "Did you mean 'status'?" in tines("statsu", status=2).stderr


def test_the_shell_completes_commands_names_and_ids(tines, drone):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        lines = tines(env={"_TINES_COMPLETE": "bash_complete", **words}).stdout.split()
        return [line.partition(",")[2] for line in lines]

    mail = drone.client.send("drone", "t", "v")
    assert complete("tines inb") == ["inbox"]
    assert complete("tines send r") == ["rover"]
    assert complete("tines send rover,") == ["rover,drone", "rover,mule"]
    assert complete(f"tines done {mail[0]}") == complete(f"tines cancel {mail[0]}") == [mail]


def test_an_options_value_may_look_like_a_negative_number(tines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-1.bin").write_text("from the file")
    tines("put", "-2", "--file", "-1.bin")
    assert tines("get", "--raw", "--", "-2").stdout == "from the file"
    assert "'-1h' is not a duration" in tines("send", "rover", "a", "b", "--lifetime", "-1h", status=2).stderr


def test_a_wrong_id_is_explained(tines):
    assert "'rover' is not a message's id" in tines("status", "rover", status=1).stderr
    mail = tines("send", "rover", "task", "x").stdout.strip()
    assert "is for rover, not in this robot's inbox" in tines("done", mail[:8], status=1).stderr
    assert "carried" in tines("status", mail[:8]).stdout


def test_the_advice_after_a_join_names_the_home_that_was_given(tines, drone, tmp_path):
    home = tmp_path / "new home"
    assert f"tines run --home '{home}' --interface" in tines("join", drone.invite, "--home", home).stderr


def test_output_that_cannot_be_written_is_an_error_without_a_traceback(drone):
    drone.client.put("a", "b")
    with open("/dev/full", "w") as full:
        result = subprocess.run([*TINES, "export", "--home", drone.home], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"Error: No space left on device\n")


def test_status_shows_mail_that_expired_unread_also_after_a_kill(rover):
    mail = rover.start().client.send("rover", "task\x1b[2J", "x", "100ms")
    wait_for(lambda: "1 message expired unread" in rover.log())
    rover.kill()
    shown = rover.cli("status").stdout
    assert "Expired unread: 1" in shown and mail in shown and "\x1b" not in shown + rover.log()
    assert "expired unread" in rover.cli("status", mail[:8]).stdout
    assert json.loads(rover.cli("status", "--json").stdout)["expired_unread"]["count"] == 1
