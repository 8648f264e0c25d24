"""Any bytes as the body of a Word."""

from tests.glance.scenes import glance
from tests.stack.fleet import Fleet
from tines import WireError
from tines.robot.reports.wire import Word

FLEET = {"seed": 0, "signed": False}
NAMES = "base", "mule", "rover"


def check(data):
    """It is refused, or is written back the same and does a robot no harm."""
    try:
        word = Word.from_bytes(data)
    except WireError:
        return
    assert word.to_bytes() == data
    with Fleet(*NAMES, **FLEET) as fleet:
        fleet.connect("base", "mule")
        fleet.run(500)
        base = fleet["base"]
        for talks in base.robot._reports.talks.values():
            talks[0].hear(data, 0)
        base.robot._reports.unpack(data, 0, 0, True)
        fleet.run(500)
        base.stop()
        assert list(glance(base)) == list(NAMES)
        assert all(line.isprintable() for line in base.call("metrics")["text"].split("\n"))
