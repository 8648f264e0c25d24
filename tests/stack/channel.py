"""A shared radio channel in the bench's virtual time. The model is `tines.sim.radio`."""

from math import ceil

from tests.stack.network import RADIO_INSTANCES
from tines.links.radio.line import Unframer
from tines.links.radio.packets import HELLO, KIND, OPEN
from tines.sim.agenda import WORLD
from tines.sim.radio import channel
from tines.sim.radio.channel import KINDS
from tines.sim.radio.sik import Sik
from tines.sim.radio.tnc import Tnc
from tines.sim.radio.transparent import Transparent

__all__ = ["KINDS", "Channel", "Sik", "Tnc", "Transparent"]


class Channel(channel.Channel):
    """`fleet.radio` puts robots on it, and `attach` anything else that reads and writes bytes."""

    fleet = _wake_at = None

    def run_on(self, fleet):
        """`fleet` may be anything with an `agenda`, a `network` and `random`."""
        if self.fleet is None:
            self.fleet, self.ether.random = fleet, fleet.random(f"channel {self.rate}")
            self.count_afresh()

    def attach(self, name, hear, baud=None):
        """`hear(data)` is called as bytes come out of the new modem. It may write to the `Plug` at once."""

        def arrive(data):
            network = self.fleet.network
            network.longest_flight_ms = max(network.longest_flight_ms, ceil(modem.longest_flight_ms))
            self.fleet.agenda.add(self.fleet.agenda.now, WORLD, hear, data)

        self.catch_up()
        modem = self.add_modem(name, arrive, baud)
        return Plug(self, modem, name)

    @property
    def counts(self):
        """By sender: `airtime_ms`, `packets`, `bytes`, `collisions` and `refused_bytes`."""
        return self.ether.counts

    @property
    def recording(self):
        """With `record`, each packet: `sender`, `start`, `end`, `data` and `heard_by`."""
        return self.ether.recording

    def busy_share(self):
        self.catch_up()
        return self.ether.busy_share()

    def count_afresh(self):
        self.catch_up()
        self.ether.count_afresh()

    def catch_up(self):
        self.ether.run_until(self.fleet.agenda.now)
        at = self.ether.next_event()
        if at is not None and (self._wake_at is None or ceil(at) < self._wake_at):
            self._wake_at = ceil(at)
            self.fleet.agenda.add(self._wake_at, WORLD, self._wake)

    def _wake(self):
        if self._wake_at == self.fleet.agenda.now:
            self._wake_at = None
            self.catch_up()


class Plug:
    """The host's end of one modem."""

    def __init__(self, channel, modem, name):
        self._channel, self._modem, self._name = channel, modem, name
        self._unframer = Unframer()

    def write(self, data):
        for packet in self._unframer.feed(data):
            if packet and packet[0] & KIND in (HELLO, OPEN):
                RADIO_INSTANCES[packet[5:1:-1].hex()] = self._name
        if data:
            self._do(self._modem.write, data)

    def switch_off(self):
        self._do(self._modem.switch_off)

    def switch_on(self):
        self._do(self._modem.switch_on)

    def _do(self, action, *arguments):
        self._channel.catch_up()
        action(*arguments)
        self._channel.catch_up()
