"""Whether daily samples are flat.

The first third of the days fills the quotas, and is not judged. The rest is cut into three equal periods.
"""

from statistics import median

from tests.endurance.census import TOTALS

MOST_GROWTH = 0.05
MOST_SLOWDOWN = 0.25
# What a robot remembers of each sender's past is thinned with age, so it grows as the logarithm of the time.
# From the first period to the last that is about a tenth, where a steady leak would double.
LOGARITHMIC = dict.fromkeys(["entries in Witnesses._runs", "items in notes witnesses/*"], 0.25)
SHARES = dict.fromkeys(TOTALS, MOST_GROWTH) | LOGARITHMIC


def periods(samples):
    length = 2 * len(samples) // 9
    return [samples[len(samples) - length * before :][:length] for before in (3, 2, 1)]


def has_swollen(samples, share):
    """A usual day of the last period is well above the peak of the first."""
    first, _, last = periods(samples)
    return median(last) > max(first) * (1 + share)


def creeps(samples):
    """Each period is above the one before, and the last never comes down to the peak of the first.

    No growth is too slow for this, if the count is otherwise steady.
    """
    first, middle, last = periods(samples)
    return median(first) < median(middle) < median(last) and min(last) > max(first)


def trend(samples):
    return " -> ".join(f"{median(period):,.0f}" for period in periods(samples))


def growth(who, days):
    """A sentence for each count of a census that is not flat."""
    series = {name: [day[name] for day in days] for name in sorted(set().union(*days))}
    return [
        f"{who}: {name} grew, {trend(samples)}"
        for name, samples in series.items()
        if (has_swollen(samples, SHARES[name]) if name in SHARES else creeps(samples))
    ]
