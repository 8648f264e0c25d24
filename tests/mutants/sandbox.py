"""Where mutants run: a copy of the tree, and namespaces in which a wrong program can reach nothing else."""

import os
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).parents[2]
SCRATCH = Path("/run/t")  # in the namespaces only; short, as a Unix socket's name must be
_UNSHARE = ["unshare", "--map-root-user", "--net", "--mount-proc", "--pid", "--fork", "--kill-child"]
# The shell stays, as process 1, to reap orphans.
_SET_UP = f'ip link set lo up && mount -t tmpfs none /run && mkdir {SCRATCH} && "$@"; exit $?'
_FOLDERS = ("HOME", "TMPDIR", *(f"XDG_{kind}_HOME" for kind in ("CACHE", "CONFIG", "DATA", "STATE")))


def git(*words):
    return subprocess.check_output(["git", *words], cwd=ROOT, text=True).strip()


def copy_tree(copy):
    """Make `copy` hold what the working tree does. Files that are the same keep their compiled forms."""
    listed = git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    names = {name for name in listed if (ROOT / name).is_file()}
    for path in copy.rglob("*"):
        if path.is_file() and path.suffix != ".pyc" and str(path.relative_to(copy)) not in names:
            path.unlink()
    for name in names:
        path, content = copy / name, (ROOT / name).read_bytes()
        if not path.exists() or path.read_bytes() != content:
            rewrite(path, content)
            shutil.copymode(ROOT / name, path)
    return copy


def rewrite(path, content):
    """Python would trust the compiled form of a file that changed within a second and kept its size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    for compiled in path.parent.glob(f"__pycache__/{path.stem}.*"):
        compiled.unlink()


def fingerprint(paths):
    digest = sha256()
    for path in sorted(paths):
        digest.update(sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


def start(command, copy, env, **options):
    """Start `command` in `copy`, with loopback alone, its own processes, and an empty home."""
    inherited = {name: os.environ[name] for name in ("PATH", "LANG", "LD_LIBRARY_PATH") if name in os.environ}
    folders = dict.fromkeys((*_FOLDERS, "XDG_RUNTIME_DIR"), str(SCRATCH))
    words = [*_UNSHARE, "sh", "-c", _SET_UP, "sh", *map(str, command)]
    return subprocess.Popen(words, cwd=copy, env=inherited | folders | env, **options)
