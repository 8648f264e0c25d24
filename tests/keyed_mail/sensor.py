"""The board among real robots, on the bench of tests/stack, over a stand-in link that proves its peer."""

from tests.keyed_mail.board import Board, Cut, Refused
from tests.stack.fleet import Fleet
from tests.stack.wires import MTU
from tines import Contact, Lost, Received
from tines.sim.agenda import NODES

MINUTE = 60_000
_DELAY_MS = 5


class Farm(Fleet):
    """Robots with ports, and the board `probe`. There are no watchers, as none can see into a board."""

    def __init__(self, chip, *names, medium="eager", **options):
        super().__init__(*names, boards=options.pop("boards", {}), **options)
        self.watchers.clear()
        self.authority = self.authority.with_robots(["probe"], self._random_bytes, 0, as_boards=True)
        for station in self:
            station.join()
        self.probe = Sensor(self, Board(chip, self.invite("probe"), medium, self.seed))


class Sensor:
    """It sleeps by reset, and its clock stops meanwhile. `program` runs whenever mail has come."""

    address = "near:probe"

    def __init__(self, fleet, board):
        self.fleet, self.board, self.port, self.robot = fleet, board, None, None
        self.program, self.loss, self._random = board.work, 0.0, fleet.random("probe's link")
        self.is_on, self.cuts, self.off_at = False, 0, fleet.now
        self._booted_at = self._session = self._stored = 0
        self._wake_at = None

    def call(self, action, *arguments, **options):
        """One of the board's methods, now. None if it is off, or its power goes."""
        if not self.is_on:
            return None
        try:
            self.board.run("at", self.fleet.now - self._booted_at)
            result = action(*arguments, **options)
            if self.board.stored > self._stored:
                self._stored = self.board.stored
                self.program()
                self.board.run("poll")
            return result
        except Cut:
            self.cuts += 1
            self._pass_on()
            self.switch_off()
            return None
        finally:
            if self.is_on:
                self._pass_on()

    def send(self, to, topic, value, **options):
        id = self.call(self.board.send, self.fleet.node_id(to), topic.encode(), value, **options)
        self.call(self.board.run, "poll")
        return id

    def outcome(self, id):
        return self.call(self.board.outcome, id)

    def switch_on(self):
        self.is_on, self._booted_at, self._wake_at = True, self.fleet.now, None
        try:
            self.board.boot()
        except Cut:
            self.cuts += 1
            self.is_on = False

    def switch_off(self):
        self.is_on, self.off_at = False, self.fleet.now
        self.leave()

    def meet(self, name):
        self.leave()
        if self.is_on:
            self.robot = self.fleet[name]
            self.robot.plug(self)

    def leave(self):
        robot, self.robot = self.robot, None
        self._session += 1
        if robot:
            robot.unplug(self)

    def stay(self, most_ms=10 * MINUTE):
        """Until the board says that it may sleep."""

        def may_sleep():
            return self.call(self.board.run, "can-sleep") != ["0"]

        self.fleet.run_until(may_sleep, most_ms, every_ms=250)

    def wake(self, robot, action=lambda: None):
        """A whole minute."""
        start = self.fleet.now
        self.switch_on()
        action()
        self.call(self.program)
        self.call(self.board.run, "poll")
        if robot:
            self.meet(robot)
        self.stay()
        self.call(self.board.run, "flush")
        self.switch_off()
        self.fleet.run(max(0, start + MINUTE - self.fleet.now))

    def hear(self, event):
        if isinstance(event, Contact):
            words = "meet", self.fleet.node_id(self.robot.name), MTU
        else:
            words = ("part",) if isinstance(event, Lost) else ("frame", bytes(event.frame))
        self._cross(words[1] if words[0] == "frame" else None, self.call, self.board.run, *words)

    def _cross(self, frame, action, *arguments):
        session = self._session

        def arrive():
            if session == self._session:
                action(*arguments)

        if frame is None or self._random.random() >= self.loss:
            self.fleet.after(_DELAY_MS, arrive)

    def _pass_on(self):
        frames, self.board.sent = self.board.sent, []
        for frame in frames if self.port else ():
            self._cross(frame, self.port.hear, Received(self.address, frame, proven=self.board.id))
        at = max(self._booted_at + min(self.board.due_at, 2**53), self.fleet.now + 1)
        if self._wake_at is None or at < self._wake_at:
            self._wake_at = at
            self.fleet.agenda.add(at, NODES, self._work)

    def _work(self):
        if self._wake_at == self.fleet.now:
            self._wake_at = None
            self.call(self.board.run, "poll")


def refusal(action, *arguments, **options):
    try:
        action(*arguments, **options)
    except Refused as error:
        return error.args[0]
    return None
