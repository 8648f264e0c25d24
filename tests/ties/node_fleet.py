"""Library nodes on a medium in memory, and seeded bad days for them."""

from collections import deque

from tests.core.air import DAY, Air, Radio, node_id
from tines import MemStore, Node, Observation
from tines.core.transport import MeasuredPath

MINUTE = 60_000


class _Path(MeasuredPath):
    window_bytes = 20_000

    def __init__(self, air, source, target):
        self.air, self.ends = air, (source, target)

    @property
    def has_room(self):
        return self.unconfirmed_since is None

    @property
    def round_trip_ms(self):
        return 2 * self.air.delay_ms + self.air.jitter_ms

    @property
    def unconfirmed_since(self):
        return self.air.stalled.get(self.ends)


class _MeasuredRadio(Radio):
    def measured_path(self, addr):
        return _Path(self.air, self.name, addr)


class NodeFleet(Air):
    """A `measured` one must be given no loss. Each frame may come twice, with the chance `duplicate`."""

    def __init__(self, listener, *, measured=False, duplicate=0.0, **air):
        super().__init__(**air)
        self.listener, self.measured, self.duplicate = listener, measured, duplicate
        self.options = {}
        self.stalled = {}  # Since when each (source, target) has taken no frame.
        self._lives = self._old_facts = 0

    def add(self, name, store=None, node_type=Node, **options):
        self._lives += 1
        self.listener.names[node_id(name)], self.options[name] = name, options
        radio = (_MeasuredRadio if self.measured else Radio)(self, name)
        store = MemStore() if store is None else store
        self.nodes[name] = node_type(node_id(name), self._lives << 32, store, radio, **options)
        return self.nodes[name]

    def old_facts(self, count, topics=7):
        """Youngest first, and a minute apart, so that no time in flight changes their order."""
        self._old_facts += count
        return [
            Observation(node_id("earlier"), 10**6 - n, n * MINUTE, None, b"t/%d" % (n % topics), self.value())
            for n in range(self._old_facts - count + 1, self._old_facts + 1)
        ]

    def give(self, name, facts):
        for fact in facts:
            self.nodes[name].store.insert(fact, self.now)

    def value(self):
        return self.random.randbytes(self.random.choice([4] * 19 + [300]))

    def write(self, name):
        self.nodes[name].observe(b"new/%d" % self.random.randrange(3), self.value(), self.now)

    def post(self, sender, to):
        self.nodes[sender].observe_to(node_id(to), b"task", b"", DAY, self.now)

    def restart(self, name, *, wipe=False):
        """Its peers are not told."""
        old = self.nodes[name]
        self.add(name, MemStore(old.store.quota) if wipe else old.store, type(old), **self.options[name])
        self.flying = deque(item for item in self.flying if item[1] != name)

    def pair(self):
        return self.random.sample(sorted(self.nodes), 2)

    def blow(self, steps, deeds, pauses=(5, 100, 1500)):
        """Each deed is given the names of two nodes."""
        for deed in self.random.choices(deeds, k=steps):
            deed(*self.pair())
            self.run(self.random.choice(pauses))

    def _land(self):
        while self.flying and self.flying[0][0] <= self.now:
            _, name, event = self.flying.popleft()
            self.nodes[name].transport.arrived.extend([event] * (1 + (self.random.random() < self.duplicate)))
