"""Random stories of three sites and some sticks. The bench checks its promises all through them."""

from contextlib import suppress

from tests.carry.sticks import DAY, FatStick, amiss, carry, outcome, sites
from tests.stack.station import NoReply
from tines.common.errors import TinesError


def blow(seed, steps=40):
    """Whatever befalls the sticks, a few trips with the first then bring everything, once."""
    with sites("base", "shed", "rover", seed=seed, synchronised=True) as fleet:
        random, stations = fleet.random("carry"), list(fleet)
        sticks = [FatStick(capacity=random.choice([70_000, 150_000, 2**30])) for _ in range(2)]
        sticks[1].tells_free_space = False
        sent, files, cancelled = {}, {}, set()

        def write(here, there, stick):
            here.put(f"t/{random.randrange(9)}", "x" * random.choice([1, 1000]))
            sent[here.send(there.name, "task", "x" * random.choice([1, 1024]), 9 * DAY)] = here

        def send_file(here, there, stick):
            data = random.randbytes(random.choice([0, 100, 120_000]))
            id = here.send_file(there.name, "map", data, lifetime_ms=9 * DAY)
            sent[id], files[id] = here, (there, data)

        def cancel(here, there, stick):
            for id in [id for id, sender in sent.items() if sender is here][-1:]:
                cancelled.add(id)
                here.call("cancel", id=id)

        def visit(here, there, stick):
            carry(here, stick)

        def pull(here, there, stick):
            stick.pulled_after = random.randrange(14)
            with suppress(OSError):
                carry(here, stick)

        def cut_power(here, there, stick):
            here.fuse.set(random.randrange(12))
            with suppress(NoReply):
                carry(here, stick)
            here.fuse.clear()
            here.boot()

        def harm(here, there, stick):
            for name in random.sample(list(stick.files), min(1, len(stick.files))):
                stick.files[name] = stick.files[name][:-1]

        def copy(here, there, stick):
            sticks.append(stick.copy())

        def merge(here, there, stick):
            stick.files |= random.choice(sticks).files
            stick.capacity = max(stick.capacity, stick.used())

        def toggle(here, there, stick):
            here.stop() if here.robot else here.start()

        acts = [
            write,
            write,
            send_file,
            cancel,
            visit,
            visit,
            visit,
            pull,
            cut_power,
            harm,
            copy,
            merge,
            toggle,
        ]
        for _ in range(steps):
            stick = random.choice(sticks)
            with suppress(NoReply):
                random.choice(acts)(*random.sample(stations, 2), stick)
            stick.pulled_after = None
            fleet.run(random.choice([0, 50, 40_000]))

        stick = sticks[0]
        stick.capacity = max(stick.capacity, 150_000)
        for _ in range(40):
            reports = [carry(station, stick) for station in stations]
            if not any(
                amiss(one) or any(one["taken"].values()) or any(one["given"].values()) for one in reports
            ):
                break
        else:
            raise AssertionError(f"the stick never went quiet (seed {seed}): {reports}")
        for id, sender in sent.items():
            assert outcome(sender, id) in ["delivered", *["cancelled"] * (id in cancelled)], seed
        for id, (there, data) in files.items():
            with suppress(*[TinesError] * (id in cancelled)):
                assert there.read_file(id) == data, seed
        assert len({frozenset(fact["id"] for fact in one.pages("export")) for one in stations}) == 1, seed
        assert stick.used() < 120_000, seed
