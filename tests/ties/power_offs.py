"""Plays steps on a robot and its peer, and notes what becomes of each message, for DowntimeTrace.tla."""

from tests.stack.fleet import Fleet
from tests.stack.station import HOUR
from tines.robot.settings import RobotSettings

LIFETIME = 6
NETWORK, RTC = "network time", "the real-time clock"
_SPARE_MS = HOUR // 2  # For the seconds that the steps take.
_BOOTING_MS, _WAIT_MS = 20_000, 31_000


class PowerOffs:
    """Its public methods are the steps. `runs` has one for each message, from the robot's first start."""

    def __init__(self, fleet):
        self.fleet, self.robot, self.peer = fleet, fleet["robot"], fleet["peer"]
        self.robot.reads_mail = False
        self.runs, self._so_far, self._open = [], [], {}
        self._boot_met, self._error_if_no_time_passed_ms = None, 0

    def send(self, to):
        self._arrive(self.robot, to)

    def run(self):
        self.fleet.sleep(HOUR)
        self.fleet.run(1_000)
        self._note("Run")

    def power_off(self, length, by_rtc=None, by_network=None):
        """With what each clock says of it as the robot starts, if anything."""
        machine = self.robot.machine
        if not self._open:
            self.robot.stop()  # With no mail at stake, a robot saves its witnesses only at checkpoints.
        self.robot.cut_power()
        self.peer.stop()
        self.fleet.run(length * HOUR + _BOOTING_MS)
        self._note("PowerOff", length)
        self._error_if_no_time_passed_ms = machine.wall_error_ms - length * HOUR
        machine.synchronised, machine.has_rtc = False, by_rtc is not None
        if by_rtc is not None:
            self._say(RTC, by_rtc)
        if by_network is not None:
            self.synchronise(by_network)
        self.peer.start()
        self.robot.start()
        self.fleet.run(_WAIT_MS)

    def synchronise(self, length):
        self.robot.machine.synchronised = True
        self._say(NETWORK, length)

    def reboot_peer(self):
        self.peer.cut_power()
        self.peer.start()

    def meet(self, brings_mail=False):
        boot = self.peer.machine.boot_id
        self._note("Meet", self._boot_met not in (None, boot))
        self._boot_met = boot
        if brings_mail:
            self._arrive(self.peer, "robot")
        self.fleet.connect("robot", "peer")
        self.fleet.run(6_000)
        self.fleet.part("robot", "peer")

    def look(self):
        inbox = {mail["id"]: mail for mail in self.robot.pages("inbox")}
        held = {mail["id"]: mail for mail in self.robot.pages("held")}
        for id, (to, run) in list(self._open.items()):
            if id in inbox or (to != "robot" and id in held and not held[id]["withheld"]):
                run.append(("Shown", (held | inbox)[id]["remaining_ms"] // HOUR))
            elif id in held:
                run.append(("Withheld",))
            else:
                run.append(("Gone",))
                del self._open[id]
        self.fleet.run(100)

    def _arrive(self, sender, to):
        id = sender.send(to, f"task/{len(self.runs)}", "go", LIFETIME * HOUR + _SPARE_MS)
        self.runs.append(run := [*self._so_far, ("Arrive",)])
        self._open[id] = to, run

    def _say(self, clock, length):
        self.robot.machine.wall_error_ms = self._error_if_no_time_passed_ms + length * HOUR
        self._note("ReadClock", clock, length)

    def _note(self, *event):
        for run in (self._so_far, *(run for _, run in self._open.values())):
            run.append(event)


def record(steps, seed=0):
    """Each step is the name of a method of `PowerOffs`, and its arguments. Nobody ever meets `absent`."""
    settings = {"peer": RobotSettings(carry=False)}
    with Fleet(
        "robot", "peer", "absent", seed=seed, settings=settings, synchronised={"robot": True}
    ) as fleet:
        fleet.watchers.clear()  # The model alone is to judge.
        fleet.stations.pop("absent").kill()
        power_offs = PowerOffs(fleet)
        for step, *arguments in steps:
            getattr(power_offs, step)(*arguments)
            power_offs.look()
    return power_offs.runs
