"""What keys cost: a fleet that has them beside one that has none, and beside the released 1.0."""

import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.bench.speed import MESSAGES, RUNS, SCRATCH, seconds_to_fill, seconds_until
from tests.release.harness import OLD, MixedFleet
from tests.service.harness import Fleet, wait_for
from tests.stack import scenes
from tests.stack.meetings import Traffic
from tests.stack.transfer import Job
from tines.robot.identity.keys import Keys, verifies

FACTS = 10_000
MOST_MORE_BYTES = 75
MOST_TIMES_RELEASED = 2.5
LEAST_OF_RELEASED = 0.5
FLEETS = {
    "released": lambda root, names: MixedFleet(root, **dict.fromkeys(names, OLD)),
    "unsigned": lambda root, names: Fleet(root, *names, signed=False),
    "signed": lambda root, names: Fleet(root, *names),
}


def bytes_each(job, signed):
    """In frames, and in packets with their IP headers. Both ways, for the whole of a first contact."""
    with scenes.pair(signed) as fleet:
        fleet.watchers[:] = [traffic := Traffic()]
        rover, base = fleet
        job.load(rover, "base")
        fleet.connect()
        fleet.run_until(lambda: len(base.store) >= job.count, 60_000)
        fleet.run(1000)
        frames = sum(len(frame) for _, frame in traffic.frames)
        return frames / job.count, sum(
            line.offered_bytes for line in fleet.network.lines.values()
        ) / job.count


def late_joins(count):
    """The median seconds in each of `FLEETS`. They take turns, so that noise falls on all alike."""
    SCRATCH.mkdir(exist_ok=True)
    with ExitStack() as stack:
        fleets, times = {}, {kind: [] for kind in FLEETS}
        for kind, make in FLEETS.items():
            root = Path(stack.enter_context(TemporaryDirectory(dir=SCRATCH))).resolve()
            names = ["holder", *(f"joiner{n}" for n in range(RUNS))]
            fleets[kind] = fleet = stack.enter_context(make(root, names))
            for robot in fleet:
                robot.configure(max_facts=2 * count)
            fleet["holder"].start().client.put_many((f"cell/{n:06d}", f"{n:064d}") for n in range(count))
        for run in range(RUNS):
            for kind, fleet in fleets.items():
                joiner = fleet[f"joiner{run}"].start(fleet["holder"], wait=False)
                seconds_until(joiner.client.running, time.perf_counter(), 0.002)
                times[kind].append(seconds_to_fill(joiner, count))
                facts = joiner.client.get("cell/")
                assert len(facts) == count
                assert {fact.vouched_by for fact in facts} == {"holder" if kind == "signed" else None}
                joiner.stop()
    return {kind: median(runs) for kind, runs in times.items()}


def mail_rates():
    """The median messages a second in the released 1.0, and with keys. They take turns."""
    SCRATCH.mkdir(exist_ok=True)
    has_heard = {
        "released": lambda message: message["state"] == "closed",
        "signed": lambda message: message["outcome"] == "delivered",
    }
    with ExitStack() as stack:
        fleets, times = {}, {kind: [] for kind in has_heard}
        for kind in has_heard:
            root = Path(stack.enter_context(TemporaryDirectory(dir=SCRATCH))).resolve()
            names = [f"{role}{n}" for role in ("sender", "recipient") for n in range(RUNS)]
            fleets[kind] = stack.enter_context(FLEETS[kind](root, names))
        for run in range(RUNS):
            for kind, fleet in fleets.items():
                sender = fleet[f"sender{run}"].start()
                recipient = fleet[f"recipient{run}"].start(sender)
                wait_for(recipient.in_contact)
                client, start = sender.client, time.perf_counter()
                ids = client.send_many((recipient.name, "task", f"{n:064d}") for n in range(MESSAGES))
                is_over = lambda: has_heard[kind](client.message(ids[-1]))  # noqa: B023, E731
                times[kind].append(seconds_until(is_over, start, 0.005))
                assert len(recipient.client.inbox()) == MESSAGES
                assert all(has_heard[kind](client.message(id)) for id in ids[::100])
                for robot in (sender, recipient):
                    robot.stop()
    return {kind: MESSAGES / median(runs) for kind, runs in times.items()}


def seconds_to_check(count):
    keys, message = Keys(bytes(32)), bytes(120)
    signature, start = keys.sign(message), time.perf_counter()
    assert all(verifies(keys.public.sign, signature, message) for _ in range(count))
    return time.perf_counter() - start


def rows():
    """(case, with keys, the other, unit, the difference or ratio, the target, whether it holds)"""
    for title, job in (("fact", Job("facts", 64, FACTS)), ("message", Job("mail", 64, 1000))):
        costs = zip(("frames", "packets"), bytes_each(job, True), bytes_each(job, False), strict=True)
        for where, signed, unsigned in costs:
            more, has_target = signed - unsigned, (title, where) == ("fact", "frames")
            target = f"≤ {MOST_MORE_BYTES} more" if has_target else ""
            verdict = f"{more:.1f} more", target, more <= MOST_MORE_BYTES or not has_target
            yield f"A 64-byte {title}, in {where}; beside no keys", signed, unsigned, "B", *verdict
    rates = mail_rates()
    share, title = rates["signed"] / rates["released"], "Private mail with receipts; beside plain in 1.0"
    verdict = f"{share:.2f} ×", f"≥ {LEAST_OF_RELEASED} ×", share >= LEAST_OF_RELEASED
    yield title, rates["signed"], rates["released"], "a second", *verdict
    for count in (FACTS, 10 * FACTS):
        seconds = late_joins(count)
        signed, released = seconds["signed"], seconds["released"]
        ratio, most = signed / released, MOST_TIMES_RELEASED
        title = f"Late join, {count:,} facts; beside"
        yield f"{title} release 1.0", signed, released, "s", f"{ratio:.2f} ×", f"≤ {most} ×", ratio <= most
        for other, theirs in (
            ("no keys", seconds["unsigned"]),
            ("its checks alone", seconds_to_check(count)),
        ):
            yield f"{title} {other}", signed, theirs, "s", f"{signed / theirs:.2f} ×", "", True
