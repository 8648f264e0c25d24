"""Generated traces of other kinds than the office and the farm, so that no policy is tuned to one."""

from itertools import combinations
from math import cos, dist, sin, tau
from random import Random

DAY = 86_400


def villages():
    """Two days of five villages of eight. Neighbours meet often, and one of each visits the next village."""
    random, size, count = Random("villages"), 8, 5
    for a, b in combinations(range(size * count), 2):
        apart = min((b // size - a // size) % count, (a // size - b // size) % count)
        has_traveller = a % size == 0 or b % size == 0
        if apart == 0 or (apart == 1 and has_traveller):
            gap, at = (6 * 3600, 2 * DAY)[apart], 0
            while (at := at + round(random.expovariate(1 / gap))) < 2 * DAY:
                yield at, at + random.randint(20, 300), f"n{a}", f"n{b}"


def random_walk():
    """A day of 30 robots that wander over 6 km by 6 km, with a range of 100 m. They have no habits."""
    random, side, step_s = Random("walk"), 6000, 30
    robots = [[random.uniform(0, side), random.uniform(0, side), random.uniform(0, tau)] for _ in range(30)]
    for at in range(0, DAY, step_s):
        for robot in robots:
            robot[2] += random.gauss(0, 0.3)
            robot[0] = (robot[0] + step_s * cos(robot[2])) % side
            robot[1] = (robot[1] + step_s * sin(robot[2])) % side
        for (a, one), (b, other) in combinations(enumerate(robot[:2] for robot in robots), 2):
            if dist(one, other) <= 100:
                yield at, at + step_s, f"n{a}", f"n{b}"


def save(contacts, path):
    path.write_text("start,end,a,b\n" + "".join(",".join(map(str, row)) + "\n" for row in contacts))
    return path
