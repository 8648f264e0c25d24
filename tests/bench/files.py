"""What a file costs in airtime, and what it does to small traffic, on the test bench in virtual time."""

from dataclasses import replace
from itertools import count
from statistics import median

from tests.stack import scenes
from tests.stack.fleet import Fleet
from tests.stack.network import Path

MULE_FILE, CONTACT_MS, APART_MS, MOST_CONTACTS = 5_000_000, 4000, 30_000, 6
MOST_SENT = 1.25
PASSING = Path(rate=1_000_000)
PASSINGS = {
    "": PASSING,
    ", 5% loss": replace(PASSING, loss=0.05),
    ", 50 ms round trip, 20 kB queue": replace(PASSING, delay_ms=25, queue=20_000),
}
RADIO = Path(rate=4000, queue=2_000_000)
RADIO_FILE, PROBES = 2_000_000, 7
MOST_RADIO_DELAY_MS = 1500


def hop(fleet, giver, taker, path, has_it):
    """(All that both put on the air, how many contacts that took). The time after each contact counts too."""
    lines = fleet.line(giver, taker), fleet.line(taker, giver)
    before = sum(line.offered_bytes for line in lines)
    for contacts in range(1, MOST_CONTACTS + 1):
        fleet.connect(giver, taker, path=path)
        fleet.run(CONTACT_MS)
        fleet.part(giver, taker)
        fleet.run(APART_MS)
        if has_it():
            return sum(line.offered_bytes for line in lines) - before, contacts
    raise AssertionError(f"{taker} lacks the file after {MOST_CONTACTS} contacts")


def by_mule(path, size=MULE_FILE):
    """What `hop` gives, for each of the two."""
    with Fleet("rover", "mule", "base") as fleet:
        rover, mule, base = fleet
        base.reads_mail = False
        data = fleet.random("file").randbytes(size)
        id = rover.send_file("base", "map", data)
        hops = [
            hop(fleet, "rover", "mule", path, lambda: any(one["id"] == id for one in mule.pages("held"))),
            hop(fleet, "mule", "base", path, lambda: base.pages("inbox")),
        ]
        assert base.read_file(id) == data
        return hops


def delays_ms(fleet, topics):
    """Those of a few messages and facts, by kind and by sender. Each goes alone."""
    delays, random = {}, fleet.random("probes")
    for _ in range(PROBES):
        for sender, other in (fleet, reversed(list(fleet))):
            for kind in ("message", "fact"):
                fleet.run(random.randrange(1000, 3000))
                topic = next(topics)
                if kind == "message":
                    sender.send(other.name, topic, "v" * 64)
                else:
                    sender.put(topic, "v" * 64)
                took = fleet.run_until(lambda at=other, topic=topic: at.get(topic), 60_000, every_ms=10)
                delays.setdefault((kind, sender.name), []).append(took)
    return delays


def radio_delays_ms():
    """What `delays_ms` gives on an idle radio, and while the rover sends a file."""
    topics = (f"probe/{number:04}" for number in count())
    with scenes.pair(signed=True) as fleet:
        rover, base = fleet
        rover.reads_mail = False
        fleet.connect(path=RADIO)
        fleet.run(10_000)
        idle = delays_ms(fleet, topics)
        rover.send_file("base", "map", bytes(RADIO_FILE))
        fleet.run(20_000)
        line, began_at = fleet.line("rover", "base"), fleet.now
        before = line.carried_bytes
        busy = delays_ms(fleet, topics)
        assert base.pages("incoming"), "the file was whole too soon"
        assert line.carried_bytes - before > 0.8 * RADIO.rate * (fleet.now - began_at) / 1000
        return idle, busy


def delay_rows(link, idle, busy, most_ms):
    for (kind, sender), delays in busy.items():
        way = "with the file" if sender == "rover" else "against the file"
        added_ms = median(delays) - median(idle[kind, sender])
        yield (
            f"A {kind} {way}, at {link}",
            f"{median(delays):,.0f} ms, at worst {max(delays):,.0f}",
            f"{median(idle[kind, sender]):,.0f} ms when idle",
            f"≤ {most_ms:,} ms more",
            added_ms <= most_ms,
        )


def rows():
    """(case, measured, what to set beside it, target, whether that is met)"""
    for weather, path in PASSINGS.items():
        for name, (sent, contacts) in zip(("to a mule", "from the mule"), by_mule(path), strict=True):
            ratio = sent / MULE_FILE
            case, target = f"5 MB {name}{weather}", f"≤ {MOST_SENT}"
            yield case, f"{ratio:.3f} B sent a byte", f"{contacts} contacts", target, ratio <= MOST_SENT
    yield from delay_rows("32 kbit/s", *radio_delays_ms(), MOST_RADIO_DELAY_MS)
