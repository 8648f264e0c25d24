"""Scripted traces of the order of stamped facts and tombstones. The firmware does not replay these."""

from tines_reference.rules import MAX, TOMBSTONE_MARKER, VALUE_MARKER

LARGEST_STAMP = 2**48 - 1


def value(stamp):
    """The `observed_at` of a fact with this stamp."""
    return VALUE_MARKER * 2**48 + stamp


def tombstone(stamp):
    return TOMBSTONE_MARKER * 2**48 + stamp


def delete(s, observer, topic, stamp, **fields):
    return s.fact(observer, topic, b"", observed_at=tombstone(stamp), **fields)


def in_turn(s, steps, *prefixes):
    """Into an empty store, one at a time, with both beliefs after each. Then trim to ever fewer."""
    s.call("trim", MAX, MAX, 0, MAX)
    for why, observation in steps.items():
        s.note(f"{why}.")
        s.give(1, observation)
        for prefix in prefixes:
            s.call("belief", "latest", prefix)
            s.call("belief", "self", prefix)
    s.note("A trim keeps the newest of each topic.")
    for keep in range(len(steps) - 1, 0, -1):
        s.call("trim", keep, MAX, MAX, MAX)
        s.call("store")


def order(s):
    """Newest, among stamped facts and beside those without a stamp."""
    s.boot()
    stamped = {
        "The lowest stamp is still a stamp": s.fact(7, age=5, seq=5, observed_at=value(0)),
        "A higher stamp wins though it looks older": s.fact(6, age=900, seq=5, observed_at=value(20)),
        "A lower seq loses though its stamp is higher": s.fact(6, seq=4, observed_at=value(LARGEST_STAMP)),
        "A tie goes to the higher observer": s.fact(8, age=950, seq=1, observed_at=value(20)),
        "And then to the higher seq": s.fact(8, age=990, seq=2 << 32, observed_at=value(20)),
        "Between epochs the stamp decides": s.fact(8, age=999, seq=1 << 32, observed_at=value(21)),
        "A higher seq with a lower stamp takes its epoch down": s.fact(
            8, seq=(1 << 32) + 1, observed_at=value(1)
        ),
        "This node's own fact comes first only if asked": s.fact(0, observed_at=value(2)),
    }
    in_turn(s, stamped, b"t")
    mixed = {
        "A fact without a stamp": s.fact(5, age=50),
        "A stamped one beats it by being younger": s.fact(6, age=10, observed_at=value(10)),
        "Only the highest stamp competes, and this one is older": s.fact(7, age=90, observed_at=value(11)),
        "Just below the markers is no stamp": s.fact(4, age=40, observed_at=value(0) - 1),
        "Nor is just above them": s.fact(3, age=30, observed_at=tombstone(LARGEST_STAMP) + 1),
        "Nor is a marker under a higher bit": s.fact(2, age=20, observed_at=2**56 + value(5)),
        "A higher seq without a stamp hides its epoch's stamps": s.fact(7, age=95),
        "Mail has no stamp, and goes by its age": s.mail(0, age=5, observed_at=value(1)),
    }
    in_turn(s, mixed, b"t")


def tombstones(s):
    """A delete hides its topic, and only that."""
    s.boot()
    steps = {
        "This node's own value": s.fact(0, b"door/1", observed_at=value(10)),
        "An earlier delete changes nothing": delete(s, 6, b"door/1", 9),
        "Another topic": s.fact(7, b"door/2", observed_at=value(5)),
        "A later delete hides every value of its topic": delete(s, 7, b"door/1", 11, age=500),
        "A value that missed it stays hidden": s.fact(8, b"door/1", observed_at=value(10)),
        "A later value brings the topic back": s.fact(5, b"door/1", age=600, observed_at=value(12)),
        "This node's own delete, though beaten, leaves it no belief of its own": delete(s, 0, b"door/1", 11),
        "Mail is no tombstone": s.mail(0, topic=b"door/2", payload=b"", observed_at=tombstone(99)),
    }
    in_turn(s, steps, b"door/1", b"door")


SCENARIOS = [order, tombstones]
