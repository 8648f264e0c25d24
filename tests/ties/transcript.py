"""A run's events as `model/ties/Aloft.tla` reads them. Facts get their numbers once the run is over."""

from itertools import groupby

MAIL = b"mail"
"""Stands for any message, which the models number 0."""
UNKNOWN = b"unknown"
"""Stands for what no store has held."""
NOTHING = 0
"""Refers to no event."""


class Earlier(int):
    """The number of an earlier event, whose frame TLC must keep until then."""


class Facts(frozenset):
    """A set of ids."""


class Transcript:
    """An event's field may be a function of no arguments, for what is known only at the end."""

    def __init__(self):
        self.events, self.ranks = [], {}

    def add(self, kind, *fields):
        self.events.append((kind, *fields))
        return Earlier(len(self.events))

    def meet(self, ids, store, now):
        """Facts are numbered by age, as the first store to have each counts it."""
        for id in ids - self.ranks.keys():
            fact = store.get(id, now)
            self.ranks[id] = (now - fact.age_ms, fact.seq, id)

    def numbers(self):
        by_age = sorted(self.ranks, key=self.ranks.get)
        return {id: number for number, id in enumerate(by_age, 1)} | {MAIL: 0}

    def finish(self):
        numbers, last_uses = self.numbers(), {}

        def written(field, at):
            if callable(field):
                return written(field(), at)
            if isinstance(field, Earlier):
                last_uses[field] = at
                return int(field)
            if isinstance(field, Facts):
                return _intervals({numbers.get(id, -1) for id in field})
            if isinstance(field, tuple | set | frozenset):
                items = (written(item, at) for item in field)
                return tuple(items) if isinstance(field, tuple) else frozenset(items)
            return field

        events = [written(event, at) for at, event in enumerate(self.events, 1)]
        return [(kind, last_uses.get(at, 0), *rest) for at, (kind, *rest) in enumerate(events, 1)]


def _intervals(numbers):
    runs = (list(run) for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]))
    return frozenset(range(run[0][1], run[-1][1] + 1) for run in runs)
