"""`tines watch`: deletes, and the logger with its file."""

import json
import subprocess
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from tests.service.expect import refused
from tests.service.harness import TINES, wait_for
from tines.cli.fact_log import FactLog
from tines.cli.watch import _Gaps
from tines.client import Fact
from tines.service.home import Home
from tines.service.store import DiskStore

FACT = Fact("0" * 32, "soil/1", b"6.5", "drone", 1, 0, cursor="first")
LINE = json.dumps(FACT.to_json()).encode() + b"\n"


@contextmanager
def watch(robot, *args):
    command = [*TINES, "watch", "--home", robot.home, *args]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_person_sees_a_shown_topic_go_and_no_old_deletes(drone):
    drone.start().client.delete("a")
    drone.client.put("b", "open")
    with watch(drone) as process:
        assert process.stdout.readline().startswith("b  open  (drone, ")
        drone.client.delete("b")
        assert process.stdout.readline().startswith("b    (deleted by drone, ")


def test_a_killed_logger_carries_on_from_its_file_and_says_what_it_missed(drone, tmp_path):
    log = tmp_path / "soil.jsonl"
    drone.start().client.put_many([("soil", "1"), ("soil", "2")])
    with watch(drone, "--all", "soil", "--log", log):
        wait_for(lambda: log.exists() and log.read_text().count("\n") == 2)
    log.write_bytes(log.read_bytes()[:-9])
    *dropped, _ = drone.client.put_many([("pose", "a"), ("pose", "b"), ("soil", "3")])
    drone.stop()
    with DiskStore(Home(drone.home).store) as store:
        for id in dropped:
            store.remove(bytes.fromhex(id))
        store.flush(0)
    drone.start()
    with watch(drone, "--all", "soil", "--log", log) as process:
        wait_for(lambda: log.read_text().count("\n") == 3)
        process.terminate()
        assert process.wait(30) == 0 and "2 facts were dropped" in process.stderr.read()
    assert [json.loads(line)["value"] for line in log.read_text().splitlines()] == ["1", "2", "3"]


@pytest.mark.parametrize("zeros", [0, 100_000])
def test_a_log_that_is_cut_anywhere_goes_on_from_its_last_whole_line(tmp_path, zeros):
    path, whole = tmp_path / "log", LINE + LINE.replace(b"first", b"second")
    for size in (
        base + step
        for base in (0, len(LINE))
        for step in (0, 1, 7, 8, 50, *range(len(LINE) - 2, len(LINE) + 1))
    ):
        path.write_bytes(whole[:size] + bytes(zeros))
        with closing(FactLog(path)) as log:
            log.append(replace(FACT, cursor="next"))
        kept = ["first", "second"][: whole[: size + 1].count(b"\n")]
        assert [json.loads(line)["cursor"] for line in path.read_bytes().splitlines()] == [*kept, "next"]
        assert log.cursor == (kept[-1] if kept else None)


@pytest.mark.parametrize(
    "text",
    [
        b"notes",
        b"notes\n",
        b'{"topic": "a", "value": "b"}',
        LINE + b"notes",
        LINE.replace(b"\n", b"\r") * 2,
        b"[1]\n",
    ],
)
def test_a_file_that_is_no_log_is_left_alone(tmp_path, text):
    (path := tmp_path / "notes").write_bytes(text)
    with refused("invalid", "is not a fact"):
        FactLog(path)
    assert path.read_bytes() == text


def test_two_loggers_cannot_share_a_file(tmp_path):
    with closing(FactLog(tmp_path / "log")), refused("running", "another"):
        FactLog(tmp_path / "log")


def test_gaps_in_quick_succession_are_summed_up(capsys):
    with closing(_Gaps()) as gaps:
        for missed in (1, 20, 30):
            gaps.count(missed)
    assert [line.split(" dropped")[0] for line in capsys.readouterr().err.splitlines()] == [
        "1 fact was",
        "50 facts were",
    ]
