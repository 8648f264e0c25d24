"""A folder that can lose power. It keeps what was synced, and need keep nothing else."""

import shutil
from contextlib import suppress
from pathlib import Path

SHIM = Path(__file__).parents[2] / "build/durability/syncs.so"
_SECTOR = 512


class Disk:
    """What `root` holds at first is durable. From then on, only processes run with `env` may write there."""

    def __init__(self, root):
        assert SHIM.exists(), "run `make durability`, which builds the shim"
        self.root = root
        self._record = root.with_name(root.name + ".synced")
        self._record.mkdir()
        self._settle()

    def env(self, cut_at=0):
        """The environment of a process on this disk, which dies as it begins its sync number `cut_at`."""
        return {"LD_PRELOAD": str(SHIM), "DISK_RECORD": str(self._record), "DISK_CUT_AT": str(cut_at)}

    def cut_power(self, rng=None):
        """Drop what was not synced. With `rng`, some of the unsynced sectors had reached the disk anyway."""
        survivors = dict(self._survivors(self.root.stat().st_ino, self.root, rng))
        for path in sorted(set(self.root.rglob("*")) - survivors.keys(), reverse=True):
            path.rmdir() if path.is_dir() else path.unlink()
        # What is right already is not touched, or tines would take the home for a restored copy.
        for path, data in survivors.items():
            if data is None:
                path.mkdir(0o700, exist_ok=True)
            elif not path.exists() or path.read_bytes() != data:
                path.touch(0o600)
                path.write_bytes(data)
        self._settle()

    def _survivors(self, folder, path, rng):
        yield path, None
        for line in self._read(folder, "names").decode().splitlines():
            kind, inode, name = line.split(" ", 2)
            if kind == "f":
                synced = self._read(inode, "data")
                yield path / name, _mix(synced, self._read(inode, "pin"), rng) if rng else synced
            elif name not in (".", ".."):
                yield from self._survivors(inode, path / name, rng)

    def _read(self, inode, kind):
        path = self._record / f"{inode}.{kind}"
        return path.read_bytes() if path.exists() else b""

    def _settle(self):
        for names in self._record.glob("*.names"):
            names.unlink()
        for path in (self.root, *self.root.rglob("*")):
            stem = self._record / str(path.stat().st_ino)
            if path.is_dir():
                kept = (child for child in path.iterdir() if not child.is_socket())
                lines = (f"{'d' if c.is_dir() else 'f'} {c.stat().st_ino} {c.name}\n" for c in kept)
                stem.with_suffix(".names").write_text("".join(lines))
            elif path.is_file():
                with suppress(FileExistsError):
                    stem.with_suffix(".pin").hardlink_to(path)
                shutil.copyfile(path, stem.with_suffix(".data"))


def _mix(synced, written, rng):
    mixed = bytearray(synced.ljust(len(written), b"\0"))
    for at in range(0, len(written), _SECTOR):
        if rng.random() < 0.9:
            sector = written[at : at + _SECTOR]
            mixed[at : at + len(sector)] = sector
    return bytes(mixed)
