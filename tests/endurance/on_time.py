"""Mail is not shown late, by a bound that stays tight however often the power goes.

`Promises` allows each message all the downtime of the fleet, which here is about as long as the run.
This allows it only the power-offs of robots that held it, and none that network time has measured.
"""

from collections import Counter, defaultdict

from tests.stack.machine import PPM
from tests.stack.taps import Watcher
from tines import MailState


class OnTime(Watcher):
    def __init__(self):
        self.latest_ms = None
        """Of all showings, the most by which one came after the lifetime and those power-offs."""
        self._flushed_at, self._untimed_ms = Counter(), Counter()
        self._closing = defaultdict(set)  # A start may purge mail that is still open on the disk.

    def advanced(self, who, id, _=None):
        if who.store.mail_state(id) not in (None, MailState.CLOSED):
            self._closing[who.name].add(id)

    removed = advanced

    def flushed(self, who):
        self._closing.pop(who.name, None)
        self._flushed_at[who.name] = who.fleet.now

    def booted(self, who):
        if not who.machine.synchronised:
            for id, mail in who.fleet.promises.mail.items():
                if mail.copies.get(who.name) not in (None, MailState.CLOSED) or id in self._closing[who.name]:
                    self._untimed_ms[id] += who.fleet.now - self._flushed_at[who.name]

    def answered(self, who, request, reply):
        for item in reply.get("items", ()) if request["op"] in ("inbox", "next_mail") else ():
            self._check_shown(who.fleet, bytes.fromhex(item["id"]))

    def _check_shown(self, fleet, id):
        mail = fleet.promises.mail[id]
        age_ms = fleet.now - mail.sent_at
        late_ms = age_ms - self._untimed_ms[id] - mail.lifetime_ms
        self.latest_ms = late_ms if self.latest_ms is None else max(self.latest_ms, late_ms)
        drift_ms = age_ms * max(abs(station.machine.drift_ppm) for station in fleet) // PPM
        in_flight_ms = len(fleet.stations) * (fleet.network.longest_flight_ms + 2)
        fleet.promises.check(late_ms <= drift_ms + in_flight_ms, f"{mail} was shown {late_ms} ms late")
