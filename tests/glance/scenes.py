"""What reports cost: the bytes on each link, both ways and with IP headers, above the same fleet without."""

from functools import cache
from itertools import combinations, pairwise

from tests.stack.fleet import Fleet
from tests.stack.station import Station
from tines.robot.machine import Usage

MINUTE = 60_000
SHAPES = {
    "chain": lambda names: list(pairwise(names)),
    "star": lambda names: [(names[0], name) for name in names[1:]],
    "mesh": lambda names: list(combinations(names, 2)),
}


class Silent(Station):
    reports = False


def fill_disk(station, is_full=True):
    """Its machine says that no space is left. Writes go on succeeding."""
    station.machine.usage = lambda: Usage("the bench", 0, 0, 0 if is_full else 10**9)


def glance(station):
    """Its rows, by name."""
    return {member["name"]: member for member in station.call("fleet")["members"]}


def warnings(station, name):
    return [warning["code"] for warning in glance(station)[name]["warnings"]]


def linked(shape, size, **options):
    """A fleet in which only the links of that shape are called, and those links. They are apart."""
    names = [f"r{number}" for number in range(size)]
    links = SHAPES[shape](names)
    calls = {name: [f"udp:{a}" for a, b in links if b == name] for name in names}
    return Fleet(*names, calls=calls, **options), links


def connect(fleet, links):
    for link in links:
        fleet.connect(*link)


def flap(fleet, every_ms):
    """Each disk fills and empties, for ever, each at its own moments."""

    def turn(station, is_full):
        fill_disk(station, is_full)
        fleet.after(every_ms, turn, station, not is_full)

    for number, station in enumerate(fleet):
        fleet.after(number * every_ms // len(fleet.stations), turn, station, True)


def come_and_go(fleet, links, together_ms=20_000, apart_ms=40_000):
    """Each gap is long enough to end the contact."""

    def turn(link, is_up):
        (fleet.connect if is_up else fleet.part)(*link)
        fleet.after(together_ms if is_up else apart_ms, turn, link, not is_up)

    for number, link in enumerate(links):
        fleet.after(number * 7001 % (together_ms + apart_ms), turn, link, False)


def run(shape, size, minutes, links_do, flap_ms, station):
    """Each link's bytes a minute, and the age of the oldest word that any robot has at the end."""
    fleet, links = linked(shape, size, station=station)

    def counts():
        return [fleet.line(a, b).offered_bytes + fleet.line(b, a).offered_bytes for a, b in links]

    with fleet:
        connect(fleet, links)
        fleet.run(3 * MINUTE)
        if links_do:
            links_do(fleet, links)
        if flap_ms:
            flap(fleet, flap_ms)
        before = counts()
        fleet.run(minutes * MINUTE)
        costs = [(after - first) / minutes for first, after in zip(before, counts(), strict=True)]
        heard = [row["heard"] for one in fleet for row in glance(one).values()]
        return costs, max(one["ago_ms"] for one in heard) if all(heard) else None


@cache
def _without_reports(shape, size, minutes, links_do):
    return run(shape, size, minutes, links_do, None, Silent)[0]


def cost(shape, size, minutes, flap_ms=None, links_do=None):
    """The bytes a minute on the dearest link and on the mean one, and the oldest word."""
    costs, oldest_ms = run(shape, size, minutes, links_do, flap_ms, Station)
    idle = _without_reports(shape, size, minutes, links_do)
    extra = [with_reports - without for with_reports, without in zip(costs, idle, strict=True)]
    return max(extra), sum(extra) / len(extra), oldest_ms
