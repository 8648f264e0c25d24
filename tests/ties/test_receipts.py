"""TLC explains the outcomes of whole robots with the actions of Receipts.tla, and none of broken ones."""

from contextlib import contextmanager, suppress

import pytest

from model.runner.mail_bounds import receipts
from tests.stack.fleet import Fleet
from tests.stack.forgeries import signed_by
from tests.stack.machine import BenchMachine
from tests.stack.meetings import FailingStation
from tests.stack.station import HOUR
from tests.stack.storm import Storm
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.receipts import Recorder
from tines import Dest, Observation
from tines.client import TinesError
from tines.core import wire
from tines.core.envelope import TOPIC, Label, Part
from tines.core.slip import Mark, slip_payload
from tines.robot.inbox.books import Books
from tines.robot.inbox.queue import Queue
from tines.robot.post.clerk import PostClerk
from tines.robot.sent import streams
from tines.robot.settings import RobotSettings

ROUTES = "bbbbbwbbbwbwbbwb"
SAFETY = receipts("", ROUTES, "cancel wait order done unread crash wipe", starts=1000).config
WEIGHTS = {
    "meet": 10,
    "part": 5,
    "kill": 1,
    "stop": 1.5,
    "cut_power": 1,
    "cut_power_at_a_flush": 1,
    "wipe": 0.5,
    "restore": 1.5,
    "fail_a_flush": 0.5,
    "move_the_wire": 1.5,
    "send": 8,
    "cancel": 3,
    "look": 4,
    "finish": 3,
    "forge": 4,
    "ask_outcomes": 2,
}


class Scene(Fleet):
    """The cast of the model, and maybe the honest carrier c, which has little room."""

    def __init__(self, seed=0, robots="abcx"):
        super().__init__(
            *robots,
            seed=seed,
            settings={"c": RobotSettings(max_mail=4)},
            boards={"w": "b", "v": "x"},
            station=FailingStation,
        )
        self.recorder, self.shown = Recorder(), []
        self.recorder.begin(self)
        self["b"].reads_mail = False
        self.board = self.wire("w", "b")

    def write(self, sender="a", topic="task", size=8, lifetime_ms=HOUR, **options):
        mail = len(self.recorder.mail) + 1
        to = ROUTES[mail - 1]
        return self[sender].send(to, topic, str(mail).ljust(8 if to == "w" else size), lifetime_ms, **options)

    def look(self):
        """A program is handed the first in the inbox."""
        self.shown += [mail["id"] for mail in self["b"].call("next_mail")["items"]]

    def meet(self, *names):
        """They start afresh, and so find each other at once."""
        for name in names:
            self[name].stop()
            self[name].start()
        self.connect(*names)
        self.run(1_000)

    def back_up(self):
        self["a"].stop()
        self.recorder.backed_up()
        return self["a"].backup()

    def give_disk(self, name, backup):
        self[name].restore(backup)
        self.recorder.gets_disk(name, is_backup=bool(backup))

    def clone(self, backup):
        original = self["a"]
        machine = BenchMachine(self.agenda, original.machine.invite, self.random("clone"))
        machine._copy_stamp = 1000
        folder = original.folder.parent / "clone"
        self.stations["clone"] = FailingStation(self, machine, original.settings, folder, original.calls)
        self["clone"].name = "clone"
        self.give_disk("clone", backup)

    def forge(self, peer, mail, part, mark, to, board):
        """x signs a slip with the stream and number of that message, and sends it to a peer."""
        forger, message = self["x"], self.recorder.mail[mail]
        label = Label(0, forger.machine.random.randbytes(8), 1, self.invite(to).record.serial)
        marks = bytes(message.number) + bytes([mark])
        payload = slip_payload(part, label, board and self.node_id(board), message.stream, 0, marks)
        seq, dest = (7 << 32) + len(self.recorder.events), Dest(self.node_id(to), HOUR)
        slip = signed_by(forger, Observation(self.node_id("x"), seq, 0, None, TOPIC, payload, dest))
        self.recorder.note("Forge", part.name.lower(), "x", to, board, mail, mark.name.lower())
        forger.robot.node.transport.send(peer, wire.encode(wire.Obs(self.node_id("x"), slip)))
        forger.wake()


class OutcomeStorm(Storm):
    """Only the faults that the model has. The clone is never rebooted."""

    def __init__(self, scene):
        super().__init__(scene, WEIGHTS)
        self._backup, self._may_wipe = None, True

    def _sender(self):
        return self.random.choice([one for one in self.fleet if one.name in ("a", "clone")])

    def send(self, *_):
        choice = self.random.choice
        if len(self.fleet.recorder.mail) < len(ROUTES):
            options = choice([{}] * 4 + [{"urgent": True}, {"replace": True}])
            topic, size, lifetime_ms = choice("ttu"), choice([8, 8, 1024]), choice([12_000, HOUR, HOUR])
            self.fleet.write(self._sender().name, topic, size, lifetime_ms, **options)

    def cancel(self, *_):
        super().cancel(self._sender(), None)

    def ask_outcomes(self, *_):
        self._sender().call("sent")

    def look(self, *_):
        with _unless_it_fails():
            self.fleet.look()

    def finish(self, *_):
        if shown := self.fleet.shown:
            with _unless_it_fails():
                self.fleet["b"].call("done", id=shown.pop(self.random.randrange(len(shown))))

    def forge(self, *_):
        scene, choice = self.fleet, self.random.choice
        kinds = (Part.RECEIPT, Mark.DELIVERED), (Part.RECEIPT, Mark.CANCELLED), (Part.CANCEL, Mark.CANCELLED)
        if scene["x"].robot and scene.recorder.mail and (peers := scene["x"].robot.node.peers()):
            mail, to, board = choice(list(scene.recorder.mail)[-3:]), choice("aabx"), choice(["", *"bwv"])
            scene.forge(choice(peers).addr, mail, *choice(kinds), to, board)

    def cut_power(self, one, other):
        if one.name != "clone":
            super().cut_power(one, other)

    def cut_power_at_a_flush(self, one, other):
        if one.name != "clone":
            super().cut_power_at_a_flush(one, other)

    def fail_a_flush(self, *_):
        if store := self.fleet["b"].store:
            store.failures = 1

    def move_the_wire(self, *_):
        keeper, board = self.fleet["b"], self.fleet.board
        if keeper.robot:
            (keeper.unplug if board in keeper.boards else keeper.plug)(board)

    def wipe(self, one, other):
        if one.name == "a":
            self.fleet.give_disk("a", {})
            self._start_later(one)
        elif one.name != "clone" and (one.name != "b" or self._may_wipe):
            self._may_wipe &= one.name != "b"
            super().wipe(one, other)

    def restore(self, *_):
        """Take a backup of the sender, go back to the last, or start a clone from it."""
        scene, name = self.fleet, "a"
        if self._backup is None:
            scene["a"].start()
            self._backup = scene["a"].robot and scene.back_up()
        elif "clone" in scene.stations or self.random.random() < 0.5:
            scene.give_disk("a", self._backup)
        else:
            scene.clone(self._backup)
            name = "clone"
        self._start_later(scene[name])


@contextmanager
def _unless_it_fails():
    """A flush may have been made to, and a wiped robot does not know the id."""
    with suppress(TinesError):
        yield


def storm(seed):
    with Scene(seed) as scene:
        OutcomeStorm(scene).blow(40_000, mean_gap_ms=350)
    return scene.recorder.events


def errand(*steps):
    with Scene(robots="abx") as scene:
        for step in steps:
            step(scene)
            scene["a"].call("sent")
    return scene.recorder.events


def cancel_after_a_restart(scene):
    """The program that was handed it is done with it all the same."""
    scene.meet("a", "b")
    id = scene.write()
    scene.run(500)
    scene.look()
    scene.meet("a", "b")
    scene["a"].call("cancel", id=id)
    scene.run(500)
    scene["b"].call("done", id=id)
    scene.run(500)


def cancel_what_waits(scene):
    """Two wait for one that is lost. After a restart one of them is cancelled, and then the lost one."""
    scene.part()
    lost, first, _ = (scene.write(topic="pump") for _ in range(3))
    scene["a"].kill()
    scene["a"].call("done", id=lost)
    for id in first, lost:
        scene.meet("a", "b")
        scene["a"].call("cancel", id=id)
        scene.run(500)


def cancel_before_it_leaves(scene):
    scene.part()
    id = scene.write(topic="valve")
    scene["a"].stop()
    scene["a"].call("cancel", id=id)


def go_back_to_a_backup(scene):
    backup = scene.back_up()
    for _ in range(2):
        scene.give_disk("a", backup)
        scene["a"].start()
        scene.write()


def forge_for_the_board(scene):
    scene.part()
    while ROUTES[len(scene.recorder.mail) - 1] != "w":
        scene.write()
    scene.meet("a", "x")
    scene.forge("udp:a", len(scene.recorder.mail), Part.RECEIPT, Mark.DELIVERED, "a", "w")
    scene.run(500)


def cancel_before_it_comes(scene):
    """A clone cancels it, and the original sends it."""
    scene.part()
    id = scene.write()
    scene.clone(scene.back_up())
    scene["clone"].start()
    scene["clone"].call("cancel", id=id)
    scene.meet("clone", "b")
    scene["clone"].stop()
    scene.part()
    scene.meet("a", "b")


def wipe_the_recipient(scene):
    scene["b"].wipe()
    scene.meet("a", "b")


ERRANDS = [
    cancel_after_a_restart,
    cancel_what_waits,
    cancel_before_it_leaves,
    forge_for_the_board,
    go_back_to_a_backup,
    cancel_before_it_comes,
    wipe_the_recipient,
]


@pytest.mark.slow
@pytest.mark.oracle("Receipts")
def test_tlc_explains_every_outcome_of_whole_robots(tie_seeds):
    runs = {"errand": errand(*ERRANDS)} | {seed: storm(seed) for seed in tie_seeds}
    assert_explained(runs, explained_by("ReceiptsTrace", SAFETY, runs))
    assert kinds_in(runs["errand"]) >= {
        *("Write", "Depart", "Withhold", "CallBack", "Hear", "BackUp", "Start", "Resume", "Told"),
        *("Come", "Deliver", "Pass", "Show", "Mark", "Reboot", "Erase", "Holds", "Slip", "Forge", "Clear"),
    }
    heard = [event[2:] for event in runs["errand"] if event[0] == "Hear"]
    assert {(1, "withdrawn"), (1, "done"), (2, "cancelled"), (3, "cancelled"), (4, "delivered")} <= set(heard)


def any_keeper(clerk, slip, trusts=PostClerk.trusts):
    return trusts(clerk, slip._replace(board=None))


# The twins of the model's own bugs. Each takes the place of a rule, and TLC must stop at this kind of event.
PLANTED = {
    "unseen_after_crash": (
        (Queue, "may_have_been_handed", lambda queue, record: queue.was_handed(record.id)),
        cancel_after_a_restart,
        "Mark",
    ),
    "stream_outlives_start": ((streams, "random_stream", lambda _: bytes(8)), go_back_to_a_backup, "Write"),
    "any_keeper": ((PostClerk, "trusts", any_keeper), forge_for_the_board, "Clear"),
    "forget_cancel": ((Books, "_turn_away", lambda *_: False), cancel_before_it_comes, "Holds"),
}


@pytest.mark.slow
@pytest.mark.planted("Receipts")
def test_tlc_stops_at_each_broken_rule():
    runs = {name: with_bug(bug, errand, scene) for name, (bug, scene, _) in PLANTED.items()}
    reached = explained_by("ReceiptsTrace", SAFETY, runs)
    assert stops(runs, reached) == {name: kind for name, (*_, kind) in PLANTED.items()}
