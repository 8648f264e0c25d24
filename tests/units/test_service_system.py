"""What the service asks of the system: its clocks, memory, the log and systemd."""

import logging
import os
import re
import socket
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tines.service import clock, memory, systemd


@pytest.mark.parametrize(
    ("state", "error_us", "wall"),
    [(0, 15_999_999, (5_000_000, None)), (0, 16_000_000, (None, 5_000_000)), (-1, 0, (None, 5_000_000))],
)
def test_the_wall_clock_counts_only_while_a_daemon_bounds_its_error(state, error_us, wall, monkeypatch):
    def adjtimex(reference):
        reference._obj.maxerror = error_us
        return state

    monkeypatch.setattr(clock.ctypes, "CDLL", {None: SimpleNamespace(adjtimex=adjtimex)}.get)
    times = {
        "time_ns": lambda: 5 * 10**12 + 9,
        "clock_gettime_ns": {7: 3 * 10**12 + 9}.get,
        "CLOCK_BOOTTIME": 7,
    }
    monkeypatch.setattr(clock, "time", SimpleNamespace(**times))
    boot_id, *reading = clock.read()
    assert re.fullmatch("[0-9a-f-]{36}", boot_id) and repr(reading) == repr([3_000_000, *wall])


def test_memory_goes_back_after_a_tenth_of_a_second_of_work_in_a_lull_of_a_fifth(monkeypatch):
    libc, spent, trims = Mock(["malloc_trim"]), [0], []
    monkeypatch.setattr(memory.ctypes, "CDLL", {None: libc}.get)
    monkeypatch.setattr(memory, "time", SimpleNamespace(process_time=lambda: spent[0]))
    slack = memory.Slack(Mock())
    for spent[0], seconds in (0.1, None), (0.11, 0.19), (0.11, 0.2), (0.2, None), (0.22, None):
        slack.before_sleeping(seconds)
        trims.append(libc.malloc_trim.call_count)
    assert trims == [0, 0, 1, 1, 2] and libc.malloc_trim.call_args.args == (0,)


def test_log_lines_have_a_time_or_for_the_journal_a_priority(monkeypatch, tmp_path):
    def lines():
        formatter = systemd._LineFormatter(stream)
        found = [
            formatter.format(logging.LogRecord("", level, "", 0, "x", (), None))
            for level in range(10, 60, 10)
        ]
        return [*found, *(systemd._report_dropped(stream, count) for count in (1, 2))]

    with (tmp_path / "log").open("w") as stream:
        monkeypatch.setenv("JOURNAL_STREAM", "1:1")
        assert re.fullmatch(r"20\d\d-[01]\d-[0-3]\d [0-2]\d:\d\d:\d\d info    x", lines()[1])
        file = os.fstat(stream.fileno())
        monkeypatch.setenv("JOURNAL_STREAM", f"{file.st_dev}:{file.st_ino}")
        why = "here, because nothing was reading them"
        assert lines() == [
            "<7>x",
            "<6>x",
            "<4>x",
            "<3>x",
            "<2>x",
            f"<4>dropped 1 line {why}",
            f"<4>dropped 2 lines {why}",
        ]


def test_systemd_is_told_at_either_kind_of_socket_and_three_times_in_a_watchdogs_period(
    monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    for address in "manager", f"@{tmp_path.name}-{os.getpid()}":
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind(address.replace("@", "\0"))
            monkeypatch.setenv("NOTIFY_SOCKET", address)
            systemd.notify("READY=1")
            assert manager.recv(99, socket.MSG_DONTWAIT) == b"READY=1"
        systemd.notify("nobody is there")
    monkeypatch.setenv("WATCHDOG_USEC", "30000001")
    assert systemd.watchdog_interval_ms() == 10_000


def test_the_level_of_the_log_leaves_other_libraries_alone(monkeypatch, capfd):
    ours, root = logging.getLogger("tines"), logging.getLogger()
    monkeypatch.setattr(root, "handlers", [])
    levels = ours.level, root.level
    try:
        systemd.log_to_stderr("debug")
        for name in "tines.links", "bumble":
            logging.getLogger(name).debug("from %s", name)
    finally:
        ours.setLevel(levels[0])
        root.setLevel(levels[1])
    assert re.fullmatch(r"\S+ \S+ debug   from tines.links\n", capfd.readouterr().err)
