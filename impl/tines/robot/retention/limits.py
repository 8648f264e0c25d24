"""How much of each topic a robot keeps, by its own settings and the fleet's rules together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tines.core.ages import ANY_AGE_MS, U64_MAX
from tines.core.store import TrimPolicy
from tines.robot.protocol import RESERVED

_RECORD_HISTORY = 8  # Of one topic and run. Member records are written again every hour.

Rule = tuple[int | None, int | None]
"""A count and a duration, of which at most one is set."""
_ALL: Rule = None, None


class Cause(NamedTuple):
    """The limit under which something was dropped."""

    kind: Literal["quota", "count", "age"]
    amount: int
    is_rule: bool = False
    """Whether the whole fleet has agreed to it."""


class TopicLimits(NamedTuple):
    newest: Cause | None
    """How many facts are kept."""
    history_age: Cause | None
    per_series: Cause | None = None
    """How many facts of each run are kept."""


@dataclass(frozen=True)
class Limits:
    max_facts: int
    keep_per_topic: int | None
    max_fact_age: int | None
    rules: Mapping[bytes, Rule]
    _lengths: list[int] = field(init=False, compare=False)
    _by_prefix: dict[bytes, TopicLimits] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        by_prefix = {b"": self._with_settings(None)}
        by_prefix |= {prefix: self._with_settings(rule) for prefix, rule in self.rules.items()}
        object.__setattr__(self, "_by_prefix", by_prefix)
        object.__setattr__(self, "_lengths", sorted(set(map(len, by_prefix)), reverse=True))

    @classmethod
    def from_note(cls, note: Any) -> "Limits":
        max_facts, keep_per_topic, max_fact_age, rules = note
        by_prefix = {bytes.fromhex(prefix): (count, age) for prefix, count, age in rules}
        return cls(max_facts, keep_per_topic, max_fact_age, by_prefix)

    def to_note(self) -> Any:
        rules = [[prefix.hex(), *rule] for prefix, rule in self.rules.items()]
        return [self.max_facts, self.keep_per_topic, self.max_fact_age, rules]

    def of(self, topic: bytes) -> TopicLimits:
        if topic.startswith(RESERVED):
            return TopicLimits(None, None, Cause("count", _RECORD_HISTORY, is_rule=True))
        for length in self._lengths:
            if limits := self._by_prefix.get(topic[:length]):
                break
        assert limits is not None  # The empty prefix always has an entry.
        return limits

    def limited_prefixes(self) -> list[bytes]:
        """Prefixes that cover every application's topic with a limit, none of them twice."""
        prefixes: list[bytes] = []
        for prefix in sorted(prefix for prefix, limits in self._by_prefix.items() if any(limits)):
            if not (prefixes and prefix.startswith(prefixes[-1])):
                prefixes.append(prefix)
        return prefixes

    def shortest_age(self) -> int | None:
        ages = (limits.history_age for limits in self._by_prefix.values())
        return min((age.amount for age in ages if age), default=None)

    def still_has(self, topic: bytes, kind: str, amount: int) -> bool:
        """Whether a topic's limit of this kind is no looser than it once was."""
        if kind == "quota":
            return self.max_facts <= amount
        limits = self.of(topic)
        cause = limits.history_age if kind == "age" else limits.newest or limits.per_series
        return cause is not None and cause.amount <= amount

    def keeps_more_topics_than(self, old: "Limits") -> bool:
        """Only the quota and `max_fact_age` take a topic's winner."""
        return self.max_facts > old.max_facts or (self.max_fact_age or U64_MAX) > (
            old.max_fact_age or U64_MAX
        )

    def keeps_more_than(self, old: "Limits") -> bool:
        causes = ((prefix, cause) for prefix in (b"", *self.rules, *old.rules) for cause in old.of(prefix))
        return self.keeps_more_topics_than(old) or any(
            cause and not self.still_has(prefix, cause.kind, cause.amount) for prefix, cause in causes
        )

    def for_peers(self, has_dropped: bool) -> TrimPolicy:
        """What the Digest says.

        It has no room for rules or fair shares. A limit on age that no fact can pass tells a peer, of any
        version, that this robot may rightly lack some of its facts.
        """
        is_selective = has_dropped or any(rule != _ALL for rule in self.rules.values())
        per_topic = None if _ALL in self.rules.values() else self.keep_per_topic
        is_selective |= per_topic != self.keep_per_topic
        return TrimPolicy(
            per_topic, self.max_fact_age or (ANY_AGE_MS if is_selective else None), self.max_facts
        )

    def _with_settings(self, rule: Rule | None) -> TopicLimits:
        count, duration_ms = rule or _ALL
        per_topic = None if rule == _ALL else self.keep_per_topic
        return TopicLimits(_least("count", count, per_topic), _least("age", duration_ms, self.max_fact_age))


def _least(kind: Literal["count", "age"], by_rule: int | None, by_setting: int | None) -> Cause | None:
    if by_rule is not None and (by_setting is None or by_rule <= by_setting):
        return Cause(kind, by_rule, is_rule=True)
    return None if by_setting is None else Cause(kind, max(1, by_setting))
