"""A station's modem, and the real radio link on it."""

from tests.stack.taps import TappedLink
from tines.links.radio.options import Air


class Radio:
    """It outlasts restarts of the service. `link` is the `RadioLink` of the present run."""

    def __init__(self, station, channel, air):
        self.station, self.air, self.link = station, air or Air(channel.baud), None
        self.plug = channel.attach(station.name, self._hear, self.air.baud)
        self.arrived = b""
        if not station.powered:
            self.plug.switch_off()

    def open(self, fleet_key, gate):
        from tines.links.radio.link import RadioLink

        name = f"radio:modem{self.station.radios.index(self)}"
        self.link = RadioLink(name, fleet_key, gate, self.air, self.station.machine.random.randbytes)
        self.arrived = b""
        return _Driven(self)

    def write(self):
        if data := self.link.take_output():
            self.station.tell_transmitted(data)
            self.plug.write(data)

    def _hear(self, data):
        if self.station.robot:
            self.arrived += data
            self.station.wake()


class _Driven(TappedLink):
    """Does for the link what its serial port would."""

    def __init__(self, radio):
        super().__init__(radio.link, lambda *_: None)
        self.radio = radio

    def tick(self, now):
        self.link.tick(now)
        if data := self.radio.arrived:
            self.radio.arrived = b""
            self.link.hear(data)
        self.radio.write()

    def flush(self, now):
        self.link.flush(now)
        self.radio.write()

    def close(self):
        self.link.close()
        self.radio.write()
