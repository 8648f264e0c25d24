"""`tines send --file` and `tines save`, and how the other commands show files."""

import fcntl
import json
import os
import pty
import signal
import struct
import subprocess
import termios
import threading
from contextlib import suppress

import pytest

from tests.service.files import MB, content, make_file
from tests.service.harness import TINES, Fleet, wait_for
from tines.cli.file_words import held_words, incoming_row, progress
from tines.cli.send_file import send_file
from tines.client import File, Incoming, SentFile, TinesError, download, targets

MAP = content(600_000)
NAME = b"../../x\x1b[2J\xff"


@pytest.fixture(scope="module")
def delivered(tmp_path_factory):
    """The drone, which `tines` runs as, has a file in its inbox."""
    with Fleet(tmp_path_factory.mktemp("files"), "drone", "mule", "rover") as fleet:
        rover = fleet["rover"].start(fleet["drone"].start())
        (path := fleet.root / "map.bin").write_bytes(MAP)
        fleet.map = rover.client.send_file("drone", "map", path, name=NAME)
        assert rover.client.wait(fleet.map, timeout=30).arrived
        yield fleet


class TestAtTheRecipient:
    @pytest.fixture
    def fleet(self, delivered, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        return delivered

    def test_a_file_never_passes_for_a_value_and_its_name_is_only_text(self, tines, fleet):
        for command in ("inbox", "get"):
            shown = tines(command).stdout
            assert shown.partition("(")[0].split()[-1] == "map"
            assert shown.endswith(')  file "../../x\\x1b[2J\\xff" of 600 kB\n')
            (listed,) = json.loads(tines(command, "--json").stdout)
            assert listed["file"] == {"name_base64": "Li4vLi4veBtbMkr/", "size": len(MAP)}
        assert next(fleet["drone"].client.watch("map")).file.size == len(MAP)
        assert "of 600 kB" in tines("status", fleet.map).stdout and "\x1b[2J" not in tines("status").stdout
        assert tines("get", "map", "--raw").stdout_bytes == MAP

    @pytest.mark.parametrize("has_nameless_files", [True, False])
    def test_a_path_gets_all_of_it_or_stays_as_it_was(
        self, tines, fleet, tmp_path, monkeypatch, has_nameless_files
    ):
        if not has_nameless_files:
            monkeypatch.setattr(targets, "_open_nameless", lambda _: None)
        (old := tmp_path / "old").write_text("precious")
        old.chmod(0o600)
        (tmp_path / "link").symlink_to("old")
        assert "old exists" in tines("save", fleet.map, "old", status=1).stderr

        def interrupt(file, data):
            file.write(data)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(download, "_write", interrupt)
            tines("save", fleet.map, "old", "--force", status=130)
            tines("save", fleet.map, "new", status=130)
        assert sorted(os.listdir()) == ["link", "old"] and old.read_text() == "precious"

        tines("save", fleet.map[:6], "link", "--force")
        tines("save", fleet.map, "new")
        assert sorted(os.listdir()) == ["link", "new", "old"] and (tmp_path / "link").is_symlink()
        assert old.read_bytes() == (tmp_path / "new").read_bytes() == MAP
        assert old.stat().st_mode & 0o777 == 0o600

    def test_a_file_that_appears_meanwhile_is_not_destroyed(self, fleet, tmp_path):
        path = tmp_path / "map"
        with pytest.raises(Exception, match="exists"):
            fleet["drone"].client.save(fleet.map, path, on_progress=lambda *_: path.write_text("theirs"))
        assert path.read_text() == "theirs" and os.listdir() == ["map"]

    def test_a_folder_is_never_given_the_senders_name(self, tines, fleet):
        os.mkdir("maps")
        for folder in ("maps", "maps/", ".", "absent/", ""):
            assert "give a name of your own" in tines("save", fleet.map, folder, status=1).stderr
        assert "cannot write absent/map: No such" in tines("save", fleet.map, "absent/map", status=1).stderr
        assert "no message ffff" in tines("save", "ffff", "map", status=1).stderr
        assert os.listdir() == ["maps"] and os.listdir("maps") == []

    def test_pipes_and_devices_are_written_to_as_they_are(self, tines, fleet, tmp_path):
        assert tines("save", fleet.map, "-").stdout_bytes == MAP
        os.mkfifo(pipe := tmp_path / "pipe")
        read = []
        (reader := threading.Thread(target=lambda: read.append(pipe.read_bytes()), daemon=True)).start()
        tines("save", fleet.map, pipe)
        reader.join()
        assert read == [MAP] and pipe.is_fifo()
        # Only after the pipe has been seen to survive, since root could replace these.
        tines("save", fleet.map, "/dev/null")
        assert (
            "cannot write /dev/full: that disk is full"
            in tines("save", fleet.map, "/dev/full", status=1).stderr
        )

    @pytest.mark.slow
    def test_standard_output_may_be_anything_but_a_terminal(self, fleet, tmp_path):
        def shell(script):
            command = ["bash", "-c", script, "-", *TINES, "--home", fleet["drone"].home, "save", fleet.map]
            return subprocess.run(command, capture_output=True, text=True).stderr

        assert shell('"$@" /dev/stdout > out') == "" and (tmp_path / "out").read_bytes() == MAP
        assert shell('"$@" - | head -c 1 > /dev/null') == ""
        assert shell('"$@" - > /dev/full') == "Error: cannot write the output: that disk is full\n"
        assert shell('"$@" - >&-') == "Error: standard output is closed\n"
        assert "not written to a terminal" in on_terminal(fleet["drone"], "save", fleet.map, "-")

    def test_what_fits_in_a_value_goes_as_one_and_is_saved_all_the_same(self, tines, fleet):
        rover, values = fleet["rover"], {}
        for size, options in [(0, []), (1024, []), (1025, []), (0, ["--name", "empty"])]:
            send = ["send", "drone", "t", "--file", "-", *options, "--home", rover.home, "--wait"]
            values[tines(*send, input=MAP[:size]).stdout.strip()] = MAP[:size]
        inbox = {mail.id: mail for mail in fleet["drone"].client.inbox()}
        assert [inbox[id].file for id in values] == [None, None, File("", 1025), File("empty", 0)]
        assert {id: tines("save", id, "-").stdout_bytes for id in values} == values
        tines("done", *values)


def test_a_file_goes_to_several_with_the_service_down(tines, drone, tmp_path):
    path = make_file(tmp_path / "map.bin", 5 * MB)
    first = tines("send", "rover", "map", "--file", path).stdout.strip()
    printed = tines("send", "rover,", "mule", "map", "-f", path, "--urgent", "--replace").stdout
    assert printed.split()[1::2] == ["rover", "mule"]
    assert drone.client.outcome(first).outcome == "cancelled"
    newest = json.loads(tines("sent", "--json").stdout)[0]
    assert newest["urgent"] and newest["file"] == {
        "name": "map.bin",
        "size": 5 * MB,
        "arrived": 0,
        "carried": 0,
    }
    assert 'urgent; file "map.bin" of 5 MB; ' in tines("sent").stdout
    assert "MB of 5 GB" in tines("status").stdout.partition("Room for files")[2]
    assert 'file "map.bin" of 5 MB; ' in tines("status", newest["id"]).stdout


def test_saving_mail_for_another_robot_does_not_advise_dropping_it(tines, drone, tmp_path):
    start = tines("send", "rover", "task", "go").stdout[:6]
    assert tines("save", start, tmp_path / "task", status=1).stderr.endswith(": save it on rover\n")
    assert "stop carrying it" in tines("done", start, status=1).stderr


def test_a_closed_standard_input_is_named(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(TinesError, match="standard input is closed"):
        send_file(None, "rover", b"map", "-", None, "1h")


def test_what_cannot_be_sent_is_refused_at_once(tines, drone, tmp_path):
    def refusal(to, path, *options, status=1):
        return tines("send", to, "map", "--file", path, *options, status=status).stderr

    with (huge := tmp_path / "huge").open("wb") as file:
        file.truncate(2**32 + 1)
    assert "4 GiB" in refusal("rover", huge)
    os.truncate(huge, 2**32)
    assert "no robot is called 'rovr'" in refusal("rovr", huge)
    assert "up to 255 bytes" in refusal("rover", huge, "--name", "n" * 256)
    drone.configure(max_file_disk="1 GB")
    assert "max_file_disk" in refusal("rover", huge)
    assert "is a folder: pack it" in refusal("rover", tmp_path)
    assert "absent: No such file" in refusal("rover", tmp_path / "absent")
    assert "Give one of VALUE" in refusal("rover", huge, "value", status=2)
    assert "--name goes with --file" in tines("send", "rover", "t", "v", "--name", "n", status=2).stderr
    assert "--file" in tines("send", "rover", "map", "-", input=bytes(1025), status=1).stderr
    assert list(drone.client.sent()) == [] and drone.used("files") == 0


def test_progress_is_rounded_down_and_names_who_has_it():
    def told(arrived, carried):
        return progress(SentFile("", 1000, arrived, carried), "base").removeprefix("file of 1 kB")

    assert told(0, 0) == ""
    assert told(0, 999) == ", a carrier has 99%"
    assert told(250, 1000) == ", base has 25%, a carrier has 100%"
    assert told(500, 250) == ", base has 50%"
    assert held_words({"file": {"size": 5}}) == "file of 5 B; "
    assert "40% is here" in incoming_row(Incoming("id", "rover", "map", File("m", 10), 4, 1000))


def on_terminal(robot, *args):
    """What the command writes to a terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    command, shown = [*TINES, "--home", robot.home, *args], b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs), open(ours, "rb", buffering=0) as screen:
        os.close(theirs)
        with suppress(OSError):
            while more := screen.read(4096):
                shown += more
    return shown.decode()


@pytest.mark.slow
def test_a_wait_has_a_bar_only_for_a_file_and_only_on_a_terminal(drone, mule, tmp_path):
    mule.start(drone.start())
    file = drone.client.send_file("rover", "map", make_file(tmp_path / "map.bin", MB))
    wait_for(lambda: drone.client.outcome(file).file.carried == MB)
    shown = on_terminal(drone, "sent", file, "--timeout", "1s")
    assert "to a carrier: 100%|" in shown and "a carrier has 100%" in shown
    assert "%|" not in drone.cli("sent", file, "--timeout", "500ms", check=False).stderr
    assert "%|" not in on_terminal(drone, "send", "rover", "task", "x", "--timeout", "500ms")


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
def test_an_interrupted_send_frees_its_room(drone, stop):
    command = [*TINES, "--home", drone.start().home, "send", "rover", "map", "--file", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as send:
        send.stdin.write(bytes(2 * MB))
        wait_for(lambda: drone.used("files") >= MB)
        send.send_signal(stop)
        assert send.wait(30) == 130 and b"not sent" in send.stderr.read()
    assert drone.used("files") == 0 and list(drone.client.sent()) == []
