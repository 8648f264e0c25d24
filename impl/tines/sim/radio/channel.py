"""One channel, with a modem of one kind for each node. It has no clock: its driver runs `ether`."""

from collections.abc import Callable
from itertools import permutations
from random import Random

from tines.sim.radio.ether import Ether
from tines.sim.radio.modem import Modem
from tines.sim.radio.sik import Sik
from tines.sim.radio.tnc import Tnc
from tines.sim.radio.transparent import Transparent

Kind = Transparent | Sik | Tnc

KINDS: dict[str, Kind] = {
    "e32": Transparent(packet=58, buffer=512),
    "e220": Transparent(),
    "e22-lbt": Transparent(packet=240, buffer=1000, listens=True),
    "sik": Sik(),
    "kiss": Tnc(),
}


class Channel:
    """`rate` is in bits a second on the air. `loss` is the chance for each packet at each hearer."""

    def __init__(
        self,
        kind: Kind = KINDS["e220"],
        *,
        rate: int = 9600,
        baud: int = 9600,
        loss: float = 0.0,
        record: bool = False,
        seed: int = 0,
    ) -> None:
        self.kind, self.rate, self.baud = kind, rate, baud
        self.ether = Ether(loss, Random(seed), record)
        self.modems: dict[str, Modem] = {}

    def add_modem(self, name: str, hear: Callable[[bytes], None], baud: int | None = None) -> Modem:
        """It is in range of all the others. `hear` is given what it passes to its host."""
        if name in self.modems:
            raise ValueError(f"{name} is on this channel already")
        self.modems[name] = self.kind.fit(self.ether, name, hear, self.rate, baud or self.baud)
        return self.modems[name]

    def part(self, *names: str) -> None:
        """Put these, or all, out of each other's range."""
        self.ether.deaf.update(permutations(names or self.modems, 2))

    def connect(self, *names: str) -> None:
        """Bring these, or all, within each other's range."""
        self.ether.deaf.difference_update(permutations(names or self.modems, 2))

    def isolate(self, name: str) -> None:
        """Put one out of everyone's range."""
        for other in self.modems:
            self.part(name, other)
