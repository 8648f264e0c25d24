"""Real radio links on the channel of the radio's models: one packet at a time, heard as it is sent."""

from tests.links.named import Barn
from tests.radio.bare import World, on_the_line
from tines.links.radio.line import Unframer
from tines.links.radio.packets import RecordKey


class Ether(World):
    """A subclass says who hears each packet, in `on_air`."""

    def __init__(self, seed, air, names):
        super().__init__(air, seed=seed, is_watched=False)
        self.barn, self.events = Barn(self, names), []

    def note(self, *event):
        self.events.append(event)

    def on_air(self, sender, packet):
        raise NotImplementedError

    def on_timers(self, node):
        """It has run them, and what it has sent is not yet on the air."""

    def serve(self, node):
        self.take_events(node)
        node.feed()

    def due_at(self, node):
        return node.link.next_tick()

    def take_events(self, node):
        while event := node.link.poll():
            node.note(event)

    def hear(self, node, packet):
        node.link._set_time(self.now)  # A tick might have it speak first.
        node.link.hear(on_the_line(packet))
        node.due_at = self.now

    def others(self, node):
        return [one for one in self.nodes.values() if one is not node]

    def run(self, ms, is_done=lambda: False):
        end = self.now + ms
        while not is_done():
            node = min(self.nodes.values(), key=lambda node: node.due_at)
            if node.due_at > end:
                self.now = end
                return False
            self.now = max(self.now, node.due_at)
            self._turn(node, node.link.tick)
            self.serve(node)
            self._turn(node, node.link.flush)
            node.due_at = self.due_at(node)
        return True

    def _turn(self, node, work):
        work(self.now)
        self.on_timers(node)
        for packet in Unframer().feed(node.link.take_output()):
            self.on_air(node, packet)


def last_sealed(sealer, packet):
    """Its contents, if it is the last that this key has sealed."""
    return RecordKey(sealer.key, sealer.label, max(0, sealer.number - 1)).open(packet)
