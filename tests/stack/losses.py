"""The promise that no fact leaves a store in silence, or comes back. It knows none of retention's rules."""

from collections import Counter, defaultdict

from tests.stack.taps import Watcher
from tines.core.belief import newest_first
from tines.robot.retention.losses import dropped

CAUSES = "history", "by_rule", "tombstones", "current"


class Losses(Watcher):
    def __init__(self, fleet):
        self.check = fleet.promises.check
        self._due = {}  # by robot: the counts that its store should have
        self._unflushed = defaultdict(set)  # by robot: the facts that have gone since its last flush
        self._gone = defaultdict(set)  # by robot
        self._have_left_home = set()
        self._settings, self._ruled = {}, set()
        self._may_come_back = False

    def started(self, who):
        counts = dropped(who.store)
        self._due[who.name] = Counter(counts, all=sum(counts[cause] for cause in CAUSES))
        if self._settings.setdefault(who.name, who.settings) != who.settings:
            self._settings[who.name] = who.settings
            self._gone.pop(who.name, None)

    def died(self, who):
        self._unflushed.pop(who.name, None)

    def lost_store(self, who):
        self._gone.pop(who.name, None)

    def asked(self, who, request):
        if request["op"] == "keep":  # Any but the first may loosen a limit.
            self._may_come_back |= bool(self._ruled)
            self._ruled.add(request.get("prefix"))

    def inserted(self, who, obs):
        if obs.observer != who.machine.invite.node_id:
            self._have_left_home.add(obs.id)
        self.check(self._may_come_back or obs.id not in self._gone[who.name], "a fact was stored twice")

    def removed(self, who, id):
        now = who.machine.now()
        if who.store.mail_state(id) is not None or (fact := who.store.get(id, now)) is None:
            return
        due, heads = self._due[who.name], list(who.store._contenders(fact.topic, now))
        self._unflushed[who.name].add(id)
        due["all"] += 1
        if next(newest_first(heads)).id == id:
            due["tombstones" if fact.is_tombstone else "current"] += 1
            self.check(len(list(who.store.facts_of(fact.topic, now))) == 1, "an older value came to light")
        is_own = fact.observer == who.machine.invite.node_id and not fact.topic.startswith(b"$tines/")
        due["unshared"] += is_own and id not in self._have_left_home

    def flushed(self, who):
        if gone := self._unflushed.pop(who.name, None):
            self._gone[who.name] |= gone
            counts, due = dropped(who.store), self._due[who.name]
            self.check(sum(counts[cause] for cause in CAUSES) == due["all"], "a fact was not counted once")
            for kind in ("current", "tombstones"):
                self.check(counts[kind] == due[kind], "a current value or a delete was not counted once")
            self.check(counts["unshared"] >= due["unshared"], "an unshared fact went uncounted")
            due["unshared"] = counts["unshared"]
