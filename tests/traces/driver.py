"""What every implementation's driver shares: one command line in, its output lines out (see README.md)."""

from collections import deque
from pathlib import Path

FOLDER = Path(__file__).parent


def word(value):
    """A value as a trace spells it."""
    if value is None or value == b"":
        return "-"
    return value.hex() if isinstance(value, bytes) else str(value)


def line(*values):
    return " ".join(map(word, values))


def octets(text):
    return b"" if text == "-" else bytes.fromhex(text)


def number(text, otherwise=None):
    return otherwise if text == "-" else int(text)


def read(path):
    """A file's commands, each as (line number, command, expected output)."""
    steps = []
    for count, text in enumerate(path.read_text().splitlines(), 1):
        text = text.partition("#")[0].strip()
        if text.startswith("> "):
            steps[-1][2].append(text[2:])
        elif text:
            steps.append((count, text, []))
    return steps


def replay(path, run):
    for count, command, expected in read(path):
        assert run(command) == expected, f"{path.name}:{count}: {command[:100]}"


class Driver:
    """The commands that set up a node and its world. A subclass adds `outcome` and the other calls."""

    def __init__(self):
        self.limits, self.quota = {}, ()
        self.queue, self.mtus, self.links = deque(), {}, {}
        self.flush_mode = "ok"
        self.sent = []

    def run(self, command):
        name, *words = command.split(" ")
        return [line(*values) for values in getattr(self, f"do_{name}")(*words) or ()]

    def close(self):
        pass

    def do_format(self, version):
        assert version == "1"

    def do_limit(self, name, value):
        self.limits[name] = int(value)

    def do_quota(self, *values):
        self.quota = tuple(map(int, values))

    def do_contact(self, addr):
        self.queue.append(("contact", int(addr), b""))

    def do_lost(self, addr):
        self.queue.append(("lost", int(addr), b""))

    def do_recv(self, addr, frame):
        self.queue.append(("recv", int(addr), octets(frame)))

    def do_mtu(self, addr, mtu):
        self.mtus[int(addr)] = int(mtu)

    def do_link(self, addr, mode):
        self.links[int(addr)] = mode

    def do_flush(self, mode):
        self.flush_mode = mode

    def do_observe(self, now, topic, payload):
        return self.outcome(self.node.observe, octets(topic), octets(payload), int(now))

    def do_observe_to(self, now, to, topic, payload, lifetime):
        arguments = octets(to), octets(topic), octets(payload), int(lifetime), int(now)
        return self.outcome(self.node.observe_to, *arguments)

    def do_done(self, now, id):
        return self.outcome(self.node.done, octets(id), int(now))

    def do_poll(self, now):
        self.sent = []
        took = self.node.poll(int(now))
        return [("sent", *sent) for sent in self.sent] + ([("took", took)] if took else [])

    # The world, as a transport sees it.

    def poll(self):
        return self.queue.popleft() if self.queue else None

    def mtu_for(self, addr):
        return self.mtus.get(addr, 1500)

    def send(self, addr, frame):
        if self.links.get(addr) == "busy":
            return False
        self.sent.append((addr, frame))
        return True
