"""A few nodes, each behind a trace driver, and the air between them. A node's address is its index."""

from collections import Counter
from itertools import combinations

from tests.traces.driver import line, octets
from tests.traces.script import robot, setup


class Fleet:
    def __init__(self, drivers, limits, quota, modes):
        self.drivers, self.limits, self.modes = drivers, limits, modes
        self.addrs = range(len(drivers))
        self.now, self.boots = 1000, 0
        self.in_range = set()
        self.air = []  # (source, destination, frame)
        self.spoke_at = {}  # by (source, destination)
        self.backlog = Counter()  # transport events that a node has not taken in
        self.ids = []  # everything made or forged so far, for a later step to pick from
        for addr in self.addrs:
            for command in setup(limits, quota):
                drivers[addr].run(command)
            self.boot(addr)

    def say(self, addr, *words):
        """Run one command on a node; its output, as lists of words."""
        return [text.split(" ") for text in self.drivers[addr].run(line(*words))]

    def call(self, addr, name, *words):
        output = self.say(addr, name, self.now, *words)
        self.ids += [octets(words[1]) for words in output if words[0] == "id"]
        return output

    def boot(self, addr):
        self.boots += 1
        self.backlog[addr] = 0
        self.call(addr, "boot", robot(addr), self.boots << 32, None, self.modes[addr])

    def tell(self, addr, *event):
        """Queue a transport event, unless the node is too far behind."""
        if self.backlog[addr] < 2 * self.limits.intake:
            self.backlog[addr] += 1
            self.say(addr, *event)

    def meet(self, a, b, announced=True):
        self.in_range |= {(a, b), (b, a)}
        if announced:
            self.tell(a, "contact", b)
            self.tell(b, "contact", a)

    def part(self, a, b, announced=True):
        self.in_range -= {(a, b), (b, a)}
        if announced:
            self.tell(a, "lost", b)
            self.tell(b, "lost", a)

    def poll(self, addr, behind=0):
        """Poll a node, with a clock that may be behind. Returns whether it sent or stored anything."""
        self.backlog[addr] = max(0, self.backlog[addr] - self.limits.intake)
        output = self.say(addr, "poll", max(0, self.now - behind))
        for kind, *words in output:
            if kind == "sent" and (addr, int(words[0])) in self.in_range:
                self.air.append((addr, int(words[0]), octets(words[1])))
                self.spoke_at[addr, int(words[0])] = self.now
        return bool(output)

    def exchange(self, rounds, wait, random=None, loss=0.0):
        """Poll everyone in turn. A frame is lost with chance `loss`, and as likely to come (again) later."""
        for _ in range(rounds):
            self.now += wait
            for addr in self.addrs:
                landing = [flight for flight in self.air if flight[1] == addr]
                self.air = [flight for flight in self.air if flight[1] != addr]
                for source, _, frame in landing:
                    if not loss or random.random() >= loss:
                        self.tell(addr, "recv", source, frame)
                    if loss and random.random() < loss:
                        self.air.append((source, addr, frame))
                if self.poll(addr):
                    self.say(addr, "events")

    def heal(self):
        """Mend every disk and link, and bring everyone into range. Contacts that are open carry on."""
        for a in self.addrs:
            self.say(a, "flush", "ok")
            for b in self.addrs:
                self.say(a, "link", b, "ok")
                self.say(a, "mtu", b, 1500)
        for a, b in combinations(self.addrs, 2):
            if (a, b) not in self.in_range:
                self.meet(a, b)

    def remind(self):
        """As a transport must, report again each peer in range that has long been silent."""
        for a, b in sorted(self.in_range):
            if self.now - self.spoke_at.setdefault((a, b), self.now) > self.limits.idle_ms:
                self.spoke_at[a, b] = self.now
                self.tell(a, "contact", b)
