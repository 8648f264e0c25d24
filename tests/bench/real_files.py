"""Files between real services: their time beside TCP's on a shaped link, and their memory."""

import filecmp
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tests.bench.files import delay_rows
from tests.links.namespaces import Machines
from tests.service.harness import TINES, Fleet, wait_for

MB = 1_000_000
SIZE, MOST_TIMES_TCP, MOST_DELAY_MS = 100 * MB, 1.5, 100
SMALL, LARGE, MOST_GROWTH_MB = 10 * MB, 1000 * MB, 10
SHAPER = "tbf rate 100mbit burst 32kb latency 50ms"
BASE = "10.9.0.2"
PROBES, PROBE_GAP_S = 11, 0.03
PATIENCE_S = 900

# A child's `ru_maxrss` starts from its parent's, so the command says its own peak.
_TELLS_PEAK = (
    "import atexit, runpy, sys;"
    "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr));"
    "runpy.run_module('tines.cli', run_name='__main__')"
)


class Delivery(NamedTuple):
    inbox_s: float  # From the launch of `tines send`,
    saved_s: float  # and to the end of `tines save`.
    cpu_s: dict  # By service.
    peak_mb: dict  # By service and by command.


def why_not():
    """Why a link cannot be shaped here, if so."""
    return None if os.geteuid() == 0 and shutil.which("tc") else "a shaped link needs root, and iproute2"


@contextmanager
def two_robots():
    with tempfile.TemporaryDirectory(prefix="tines-") as folder, Fleet(folder, "rover", "base") as fleet:
        yield fleet


def meet(fleet, address):
    fleet["base"].start()
    fleet["rover"].start(address)
    wait_for(lambda: all(robot.in_contact() for robot in fleet))


def random_file(fleet, size):
    path = fleet.root / "map.bin"
    with path.open("wb") as file:
        for _ in range(size // MB):
            file.write(os.urandom(MB))
        os.fsync(file.fileno())  # Or a service's flush could have to wait for it.
    return path


def peak_mb(status):
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / MB


def cpu_s(robot):
    fields = Path(f"/proc/{robot.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(robot, *words):
    """Run a command, and return its peak memory."""
    command, env = [sys.executable, "-c", _TELLS_PEAK, *words], {**os.environ, "TINES_HOME": str(robot.home)}
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.returncode == 0, result.stderr
    return peak_mb(result.stderr)


def deliver(fleet, path):
    rover, base = fleet
    copy, cpu_before = path.with_suffix(".saved"), [cpu_s(robot) for robot in fleet]
    began = time.monotonic()
    peaks = {"`tines send`": run(rover, "send", "base", "map", "--file", path)}
    mail = next(base.client.mail(timeout=PATIENCE_S))
    inbox_s = time.monotonic() - began
    cpu = {robot.name: cpu_s(robot) - before for robot, before in zip(fleet, cpu_before, strict=True)}
    peaks["`tines save`"] = run(base, "save", mail.id, copy)
    saved_s = time.monotonic() - began
    for robot, role in ((rover, "the sender's service"), (base, "the recipient's service")):
        peaks[role] = peak_mb(Path(f"/proc/{robot.process.pid}/status").read_text())
    assert filecmp.cmp(path, copy, shallow=False)
    copy.unlink()
    base.client.done(mail)
    return Delivery(inbox_s, saved_s, cpu, peaks)


def tcp_seconds(at_rover, at_base, path):
    """From the call to the last byte. The receiver keeps nothing."""
    with at_base.inside():
        listener = socket.create_server((BASE, 0))
    with at_rover.inside():
        caller = socket.socket()
    with listener, caller, path.open("rb") as file, ThreadPoolExecutor(1) as pool:
        began, left = time.monotonic(), path.stat().st_size
        caller.connect(listener.getsockname())
        pool.submit(caller.sendfile, file)
        with listener.accept()[0] as called:
            called.settimeout(60)
            while left:
                left -= len(called.recv(MB))
        return time.monotonic() - began


def delays_ms(fleet, topics):
    """As `files.delays_ms`: from a program's call until one on the other robot has been told."""
    delays, watches = {}, {}
    for robot in fleet:
        robot.client.put(f"probe/{robot.name}", "so that a watch begins at once")
        watches[robot] = robot.client.watch("probe/", timeout=60)
        next(watches[robot])
    for _ in range(PROBES):
        for sender, other in (fleet, reversed(list(fleet))):
            for kind in ("message", "fact"):
                time.sleep(PROBE_GAP_S)
                topic, began = next(topics), time.monotonic()
                if kind == "message":
                    sender.client.send(other.name, topic, "v" * 64)
                else:
                    sender.client.put(topic, "v" * 64)
                next(seen for seen in watches[other] if seen.topic == topic)
                delays.setdefault((kind, sender.name), []).append(1000 * (time.monotonic() - began))
    for watch in watches.values():
        watch.close()
    return delays


def idle_and_busy_delays_ms(fleet, path):
    rover, base = fleet
    topics = (f"probe/{number:04}" for number in count())
    idle = delays_ms(fleet, topics)
    run(rover, "send", "base", "map", "--file", path)
    wait_for(lambda: arriving(base))
    busy = delays_ms(fleet, topics)
    assert arriving(base), "the file was whole too soon"
    return idle, busy


def arriving(robot):
    return any(one["file"]["received"] for one in robot.client._pages({"op": "incoming"}))


def shaped_rows():
    with Machines() as machines, two_robots() as fleet:
        at_rover, at_base = machines("rover", "base")
        at_rover.cable("eth0", "10.9.0.1/24", at_base, "eth0", f"{BASE}/24")
        for robot, machine in zip(fleet, (at_rover, at_base), strict=True):
            machine.run(f"tc qdisc add dev eth0 root {SHAPER}")
            robot.address, robot.command = ":7465", [*machine.prefix, *TINES]
        path = random_file(fleet, SIZE)
        tcp_s = tcp_seconds(at_rover, at_base, path)
        meet(fleet, BASE)
        inbox_s, saved_s, cpu, _ = deliver(fleet, path)
        for case, seconds, most in (("in the inbox", inbox_s, MOST_TIMES_TCP), ("saved", saved_s, None)):
            yield (
                f"100 MB at 100 Mbit/s, until it is {case}",
                f"{seconds:.1f} s",
                f"{seconds / tcp_s:.2f} × TCP's {tcp_s:.1f} s",
                f"≤ {most} ×" if most else "",
                not most or seconds <= most * tcp_s,
            )
        yield "CPU for that", f"{cpu['rover']:.1f} s to send", f"{cpu['base']:.1f} s to receive", "", True
        yield from delay_rows("100 Mbit/s", *idle_and_busy_delays_ms(fleet, path), MOST_DELAY_MS)


def peaks_mb(size):
    """On loopback, where the robots are the limit and whatever can pile up does."""
    with two_robots() as fleet:
        meet(fleet, fleet["base"])
        return deliver(fleet, random_file(fleet, size)).peak_mb


def memory_rows():
    small = peaks_mb(SMALL)
    for who, large in peaks_mb(LARGE).items():
        figures = f"{large:.1f} MB", f"{small[who]:.1f} MB for 10 MB", f"≤ {MOST_GROWTH_MB} MB more"
        yield f"Peak memory of {who}, for 1 GB", *figures, large - small[who] <= MOST_GROWTH_MB


def rows():
    """As `files.rows`."""
    if reason := why_not():
        yield f"NOT RUN: {reason}", "", "", "", True
    else:
        yield from shaped_rows()
    yield from memory_rows()
