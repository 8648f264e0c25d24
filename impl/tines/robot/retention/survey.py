"""Going through a store topic by topic, and telling which head wins."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from math import inf

from tines.core.belief import epoch_of, newest_first
from tines.core.observation import NodeId, Observation
from tines.core.stamps import stamp_in
from tines.robot.retention.shelves import Head, Series
from tines.robot.store import RobotStore

Work = Iterator[int]
"""A job that may be paused at each yield, which gives about how many microseconds the last piece took."""
Topic = list[Series]
IsVital = Callable[[bytes, NodeId, int], bool]
"""Whether the fact with this topic, observer and seq is one that every robot must have, such as a record."""

MOST_HEADS_READ = 2048
PIECE_COST = 4000
_PIECE_FACTS = 1024
_LONG_PIECE_FACTS = 16_384


def topics(store: RobotStore, prefix: bytes, shared_through: int) -> Iterator[list[Topic]]:
    """A few whole topics at a time, or none while it is in the middle of a long one."""
    after, last, facts = None, Topic(), _PIECE_FACTS
    while True:
        found, after = store.shelves.survey(prefix, after, shared_through, facts)
        # What a piece costs is mostly in its epochs, and the next may be like this one.
        is_cheap = len(found) * 8 < _PIECE_FACTS and not any(
            store.counts_boots(one.observer) for one in found
        )
        facts = min(2 * facts, _LONG_PIECE_FACTS) if is_cheap else _PIECE_FACTS
        whole: list[Topic] = []
        if last and found and _is_same_series(store, last[-1], found[0]):
            found[0] = found[0].continuing(last.pop())
        for series in found:
            if last and last[0].topic != series.topic:
                whole.append(last)
                last = []
            last.append(series)
        if after is None:
            yield [*whole, last] if last else whole
            return
        yield whole


def winner_of(store: RobotStore, topic: Topic, heads: Mapping[int, Head], now: int) -> Series | None:
    """The series with the newest head. None if the store has changed too much to say."""
    if any(series.serial not in heads for series in topic):
        return None
    if len(topic) == 1:
        return topic[0]
    stamps = [stamp_in(heads[series.serial].observed_at) for series in topic]
    if None not in stamps:
        return max(zip(stamps, topic, strict=True))[1]
    newest = current(store, topic[0].topic, now)
    return next((one for one in topic if newest and one[1:3] == (newest.observer, newest.seq)), None)


def current(store: RobotStore, topic: bytes, now: int) -> Observation | None:
    """A topic's winner, which may be a tombstone."""
    return next(newest_first(store._contenders(topic, now)), None)


def heads_of(store: RobotStore, topic: bytes, now: int) -> list[Observation]:
    return _last_of_each_run(store._contenders(topic, now))


def first_heads(store: RobotStore, topics: Iterable[bytes], now: int) -> tuple[list[list[Observation]], bool]:
    """The heads of each topic that has any, and whether there was room to read more.

    It is for tines' own topics, which are read all at once and often, and which any member can flood.
    """
    found, room = [], MOST_HEADS_READ
    for topic in topics:
        if facts := list(islice(store._contenders(topic, now), room)):
            found.append(_last_of_each_run(facts))
        if not (room := room - len(facts)):
            break
    return found, room > 0


def _last_of_each_run(contenders: Iterable[Observation]) -> list[Observation]:
    facts = sorted(contenders, key=lambda fact: (fact.seq, fact.id))
    return list({(fact.observer, epoch_of(fact.seq)): fact for fact in facts}.values())


def all_series(some: Sequence[Topic]) -> list[Series]:
    return [series for topic in some for series in topic]


def joined_series(store: RobotStore, some: Sequence[Topic]) -> list[Series]:
    """As the quota sees them. A board's runs on a topic are one history, which goes from its oldest end."""
    joined: list[Series] = []
    for (_, observer), group in groupby(all_series(some), key=lambda series: series[:2]):
        runs = list(group)
        if len(runs) > 1 and store.counts_boots(observer):
            heads = store.shelves.heads(runs)
            runs.sort(key=lambda run: heads[run.serial].born if run.serial in heads else -inf)
            runs = [runs[-1]._replace(size=sum(run.size for run in runs), earlier=tuple(runs[:-1]))]
        joined += runs
    return joined


def _is_same_series(store: RobotStore, one: Series, other: Series) -> bool:
    return one[:2] == other[:2] and other.seq in store.run_of(one.observer, one.seq)
