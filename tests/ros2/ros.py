"""ROS processes in a network namespace that has only loopback, so that DDS meets nothing else."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.service.harness import wait_for

HERE = Path(__file__).parent
PYTHON = HERE.parents[1] / "build/ros2/python"
PATIENCE_S = 180  # Under emulation, on a busy machine.


class Ros(ExitStack):
    def __init__(self, folder):
        super().__init__()
        assert PYTHON.exists(), "run `make ros2`, which installs rclpy"
        self.folder = folder
        script = "ip link set lo up && echo up && exec cat"
        self._namespace = self._spawn(["unshare", "--map-root-user", "--net", "sh", "-c", script])
        assert self._namespace.stdout.readline() == "up\n"
        self._probe = self._python("probe", "-m", "tests.ros2.probe")

    def bridge(self, name, *args):
        return self._python(name, "-m", "tines.cli", "ros2", *map(str, args))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def wait_for_log(self, name, process, text):
        wait_for(lambda: text in self.log(name) or process.poll() is not None, PATIENCE_S)
        assert text in self.log(name), self.log(name)

    def __call__(self, expression):
        """Evaluate it in the probe."""
        print(expression, file=self._probe.stdin, flush=True)
        line = self._probe.stdout.readline()
        assert line, self.log("probe")
        reply = json.loads(line)
        assert "error" not in reply, reply
        return reply["value"]

    def advertise(self, topic, message_type, qos="default"):
        """Make a publisher, and wait until the bridge has matched it."""
        self(f"probe.advertise({topic!r}, {message_type}, {qos!r})")
        wait_for(lambda: self(f"probe.readers({topic!r})"), PATIENCE_S)

    def say(self, topic, text):
        self(f"probe.publish({topic!r}, String(data={text!r}))")

    def subscribe(self, topic, message_type="String", qos="default", field="data"):
        """A function that returns one field of each message so far."""
        number = self(f"probe.subscribe({topic!r}, {message_type}, {qos!r})")
        return lambda: self(f"[message.{field} for message in probe.inboxes[{number}]]")

    def _python(self, name, *args):
        enter = ["nsenter", f"--target={self._namespace.pid}", "--user", "--net", "--preserve-credentials"]
        env = os.environ | {
            "FASTDDS_DEFAULT_PROFILES_FILE": str(HERE / "loopback.xml"),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
            "ROS_HOME": str(self.folder / "ros"),
        }
        with (self.folder / f"{name}.log").open("w") as log:
            return self._spawn([*enter, PYTHON, *args], env=env, stderr=log)

    def _spawn(self, command, **options):
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process
