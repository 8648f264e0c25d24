"""Several runs at once, one to a core."""

import os
import signal
from collections.abc import Callable, MutableSequence, Sequence
from typing import cast

from .result import Result
from .settings import Settings
from .simulation import Simulation
from .trace import Trace
from .workload import Workload

_CANCELLED = -1.0
# In a worker: the share done of each run, and then one more slot through which the parent cancels.
_shares: MutableSequence[float] = []


def simulate_many(
    trace: Trace,
    runs: Sequence[tuple[Workload, Settings]],
    jobs: int | None = None,
    progress: Callable[[float], object] = float,
) -> list[Result]:
    """The result of each run, in order, from up to `jobs` processes: by default one for each core.

    `progress` is told now and then how many runs are done, counting parts of runs.
    """
    jobs = min(len(runs), jobs or os.cpu_count() or 1)
    if jobs <= 1:
        results: list[Result] = []
        for run in runs:
            results.append(Simulation(trace, *run).finish(lambda share: progress(len(results) + share)))
        return results
    import multiprocessing  # These take as long to load as a small run takes.
    from concurrent.futures import ProcessPoolExecutor, wait

    shares = cast(MutableSequence[float], multiprocessing.RawArray("d", len(runs) + 1))
    with ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(shares,)) as pool:
        try:
            futures = [pool.submit(_run, number, trace, *run) for number, run in enumerate(runs)]
            while wait(futures, timeout=0.2).not_done:
                progress(sum(shares))
            return [future.result() for future in futures]
        finally:
            shares[-1] = _CANCELLED
            pool.shutdown(cancel_futures=True)


def _start_worker(shares: MutableSequence[float]) -> None:
    global _shares
    _shares = shares
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and cancels.


def _run(number: int, trace: Trace, workload: Workload, settings: Settings) -> Result:
    def note(share: float) -> None:
        if _shares[-1] == _CANCELLED:
            raise InterruptedError("the runs were cancelled")
        _shares[number] = share

    return Simulation(trace, workload, settings).finish(note)
