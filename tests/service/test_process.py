"""The service as its supervisor sees it."""

import os
import re
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.expect import refused
from tests.service.harness import Fleet, wait_for
from tines.cli import EX_CONFIG
from tines.client import Client
from tines.service.home import Home


def test_a_second_run_on_one_home_is_refused(drone):
    result = drone.start().cli("run", check=False)
    assert result.returncode == 1 and "already running" in result.stderr
    assert drone.client.status()["pid"] == drone.process.pid


def test_run_waits_for_a_command_that_has_the_store(drone):
    home = Home(drone.home)

    def service_is_waiting():
        return f" {drone.process.pid} " in Path("/proc/locks").read_text()

    with home.try_lock_store():
        drone.start(wait=False)
        wait_for(service_is_waiting)
        with refused("unavailable", "did not answer"):
            Client(drone.home, timeout=0.2).get()
    drone.wait_until_up()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_and_its_peers_are_told(drone, rover, stop):
    rover.start(drone.start())
    wait_for(rover.in_contact)
    drone.process.send_signal(stop)
    assert drone.process.wait(30) == 0
    assert sorted(os.listdir(drone.home)) == ["config.toml", "identity.json", "lock", "store.db"]
    assert drone.log().endswith(" stopped\n")
    wait_for(lambda: "lost drone" in rover.log(), 10)


def test_it_speaks_to_systemd_and_the_journal(drone):
    address = f"@tines-test-{os.getpid()}"
    log = drone.fleet.root / "drone.log"
    log.touch()
    env = {
        "NOTIFY_SOCKET": address,
        "WATCHDOG_USEC": "300000",
        "JOURNAL_STREAM": f"{log.stat().st_dev}:{log.stat().st_ino}",
    }
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address.replace("@", "\0"))
        manager.settimeout(30)
        drone.start(env=env, args=["--serial", drone.home / "no\x1bport"], wait=False)
        states = iter(lambda: manager.recv(100), None)
        assert b"READY=1" in states and drone.client.running()
        assert [next(states), next(states)] == [b"WATCHDOG=1"] * 2
        drone.process.terminate()
        assert b"STOPPING=1" in states
    drone.process.wait(30)
    assert set(re.findall(r"(?m)^...", drone.log())) == {"<6>", "<4>"} and "\x1b" not in drone.log()


def test_an_idle_service_sleeps_and_loads_no_more_than_it_needs(drone):
    drone.start(env={"PYTHONPROFILEIMPORTTIME": "1"})
    wait_for(drone.is_asleep)
    loaded = set(re.findall(r"\| +(\S+)\n", drone.log()))
    assert "tines.service.daemon" in loaded
    assert not loaded & {"asyncio", "bumble", "serial", "tqdm", "tines.sim"}


def test_a_command_loads_neither_the_store_nor_the_ciphers(drone):
    imports = drone.start().cli("put", "a", "b", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "tines.client" in imports and not re.search("sqlite3|cryptography|asyncio", imports)


def test_secrets_and_the_socket_are_the_owners_alone_in_however_deep_a_home(tmp_path):
    mask = os.umask(0)
    try:
        with Fleet(tmp_path / ("deep" * 40), "drone") as fleet:
            drone = fleet["drone"].start()
            drone.client.put("a", "b")
            paths = [fleet.folder, *fleet.folder.iterdir(), drone.home, *drone.home.iterdir()]
            assert drone.home / "tines.sock" in paths
            assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    finally:
        os.umask(mask)


def test_what_a_restart_cannot_mend_has_its_own_exit_status(drone, rover, tmp_path):
    unjoined = drone.cli("run", "--home", tmp_path / "nobody", check=False)
    assert unjoined.returncode == EX_CONFIG and "run `tines join INVITE`" in unjoined.stderr
    taken = drone.cli("run", "--listen", rover.start().address, check=False)
    assert taken.returncode == 1 and rover.address in taken.stderr and "Traceback" not in taken.stderr
    drone.configure(max_mial=5)
    mistyped = drone.cli("run", check=False)
    assert mistyped.returncode == EX_CONFIG and "Did you mean max_mail?" in mistyped.stderr


def test_run_without_links_says_so(drone):
    with subprocess.Popen(
        [sys.executable, "-m", "tines.cli", "--home", drone.home, "run"], stderr=subprocess.PIPE, text=True
    ) as drone.process:
        drone.wait_until_up()
        assert drone.client.status()["links"] == []
        drone.stop()
        assert "give --interface, --peer, --listen or --radio" in drone.process.stderr.read()
