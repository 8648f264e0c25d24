"""The two properties of `model/Bookmark.tla`, checked on real robots all through a run."""

from collections import Counter, defaultdict

from tests.stack.taps import Watcher


def bookmarks_of(station):
    return station.robot._host.bookmarks


class Sharing(Watcher):
    """A robot that has trimmed a topic may turn down its older facts, so that topic is not checked."""

    def __init__(self):
        self.checked = Counter()
        self._facts = {}
        self._unflushed, self._flushed_by = defaultdict(set), defaultdict(set)
        self._trimmed_by = defaultdict(set)  # by topic
        self._shared_through, self._bookmarks = defaultdict(int), {}

    def inserted(self, who, obs):
        if obs.dest is None:
            self._facts[obs.id] = obs
            self._unflushed[who.name].add(obs.id)

    def removed(self, who, id):
        if id in self._facts:
            self._trimmed_by[self._facts[id].topic].add(who.name)

    def flushed(self, who):
        for id in self._unflushed.pop(who.name, ()):
            self._flushed_by[id].add(who.name)

    def rolled_back(self, who):
        self._unflushed.pop(who.name, None)

    def started(self, who):
        self._unflushed.pop(who.name, None)
        self._shared_through.pop(who.name, None)

    def stepped(self, who, events):
        self._check_shared(who)
        for peer in who.fleet:
            if peer.robot and peer is not who:
                self._check_bookmark(who, peer)

    def _check_shared(self, who):
        before, through = self._shared_through[who.name], bookmarks_of(who).shared_through
        self._shared_through[who.name] = through
        for serial, id in who.store.fact_ids_after(before, through - before):
            if serial <= through and (fact := self._facts[id]).observer == who.machine.invite.node_id:
                others = (self._flushed_by[id] | self._trimmed_by[fact.topic]) - {who.name}
                who.fleet.promises.check(others, "a fact counts as shared, but nobody else has flushed it")
                self.checked["shared"] += 1

    def _check_bookmark(self, who, peer):
        place = bookmarks_of(who).bookmark(peer.machine.invite.node_id)
        seen = place, who.store, peer.store
        if place is None or self._bookmarks.get((who.name, peer.name)) == seen:
            return
        self._bookmarks[who.name, peer.name] = seen
        reach = bookmarks_of(peer).reach_of(place)
        if reach and reach.is_whole:
            for serial, id in peer.store.fact_ids_after(0, reach.serial):
                is_wanted = serial <= reach.serial and who.name not in self._trimmed_by[self._facts[id].topic]
                who.fleet.promises.check(
                    not is_wanted or who.store.contains(id), "a bookmark covers a fact that its keeper lacks"
                )
            self.checked["bookmarks"] += 1
