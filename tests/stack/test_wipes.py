"""A robot that is wiped after it has passed mail on costs that mail nothing, whatever is replayed."""

import pytest

from tests.stack.fleet import Fleet
from tests.stack.station import Station
from tines import MailState


class Remembering(Station):
    """Keeps every datagram that came for it, to hear them all again."""

    heard = ()

    def receive(self, source, datagram):
        self.heard = (*self.heard, (source, datagram))
        super().receive(source, datagram)


@pytest.mark.parametrize("wiped", ["drone", "mule"])
def test_old_acks_release_nothing_after_a_wipe(wiped):
    with Fleet("drone", "mule", "truck", "rover", station=Remembering) as fleet:

        def meet(*names):
            fleet.connect(*names)
            fleet.run(5_000)
            fleet.part(*names)
            fleet.run(15_000)

        id = bytes.fromhex(fleet["drone"].send("rover", "task", "go"))
        copies = fleet.promises.mail[id].copies
        taker = "mule" if wiped == "drone" else "truck"
        meet("drone", "mule")
        if wiped == "mule":
            meet("mule", "truck")
        assert (copies[wiped], copies[taker]) == (MailState.RELEASED, MailState.CARRIED)

        from_before = fleet[wiped].heard
        fleet[wiped].wipe()
        fleet[wiped].start()
        meet(wiped, taker)
        assert copies[wiped] is (MailState.SPARE if wiped == "drone" else MailState.CARRIED)  # It wrote it.
        fleet.connect(wiped, taker)
        for _ in range(300):
            fleet.run(10)
            for source, datagram in from_before:
                Station.receive(fleet[wiped], source, datagram)

        assert MailState.CARRIED in copies.values() and not fleet.promises.mail[id].excused
        fleet.heal()
        assert fleet.promises.mail[id].done
