"""`tines send`, `sent` and `cancel`: their arguments, what they print, and how they exit."""

import json
import signal
import subprocess

import pytest

from tests.service.harness import TINES, Fleet, wait_for
from tines.robot.inbox.desk import Inbox


def sent(tines, *args):
    return json.loads(tines("sent", "--json", *args).stdout)


@pytest.mark.parametrize(
    "to",
    [["rover,mule"], ["rover,", "mule"], ["rover", ",", "mule"], ["Rover, MULE,rover"], ["*"]],
    ids=" ".join,
)
def test_several_recipients_get_one_message_each(tines, to):
    result = tines("send", *to, "speed", "-1", "--urgent")
    printed = dict(line.split() for line in result.stdout.splitlines())
    assert sorted(printed.values()) == ["mule", "rover"]
    assert result.stderr == "The service is down, so this leaves once `tines run` starts\n"
    assert {one["id"]: one["to"] for one in sent(tines) if one["urgent"]} == printed
    assert json.loads(tines("status", min(printed), "--json").stdout)["value"] == "-1"


def test_a_slip_of_the_shell_sends_nothing(tines, tmp_path, monkeypatch):
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    (folder / "notes").touch()
    assert "write '*' in quotes" in tines("send", "notes", "stop", "now", status=1).stderr
    (folder / "mule").touch()
    assert "write '*' in quotes" in tines("send", "mule", "notes", "stop", "now", status=2).stderr
    assert "Join names with commas" in tines("send", "rover", "mule", "stop", "now", status=2).stderr
    assert "'rover,stop' was read as TO" in tines("send", "rover,", "stop", "now", status=2).stderr
    assert "no robot is called 'scout'" in tines("send", "rover,scout", "stop", "now", status=1).stderr
    assert sent(tines) == []

    (folder / "notes").unlink()
    assert "went only to mule" in tines("send", "mule", "stop", "now").stderr


def test_a_refusal_for_one_recipient_loses_no_other_id(tines, drone):
    drone.configure(max_mail=20)
    drone.client.send_many([("rover", "task", "x")] * 40)
    result = tines("send", "rover,mule", "stop", "now", status=1)
    assert result.stdout.split() == [sent(tines)[0]["id"], "mule"]
    assert "not sent to rover: the store is at its quota" in result.stderr


def test_sent_is_bounded_and_filtered(tines, drone):
    ids = drone.client.send_many([("rover", "task", "x")] * 51 + [("mule", b"\x1b[2J\xff", "x")])
    listed = tines("sent")
    assert [line.split()[0] for line in listed.stdout.splitlines()] == ids[:1:-1]
    assert "\x1b" not in listed.stdout and "the newest 50" in listed.stderr
    assert len(sent(tines, "--all")) == 52
    assert [one["topic_base64"] for one in sent(tines, "--to", "mule")] == ["G1sySv8="]
    assert len(sent(tines, "--all", "--to", "Mule, rover")) == 52
    tines("cancel", ids[3][:8])
    assert [one["id"] for one in sent(tines, "--outcome", "cancelled")] == [ids[3]]


def test_cancel_and_replace_with_the_service_down(tines):
    first, second, third = (tines("send", "rover", topic, "x").stdout.strip() for topic in "abb")
    result = tines("cancel", "ffff", first, "--wait", status=1)
    assert result.stdout.startswith(f"{first}  rover  in time") and "no message ffff" in result.stderr
    last = tines("send", "rover", "b", "y", "--replace").stdout.strip()
    assert [(one["outcome"], one["replaced_by"]) for one in sent(tines, second, third, last)] == [
        *[("cancelled", last)] * 2,
        ("pending", None),
    ]
    assert "cancelled" in tines("sent", first, "--wait", status=5).stdout
    assert json.loads(tines("status", first, "--json").stdout)["outcome"] == "cancelled"


def test_a_wait_says_whether_a_replacement_was_in_time(tines, drone):
    seen = drone.client.send("drone", "goal", "row 5")
    drone.client.inbox()
    drone.client.send("drone", "task", "x")
    (line,) = tines("send", "drone", "goal", "row 6", "--replace", "--wait").stderr.splitlines()[1:]
    assert line.startswith(f"{seen} to drone: delivered (replaced too late")
    unseen = drone.client.send("rover", "goal", "row 5")
    result = tines("send", "rover", "goal", "row 6", "--replace", "--timeout", "1ms", status=3)
    assert f"{unseen} to rover: cancelled (replaced before it left" in result.stderr


def test_the_inbox_says_that_mail_is_held_back(tines, monkeypatch):
    assert tines("inbox").stderr == "the inbox is empty\n"
    monkeypatch.setattr(Inbox, "count_held_back", lambda _: 2, raising=False)
    assert tines("inbox").stderr.startswith("2 held back")


def test_an_unknown_id_is_looked_for_where_it_would_be(tines):
    assert tines("sent", "abcd", status=1).stderr == tines("cancel", "abcd", status=1).stderr


def test_an_outcome_stands_for_its_id(drone):
    drone.client.send("rover", "task", "x")
    (pending,) = drone.client.sent()
    assert drone.client.cancel(pending).cancel == "in_time"
    assert (
        drone.client.wait(pending, "cancel").outcome == drone.client.outcome(pending).outcome == "cancelled"
    )


def test_a_wait_with_the_service_down_says_so_and_ends(tines):
    result = tines("send", "rover,mule", "task", "x", "--timeout", "300ms", status=3)
    assert result.stderr.count("The service is down") == 1 and "still on its way" in result.stderr
    result = tines("send", "rover", "task", "x", "--lifetime", "100ms", "--wait", status=4)
    assert len(result.stdout) == 33 and "expired" in result.stderr
    tines("send", "drone", "task", "x", "--wait")


def test_what_cannot_be_learnt_is_said_once_and_only_where_it_matters(tines, tmp_path):
    with Fleet(tmp_path / "old", "drone", "rover", signed=False) as fleet:
        home = "--home", fleet["drone"].home
        assert not tines(*home, "send", "rover", "task", "x").stderr
        waited = tines(*home, "send", "rover", "task", "x", "--until", "done", status=6)
        for result in (waited, tines(*home, "sent")):
            assert result.stderr.count("never that it was done") == 1


@pytest.mark.slow
def test_waits_and_cancels_between_running_robots(tines, drone, rover):
    rover.start(drone.start())
    unseen, seen = (tines("send", "rover", topic, "x", "--wait").stdout.strip() for topic in "ab")
    assert "in time" in tines("cancel", unseen, "--wait").stdout
    assert [mail.id for mail in rover.client.inbox()] == [seen]
    assert "too late" in tines("cancel", seen, "--wait", status=7).stdout

    tines("send", "rover", "goal", "row 6", "--wait")
    goal = tines("send", "rover", "goal", "row 7", "--replace", "--urgent", "--wait").stdout.strip()
    assert tines("inbox", "--home", rover.home).stdout.endswith(" left)  urgent\n")
    assert tines("get", "goal", "--home", rover.home).stdout.endswith(" ago)  urgent\n")
    assert rover.inbox() == ["row 7"]
    tines("sent", goal, "--until", "done", "--timeout", "50ms", status=3)
    rover.client.done(goal)
    tines("sent", goal, "--until", "done")

    rover.kill()
    command = [*TINES, "send", "rover", "task", "x", "--wait", "--home", drone.home]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as waiter:
        mail = waiter.stdout.readline().strip()
        drone.kill()
        assert "The service is down" in waiter.stderr.readline()
        waiter.send_signal(signal.SIGINT)
        assert waiter.wait(30) == 130 and "still on its way" in waiter.stderr.read()
    rover.start(drone.start())
    wait_for(lambda: drone.client.outcome(mail).arrived)
