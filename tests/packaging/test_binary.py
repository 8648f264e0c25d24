"""The archive of `make binary`, unpacked elsewhere and run with no Python to be found."""

import os
import platform
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tests.service import test_relay
from tests.service.harness import Fleet, wait_for
from tines.common.version import VERSION

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]
BUILT = ROOT / f"dist/tines-linux-{platform.machine()}.tar.gz"
ARCHIVE = os.environ.get("TINES_ARCHIVE", BUILT)
NO_PYTHON = {"PATH": "/nonexistent"}


@pytest.fixture(scope="module")
def tines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("opt")
    subprocess.run(["tar", "-xf", ARCHIVE, "-C", folder], check=True)
    return folder / "tines/tines"


@pytest.fixture(scope="module")
def unit(tines):
    return tines.with_name("tines.service").read_text().replace("/opt/tines", str(tines.parent))


def run(*command, env=None):
    result = subprocess.run(command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return result.returncode, result.stdout


def setting(unit, key):
    return re.search(rf"^{key}=(.*)$", unit, re.MULTILINE)[1].split()


def system_calls(names):
    """What a SystemCallFilter= of these names allows."""
    calls = {name for name in names if not name.startswith("@")}
    for group in set(names) - calls:
        listing = run("systemd-analyze", "syscall-filter", group)[1]
        calls |= system_calls(re.findall(r"^\s+([@\w-]+)$", listing, re.MULTILINE))
    return calls


def test_the_demo_runs(tines):
    status, output = run(tines, "demo", env=NO_PYTHON)
    assert status == 0, output
    assert "the task and the map arrived once" in output


def test_all_that_is_bundled_has_its_licence(tines):
    folder = tines.with_name("licences")
    listed = re.findall(r"^(\S+) {2,}(.+)$", (folder / "README").read_text(), re.MULTILINE)
    texts = {covers: (folder / name).read_text() for name, covers in listed}
    assert {name for name, _ in listed} == {path.name for path in folder.iterdir()} - {"README"}

    libraries = [f"lib/{path.name}" for path in tines.with_name("lib").glob("lib*.so*")]
    wheels = [re.match(r"[\w-]+", line)[0] for line in metadata.requires("tines") if ";" not in line]
    assert "lib/libsqlite3.so.0" in libraries and "pyserial" in wheels
    for name in [*libraries, *wheels, "cffi", "tines", "python", "nuitka"]:
        (text,) = (text for covers, text in texts.items() if covers.lower().split()[0] == name)
        assert re.search("copyright|licen[cs]e", text, re.IGNORECASE), name
    assert "openssl" in texts["what is linked into cryptography"]


def test_a_library_with_no_known_licence_stops_the_build(tmp_path):
    (library := tmp_path / "libodd.so.1").touch()
    (report := tmp_path / "report.xml").write_text(f'<r><included_dll source_path="{library}"/></r>')
    status, output = run(sys.executable, ROOT / "packaging/licences.py", report, tmp_path / "licences")
    assert status == 1 and f"No licence was found for {library}" in output


def test_the_simulator_runs_in_parallel_and_writes_its_page(tines, tmp_path):
    trace, page = tmp_path / "contacts.csv", tmp_path / "report.html"
    trace.write_text("start,end,a,b\n0,5,drone,mule\n10,15,mule,rover\n")
    status, output = run(
        tines, "sim", trace, "--messages", "3", "--jobs", "2", "--report", page, env=NO_PYTHON
    )
    assert status == 0, output
    assert "<script" in page.read_text()


def test_every_command_loads_and_the_missing_extras_explain_themselves(tines, tmp_path):
    assert run(tines, "--help", env=NO_PYTHON)[1] == run(sys.executable, "-m", "tines.cli", "--help")[1]
    assert VERSION in run(tines, "--version", env=NO_PYTHON)[1]
    with Fleet(tmp_path, "drone", command=[tines], env=NO_PYTHON) as fleet:
        assert "no rclpy" in fleet["drone"].cli("ros2", check=False).stderr
        assert "[ble]" in fleet["drone"].cli("run", "--ble", "usb:0", check=False).stderr


def test_a_relay_needs_no_python_and_nothing_that_the_unit_forbids(tines, unit, tmp_path):
    traced = [shutil.which("strace"), "-D", "-ff", "-o", tmp_path / "trace", tines]
    with Fleet(tmp_path, "drone", "mule", "rover", command=traced, env=NO_PYTHON) as fleet:
        test_relay.test_status_follows_a_tasking_from_drone_to_mule_to_rover(*fleet)
        fleet["mule"].stop()
        line, port = os.openpty()
        fleet["mule"].start("localhost:9", args=["--serial", os.ttyname(port)])
        wait_for(lambda: not any(link["down"] for link in fleet["mule"].client.status()["links"]))
        os.close(line)
        os.close(port)
    trace = "".join(path.read_text() for path in tmp_path.glob("trace.*"))

    opened = set(re.findall(r'^openat\(AT_FDCWD, "([^"]+)".* = \d+$', trace, re.MULTILINE))
    of_python = {path for path in opened if re.search(r"libpython|/python3|\.pyc?$|/_sqlite3", path)}
    assert {path.startswith(str(tines.parent)) for path in of_python} == {True}, of_python

    used = set(re.findall(r"^(\w+)\(", trace, re.MULTILINE))
    assert used - system_calls(setting(unit, "SystemCallFilter")) == set()
    assert used - system_calls(["@system-service"]), "the usual filter lacks adjtimex, and should be caught"
    assert set(re.findall(r"^socket\((\w+)", trace, re.MULTILINE)) <= {
        *setting(unit, "RestrictAddressFamilies")
    }
    assert not re.findall(r"^(?:mmap\(.*PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC).*", trace, re.MULTILINE)


def test_systemd_accepts_the_unit_and_finds_it_hardened(unit, tmp_path):
    path = tmp_path / "tines.service"
    path.write_text(unit)
    assert run("systemd-analyze", "verify", path) == (0, "")
    status, report = run("systemd-analyze", "security", "--offline=true", "--threshold=25", path)
    assert status == 0, report

    path.write_text(unit.replace("ProtectHome", "ProtectHom"))
    assert "ProtectHom" in run("systemd-analyze", "verify", path)[1]
