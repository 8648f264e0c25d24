"""Progress bars for files. They go to standard error, and only if that is a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from tines.client import Client, Outcome, TinesError
from tines.client.files import OnProgress
from tines.common.text import printable

_POLL_S = 0.2
_COPY_DELAY_S = 0.5  # Most copies are over by then.


@contextmanager
def copy_bar(label: str) -> Iterator[OnProgress | None]:
    """For a copy into the robot, or out of it."""
    if not _has_terminal():
        yield None
        return
    with _bar(label, delay=_COPY_DELAY_S) as bar:

        def show(done: int, size: int | None) -> None:
            bar.total = size
            bar.update(done - bar.n)

        yield show


@contextmanager
def journey_bar(client: Client, mail_id: str) -> Iterator[None]:
    """While the block waits for a message, show how far it has got, if it is a file."""
    if not _has_terminal():
        yield
        return
    is_over = threading.Event()
    asker = Client(client._home.path, timeout=1, offline=False)
    thread = threading.Thread(target=_follow, args=(asker, mail_id, is_over), daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def bars_hidden() -> AbstractContextManager[object]:
    """Lets a line be written without running into a bar."""
    bars = getattr(sys.modules.get("tqdm"), "tqdm", None)  # Without a bar so far, it is not worth loading.
    return bars.external_write_mode(sys.stderr) if bars else nullcontext()


def _follow(client: Client, mail_id: str, is_over: threading.Event) -> None:
    """Progress wakes no wait, so it is asked for. A carrier's is shown until the recipient has some."""
    bar, shown = None, ""
    with client:
        while not is_over.wait(_POLL_S):
            if (outcome := _look(client, mail_id)) is None:
                continue
            if (file := outcome.file) is None:
                break
            holder = "a carrier" if file.carried and not file.arrived else outcome.to
            count = file.arrived or file.carried
            if bar is None or holder != shown:
                if bar is not None:
                    bar.close()
                bar, shown = _bar(f"to {holder}", total=file.size, initial=count), holder
            bar.update(count - bar.n)
    if bar is not None:
        bar.close()


def _look(client: Client, mail_id: str) -> Outcome | None:
    with suppress(TinesError):  # The wait itself says what is wrong.
        if client.running():
            return client.outcome(mail_id)
    return None


def _bar(label: str, **options: Any) -> Any:
    from tqdm import tqdm

    return tqdm(
        desc=printable(label),
        unit="B",
        unit_scale=True,
        leave=False,
        miniters=0,
        dynamic_ncols=True,
        **options,
    )


def _has_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
