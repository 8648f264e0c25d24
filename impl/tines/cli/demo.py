"""`tines demo`."""

import io
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import click

from tines.cli.file_words import describe
from tines.client import Client, Mail, TinesError
from tines.common.units import format_duration, format_size
from tines.robot.invite import Invite
from tines.service import fleet, setup
from tines.service.home import Home

T = TypeVar("T")
_NAMES = ("drone", "mule", "rover")
_PATIENCE_S = 30
_MAP_BYTES = 2_000_000


class _Robot:
    """A `tines run` process on loopback, and a client to it."""

    def __init__(self, home: Home, invite_file: Path) -> None:
        invite = Invite.from_text(invite_file.read_bytes(), invite_file)
        setup.join(home, invite)
        self.name = invite.name
        self.client = Client(home.path)
        self._home = home
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, *peers: "_Robot") -> int:
        tines = ["/proc/self/exe"] if "__compiled__" in globals() else [sys.executable, "-m", "tines.cli"]
        flags = ["--home", str(self._home.path), "--listen", "127.0.0.1:0", "--log-level", "error"]
        calls = [f"--peer={peer.address()}" for peer in peers]
        self._process = subprocess.Popen([*tines, "run", *flags, *calls], stdin=subprocess.DEVNULL)
        return self._process.pid

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def address(self) -> str:
        _until(f"{self.name} starting", self.client.running)
        return str(self.client.status()["links"][0]["name"]).removeprefix("udp:")

    def meets(self, other: "_Robot") -> bool:
        return any(p["name"] == other.name and p["in_contact"] for p in self.client.status()["peers"])

    def held(self) -> dict[str, dict[str, Any]]:
        return {mail["id"]: mail for mail in self.client.status()["mail"]}

    def say(self, text: str) -> None:
        click.echo(f"  {click.style(self.name.ljust(5), fg='cyan')}  {text}")

    def show_fact(self) -> None:
        (fact,) = _until(f"the fact reaching {self.name}", lambda: self.client.get("door/"))
        seen = f"seen by {fact.observer} {format_duration(fact.age_ms)} ago"
        self.say(f"knows {fact.topic} = {fact.text}, {seen}, signed by {fact.vouched_by}")

    def show_held(self) -> None:
        for mail in self.held().values():
            left = format_duration(mail["remaining_ms"])
            what = "(cannot read it)" if mail["value"] is None else f'"{mail["value"]}"'
            self.say(f"holds {mail['id'][:8]} {what} for {mail['to']}: {mail['state']}, {left} left")

    def show_taken(self, mail_id: str, state: str) -> None:
        _until(f"{self.name} handing mail on", lambda: self.client.message(mail_id)["state"] == state)
        self.say(f"has {mail_id[:8]} as {state}: {self.client.message(mail_id)['why']}")

    def show_outcome(self, mail_id: str) -> None:
        outcome = self.client.wait(mail_id, "done", _PATIENCE_S)
        self.say(f"knows {mail_id[:8]} as {outcome.outcome}: {outcome.why}")

    def show_inbox(self) -> int:
        inbox = self.client.inbox()
        shown = ", ".join(f"{mail.id[:8]} {_content(mail)} from {mail.sender}" for mail in inbox)
        self.say(f"inbox: {shown or 'empty'}")
        return len(inbox)

    def show_saved(self, mail_id: str, expected: bytes) -> None:
        self.client.save(mail_id, saved := io.BytesIO())
        if saved.getvalue() != expected:
            raise TinesError("invalid", "the saved map is not the one that was sent: please report this")
        self.say(f"saves {mail_id[:8]}: all {len(expected):,} bytes are as they were sent")


def _content(mail: Mail) -> str:
    return describe(mail.file) if mail.file else f'"{mail.text}"'


def _until(what: str, condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + _PATIENCE_S
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TinesError("unavailable", f"the demo gave up waiting for {what}")
        time.sleep(0.05)
    return result


def _scene(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _play(drone: _Robot, mule: _Robot, rover: _Robot) -> None:
    _scene("Three services start on loopback. The drone and the rover are out of each other's range.")
    drone.say(f"is process {drone.start()}")
    rover.say(f"is process {rover.start()}")
    mule.say(f"is process {mule.start(drone)}, in range of the drone")
    _until("the mule meeting the drone", lambda: drone.meets(mule))

    _scene("The drone notes a fact, and sends the rover a task, a short-lived warning and a map.")
    drone.client.put("door/3", "open")
    task = drone.client.send("rover", "task", "inspect door/3", lifetime="2h")
    warning = drone.client.send("rover", "warning", "gust coming", lifetime="3s")
    drone.say(f'sends {task[:8]} "inspect door/3" and {warning[:8]} "gust coming"')
    survey = os.urandom(_MAP_BYTES)
    file = drone.client.send_file("rover", "map", io.BytesIO(survey), lifetime="2h", name="map.bin")
    drone.say(f"sends {file[:8]}, a map of {format_size(len(survey))}")
    mule.show_fact()
    _until("the mule taking all three", lambda: {task, warning, file} <= mule.held().keys())
    mule.show_held()
    drone.show_taken(task, "released")

    _scene("The mule is killed with SIGKILL. While it is down, the warning expires.")
    mule.kill()
    _until("the warning expiring", lambda: warning not in mule.held())
    mule.show_held()

    _scene("The mule comes back, in range of the rover.")
    mule.say(f"is process {mule.start(rover)}")
    rover.show_fact()
    mule.show_taken(task, "closed")
    _until("the map reaching the rover", lambda: any(mail.file for mail in rover.client.inbox()))
    shown = rover.show_inbox()
    rover.show_saved(file, survey)
    rover.client.done(task, file)
    rover.say("marks both done")

    _scene("At last the drone meets the rover, with its own copy, and hears what became of its mail.")
    drone.kill()
    drone.say(f"is process {drone.start(rover)}")
    drone.show_outcome(task)
    drone.show_outcome(file)
    drone.show_outcome(warning)
    shown += rover.show_inbox()

    if shown != 2:
        raise TinesError("invalid", f"the rover was shown {shown} messages, not 2: please report this")
    _scene("The fact spread, the task and the map arrived once, and the warning expired on the way.")


@click.command()
def demo() -> None:
    """Watch three robots carry a task and a map, on loopback.

    It runs three real services in a temporary folder, and prints what they report.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="tines-demo-") as folder, ExitStack() as cleanup:
        fleet.create(barn := Path(folder, "barn"), _NAMES, ())
        robots = [_Robot(Home(Path(folder, name)), barn / f"{name}.invite") for name in _NAMES]
        for robot in robots:
            cleanup.callback(robot.kill)
            cleanup.callback(robot.client.close)
        _play(*robots)
