"""Prints the size, start-up time and system needs of a standalone build: `measure.py ARCHIVE`."""

import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 15


def output(*command: str | Path) -> str:
    """What a command prints."""
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def system_needs(files: list[Path]) -> tuple[str, list[str]]:
    """The newest glibc whose symbols the files use, and the libraries that they expect of the system."""
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    headers = output("readelf", "--dynamic", "--version-info", "--wide", *binaries)
    versions = re.findall(r"Name: GLIBC_([\d.]+)", headers)
    needed = set(re.findall(r"\(NEEDED\).*\[(.+)\]", headers)) - {path.name for path in files}
    return max(versions, key=lambda version: [*map(int, version.split("."))]), sorted(needed)


def time_until_ready(tines: Path, folder: Path) -> float:
    """Seconds from starting the service to its telling systemd that it is ready."""
    address = folder / "notify"
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(address))
        manager.settimeout(60)
        command = [str(tines), "run", "--listen", "127.0.0.1:0", "--log-level", "error"]
        start = time.perf_counter()
        with subprocess.Popen(command, env=os.environ | {"NOTIFY_SOCKET": str(address)}) as service:
            try:
                manager.recv(64)
                return time.perf_counter() - start
            finally:
                service.terminate()


def time_command(*command: str | Path) -> float:
    """Seconds that a command takes."""
    start = time.perf_counter()
    output(*command)
    return time.perf_counter() - start


def measure(archive: Path, folder: Path) -> dict[str, str]:
    """The figures, by name."""
    output("tar", "-xf", archive, "-C", folder)
    tines = folder / "tines/tines"
    files = [path for path in tines.parent.rglob("*") if path.is_file() and not path.is_symlink()]
    glibc, libraries = system_needs(files)
    os.environ["TINES_HOME"] = str(folder / "home")
    output(tines, "fleet", "new", folder / "barn", "drone")
    output(tines, "join", folder / "barn/drone.invite")
    version = statistics.median(time_command(tines, "--version") for _ in range(RUNS))
    ready = statistics.median(time_until_ready(tines, folder) for _ in range(RUNS))
    return {
        "archive": f"{archive.stat().st_size / 1e6:.1f} MB",
        "unpacked": f"{sum(path.stat().st_size for path in files) / 1e6:.1f} MB",
        "tines --version": f"{version * 1000:.0f} ms",
        "tines run, until ready": f"{ready * 1000:.0f} ms",
        "oldest glibc": glibc,
        "system libraries": " ".join(libraries),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, figure in measure(Path(sys.argv[1]), Path(scratch)).items():
            print(f"{name:24}{figure}")
